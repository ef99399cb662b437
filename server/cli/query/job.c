#include "server/cli/query/job.h"

#include <inttypes.h>

void query_log_default_rank(const struct query_job *job, int64_t rank, size_t trace_count)
{
    if (job->rank < 0 && trace_count > 1)
        fprintf(stderr,
                "Querying rank %" PRId64 ", one of %zu; see --rank and --scope each-rank.\n", rank,
                trace_count);
}

int query_fail_for_rank(const struct query_job *job, struct error *err)
{
    return error_set(err, ERROR_NOT_FOUND, "the capture has no rank %" PRId64, job->rank);
}
