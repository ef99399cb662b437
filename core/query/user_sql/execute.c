#include "core/query/user_sql/execute.h"

#include "core/query/user_sql/result.h"
#include "core/query/user_sql/sandbox.h"

#include <inttypes.h>

/* Fills the table each_rank. The traces are opened sequentially, since SQLite attaches at most
 * ten files. */
struct collector {
    sqlite3 *db;
    sqlite3_stmt *insert; /* nullptr until the first trace has defined the columns */
    int64_t remaining_row_count;
};

/* CREATE TABLE AS makes repeated names distinct, as "rank:1". */
static int create_table(struct collector *collector, sqlite3_stmt *select, struct error *err)
{
    SCOPED(buffer_free) struct buffer create = {};
    SCOPED(buffer_free) struct buffer insert = {};
    buffer_append_text(&create,
                       "CREATE TEMP TABLE each_rank AS SELECT NULL AS rank, NULL AS trace");
    buffer_append_text(&insert, "INSERT INTO each_rank VALUES (?, ?");
    for (int i = 0; i < sqlite3_column_count(select); i++) {
        buffer_append_text(&create, ", NULL AS \"");
        for (const char *c = sqlite3_column_name(select, i); c != nullptr && *c != '\0'; c++) {
            if (*c == '"')
                buffer_append_char(&create, '"');
            buffer_append_char(&create, *c);
        }
        buffer_append_char(&create, '"');
        buffer_append_text(&insert, ", ?");
    }
    buffer_append_text(&create, " WHERE 0; BEGIN");
    buffer_append_char(&insert, ')');
    if (sqlite3_exec(collector->db, buffer_text(&create), nullptr, nullptr, nullptr) != SQLITE_OK ||
        sqlite3_prepare_v2(collector->db, buffer_text(&insert), -1, &collector->insert, nullptr) !=
            SQLITE_OK)
        return sandbox_fail(collector->db, err);
    return 0;
}

static int copy_row(struct collector *collector, const struct sql_trace *trace,
                    sqlite3_stmt *select, struct error *err)
{
    sqlite3_stmt *insert = collector->insert;
    if (trace->rank >= 0)
        sqlite3_bind_int64(insert, 1, trace->rank);
    else
        sqlite3_bind_null(insert, 1);
    sqlite3_bind_int64(insert, 2, trace->id);
    for (int i = 0; i < sqlite3_column_count(select); i++) {
        if (sqlite3_bind_value(insert, i + 3, sqlite3_column_value(select, i)) != SQLITE_OK)
            return sandbox_fail(collector->db, err);
    }
    int status = sandbox_step(insert, err);
    sqlite3_reset(insert);
    collector->remaining_row_count--;
    return status;
}

static int copy_rows(struct collector *collector, const struct sql_trace *trace, const char *sql,
                     struct error *err)
{
    SCOPED_DB sqlite3 *db = sandbox_open(trace->path, err);
    SCOPED_STATEMENT sqlite3_stmt *select = db != nullptr ? sandbox_prepare(db, sql, err) : nullptr;
    if (select == nullptr ||
        (collector->insert == nullptr && create_table(collector, select, err) != 0))
        return -1;
    int found = 0;
    while (collector->remaining_row_count > 0 && (found = sandbox_step(select, err)) > 0) {
        if (copy_row(collector, trace, select, err) != 0)
            return -1;
    }
    if (found < 0 && trace->rank >= 0)
        error_prefix(err, "rank %" PRId64, trace->rank);
    return found < 0 ? -1 : 0;
}

static int fill_each_rank(sqlite3 *db, const struct sql_request *request, struct error *err)
{
    /* If the table itself is the result, one row beyond the page shows that it is truncated. */
    struct page page = request->options.page;
    struct collector collector = {
        .db = db,
        .remaining_row_count = request->sql != nullptr ? INT64_MAX : page.offset + page.limit + 1,
    };
    int status = 0;
    for (size_t i = 0;
         status == 0 && collector.remaining_row_count > 0 && i < request->traces.count; i++)
        status = copy_rows(&collector, &request->traces.items[i], request->each_rank, err);
    sqlite3_finalize(collector.insert);
    return status == 0 ? 0 : error_prefix(err, "each_rank");
}

int sql_execute(const struct sql_request *request, struct sql_result *result, struct error *err)
{
    *result = (struct sql_result){};
    SCOPED_DB sqlite3 *db = sandbox_open(request->path, err);
    if (db == nullptr)
        return -1;
    if (request->each_rank != nullptr && fill_each_rank(db, request, err) != 0)
        return -1;
    const char *sql = request->sql != nullptr ? request->sql : "SELECT * FROM each_rank";
    SCOPED_STATEMENT sqlite3_stmt *statement = sandbox_prepare(db, sql, err);
    return statement != nullptr ? sql_write_result(statement, &request->options, result, err) : -1;
}
