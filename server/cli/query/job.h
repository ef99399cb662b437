/* The arguments of `tracedeck query`, and its two back ends: local files and a daemon. */
#pragma once

#include "core/query/user_sql/request.h"
#include "server/base/flags.h"

enum query_scope {
    SCOPE_OF_TRACE,
    SCOPE_OF_CAPTURE,
    SCOPE_OF_EACH_RANK
};

struct query_job {
    const json_t *settings;
    char *const *sources; /* paths, or the name of a daemon's run */
    size_t source_count;
    enum query_scope scope;
    int64_t rank;    /* with SCOPE_OF_TRACE; -1 for the lowest */
    int64_t capture; /* from 0 in time order; -1 for the last */
    enum sql_format format;
    json_t *fields; /* the request body: sql, each_rank, ranks, limit and offset */
};

[[nodiscard]] int query_local_files(const struct query_job *job, struct buffer *result,
                                    struct error *err);
[[nodiscard]] int query_remote_run(const struct query_job *job, struct buffer *result,
                                   struct error *err);

/* Reports on stderr which of several traces is queried, unless --rank selected it. */
void query_log_default_rank(const struct query_job *job, int64_t rank, size_t trace_count);
int query_fail_for_rank(const struct query_job *job, struct error *err);
