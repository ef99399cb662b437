#include "core/query/user_sql/request.h"

#include "core/base/rank_set.h"

static const char *get_nonblank_text(const char *text)
{
    return text != nullptr && text[strspn(text, " \t\r\n")] != '\0' ? text : nullptr;
}

static int select_traces(struct sql_request *request, const struct query *query, struct error *err)
{
    const char *list = query_get_text(query, "ranks");
    if (request->each_rank == nullptr)
        return list == nullptr ? 0 : error_set(err, ERROR_BAD_REQUEST, "ranks needs each_rank");

    SCOPED(rank_set_free) struct rank_set ranks = {};
    if (rank_set_parse(&ranks, list, err) != 0)
        return -1;
    for (size_t i = 0; i < query->member_count; i++) {
        const struct capture_member *member = &query->members[i];
        if (rank_set_selects(&ranks, member->metadata.rank))
            ARRAY_PUSH(request->traces,
                       (struct sql_trace){member->id, member->metadata.rank, member->path});
    }
    if (request->traces.count == 0)
        return error_set(err, ERROR_NOT_FOUND, "the capture has none of the ranks %.80s", list);
    return 0;
}

int sql_request_parse(struct sql_request *request, const struct query *query,
                      enum sql_format format, struct sql_limits limits, struct error *err)
{
    *request = (struct sql_request){
        .sql = get_nonblank_text(query_get_text(query, "sql")),
        .each_rank = get_nonblank_text(query_get_text(query, "each_rank")),
        .options =
            {
                .format = format,
                .page = {.limit = format == SQL_CSV ? SQL_MAX_ROWS : DEFAULT_PAGE_ROWS},
                /* CSV cannot represent that the result is truncated. */
                .may_truncate_rows =
                    format == SQL_JSON || query_get_text(query, "limit") != nullptr,
                .limits = limits,
            },
    };
    if (request->sql == nullptr && request->each_rank == nullptr)
        return error_set(err, ERROR_BAD_REQUEST, "sql is missing: give a SELECT statement");

    struct sql_options *options = &request->options;
    int64_t time_ms = limits.time_ms;
    if (query_parse_int(query, "limit", 0, SQL_MAX_ROWS, &options->page.limit, err) != 0 ||
        query_parse_int(query, "offset", 0, INT32_MAX, &options->page.offset, err) != 0 ||
        query_parse_int(query, "timeout_ms", 1, INT64_MAX, &time_ms, err) != 0)
        return -1;
    options->limits.time_ms = min_i64(time_ms, limits.time_ms);
    return select_traces(request, query, err);
}

void sql_request_free(struct sql_request *request)
{
    ARRAY_FREE(request->traces);
}

const char *sql_truncation_get_name(enum sql_truncation truncation)
{
    static const char *const names[] = {[SQL_TRUNCATED_AT_ROWS] = "rows",
                                        [SQL_TRUNCATED_AT_BYTES] = "bytes"};
    return names[truncation];
}
