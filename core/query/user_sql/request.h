/* A user's SQL, the files that it may read, and its result. */
#pragma once

#include "core/base/array.h"
#include "core/query/query.h"

constexpr int SQL_MAX_ROWS = 1000000;
constexpr int SQL_MAX_RESULT_BYTES = 32000000;
constexpr int SQL_MAX_VALUE_BYTES = 16000000;
constexpr int SQL_MAX_TEXT_BYTES = 100000;

enum sql_format {
    SQL_JSON,
    SQL_CSV
};

struct sql_limits {
    int64_t time_ms;
    int64_t memory_bytes;
};

struct sql_options {
    enum sql_format format;
    struct page page;
    bool may_truncate_rows; /* otherwise rows beyond the page are an error */
    struct sql_limits limits;
};

struct sql_trace {
    int64_t id;
    int64_t rank; /* -1 if unknown */
    const char *path;
};

/* Borrows all its strings. */
struct sql_request {
    const char *path; /* of a trace's or a capture's derived file */
    const char *sql;  /* nullptr for all of the table each_rank */
    /* Optional. It is executed on each of `traces`, and their rows make the table each_rank. */
    const char *each_rank;
    ARRAY(struct sql_trace) traces;
    struct sql_options options;
};

/* Why a result is truncated. */
enum sql_truncation {
    SQL_COMPLETE,
    SQL_TRUNCATED_AT_ROWS,
    SQL_TRUNCATED_AT_BYTES
};

struct sql_result {
    struct buffer text;
    enum sql_truncation truncation;
};

/* Reads the parameters sql, each_rank, ranks, limit, offset and timeout_ms, which can only shorten
 * the time in `limits`. It leaves `path` to the caller. Free `request` after a failure too. */
[[nodiscard]] int sql_request_parse(struct sql_request *request, const struct query *query,
                                    enum sql_format format, struct sql_limits limits,
                                    struct error *err);
void sql_request_free(struct sql_request *request);

/* "rows" or "bytes"; nullptr for SQL_COMPLETE. */
const char *sql_truncation_get_name(enum sql_truncation truncation);
