#include "server/cli/remote/remote.h"
#include "server/cli/query/job.h"

#include <inttypes.h>

static int append_trace_path(struct buffer *url, const struct remote *remote,
                             const struct query_job *job, const char *options, struct error *err)
{
    SCOPED_FREE char *suffix = xasprintf("/ranks?limit=%d%s", MAX_PAGE_ROWS, options);
    SCOPED_JSON json_t *list = remote_get_run_json(remote, job->sources[0], suffix, err);
    if (list == nullptr)
        return -1;
    const json_t *rows = json_object_get(list, "rows");
    int64_t trace = -1;
    for (size_t i = 0; trace < 0 && i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        int64_t rank = json_get_int(row, "rank", 0);
        if (job->rank < 0 || job->rank == rank) {
            query_log_default_rank(job, rank, json_array_size(rows));
            trace = json_get_int(row, "trace", -1);
        }
    }
    buffer_printf(url, "/traces/%" PRId64, trace);
    return trace >= 0 ? 0 : query_fail_for_rank(job, err);
}

static int build_url(struct buffer *url, const struct remote *remote, const struct query_job *job,
                     struct error *err)
{
    SCOPED(buffer_free) struct buffer options = {};
    int status = remote_append_capture_option(&options, "capture", remote, job->sources[0],
                                              job->capture, err);
    if (job->scope != SCOPE_OF_TRACE)
        remote_append_run_path(url, job->sources[0], "");
    else if (status == 0)
        status = append_trace_path(url, remote, job, buffer_text(&options), err);
    buffer_append_text(url, job->format == SQL_CSV ? "/sql.csv" : "/sql");
    if (job->scope != SCOPE_OF_TRACE) {
        const char *clock = setting_get_text(job->settings, "clock");
        url_append_option(url, "clock", clock != nullptr ? clock : "corrected");
        buffer_append_text(url, buffer_text(&options));
    }
    return status;
}

static int post_query(const struct remote *remote, const char *url, const json_t *fields,
                      struct buffer *result, struct error *err)
{
    SCOPED_FREE char *body = json_dumps(fields, JSON_COMPACT);
    if (body == nullptr)
        return error_set(err, ERROR_BAD_REQUEST, "the query is not valid UTF-8");
    struct http_request request = {
        .method = "POST",
        .url = url,
        .content_type = "application/json",
        .body = {.bytes = body, .length = strlen(body)},
        .is_repeatable = true,
    };
    struct http_response response;
    int status = remote_send(remote, &request, &response, err);
    *result = response.body;
    return status;
}

int query_remote_run(const struct query_job *job, struct buffer *result, struct error *err)
{
    if (job->source_count != 1)
        return error_set(err, ERROR_BAD_REQUEST, "with --server, give the name of one run");
    SCOPED(remote_close) struct remote remote = {};
    SCOPED(buffer_free) struct buffer url = {};
    if (remote_open(&remote, job->settings, err) != 0 || build_url(&url, &remote, job, err) != 0)
        return -1;
    return post_query(&remote, buffer_text(&url), job->fields, result, err);
}
