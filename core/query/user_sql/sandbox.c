#include "core/query/user_sql/sandbox.h"

#include "core/query/user_sql/aggregates.h"
#include "core/query/user_sql/request.h"

#include <inttypes.h>

static const char ONLY_SELECT[] = "only SELECT is allowed: the tables are read-only";

/* The functions without side effects. SQLite's builds differ in what else they have. */
static const char FUNCTIONS[] =
    " abs char coalesce concat concat_ws format glob hex if ifnull iif instr length like"
    " likelihood likely lower ltrim max min nullif octet_length printf quote random randomblob"
    " replace round rtrim sign sqlite_version substr substring trim typeof unhex unicode unlikely"
    " upper zeroblob"
    " avg count group_concat string_agg sum total median percentile stddev"
    " cume_dist dense_rank first_value lag last_value lead nth_value ntile percent_rank rank"
    " row_number"
    " acos acosh asin asinh atan atan2 atanh ceil ceiling cos cosh degrees exp floor ln log log10"
    " log2 mod pi pow power radians sin sinh sqrt tan tanh trunc"
    " current_date current_time current_timestamp date datetime julianday strftime time unixepoch"
    " -> ->> json json_array json_array_length json_extract json_group_array json_group_object"
    " json_insert json_object json_patch json_quote json_remove json_replace json_set json_type"
    " json_valid ";

static bool is_allowed_function(const char *name)
{
    SCOPED_FREE char *token = xasprintf(" %s ", name);
    return strcasestr(FUNCTIONS, token) != nullptr;
}

static int authorize_action(void *, int action, const char *, const char *name, const char *,
                            const char *)
{
    if (action == SQLITE_FUNCTION)
        return is_allowed_function(name) ? SQLITE_OK : SQLITE_DENY;
    bool only_reads =
        action == SQLITE_SELECT || action == SQLITE_READ || action == SQLITE_RECURSIVE;
    return only_reads ? SQLITE_OK : SQLITE_DENY;
}

sqlite3 *sandbox_open(const char *path, struct error *err)
{
    static const char *allowed_modules[] = {"json_each", "json_tree", nullptr};
    SCOPED_DB sqlite3 *db = derived_file_open(path, err);
    if (db == nullptr)
        return nullptr;
    sqlite3_drop_modules(db, allowed_modules);
    sqlite3_db_config(db, SQLITE_DBCONFIG_DEFENSIVE, 1, nullptr);
    sqlite3_db_config(db, SQLITE_DBCONFIG_ENABLE_LOAD_EXTENSION, 0, nullptr);
    /* Otherwise a misspelled "column" is a string. */
    sqlite3_db_config(db, SQLITE_DBCONFIG_DQS_DML, 0, nullptr);
    sqlite3_limit(db, SQLITE_LIMIT_ATTACHED, 0);
    sqlite3_limit(db, SQLITE_LIMIT_LENGTH, SQL_MAX_VALUE_BYTES);

    /* Sorting stays in memory, where it counts towards the limit. A virtual table declares itself
     * on first use, which the authorizer would take for a write. */
    const char *setup = "PRAGMA temp_store = MEMORY; PRAGMA cache_size = -16000;"
                        "SELECT 1 FROM json_each('[]'), json_tree('[]')";
    if (sql_register_aggregates(db, err) != 0 || db_exec(db, setup, err) != 0)
        return nullptr;
    return TAKE_POINTER(db);
}

int sandbox_fail(sqlite3 *db, struct error *err)
{
    switch (sqlite3_errcode(db)) {
    case SQLITE_NOMEM:
        return error_set(err, ERROR_BAD_REQUEST,
                         "the query needs more than its %" PRId64
                         " MB of memory: sort, group or keep fewer rows",
                         (int64_t)sqlite3_hard_heap_limit64(-1) / 1000000);
    case SQLITE_TOOBIG:
        return error_set(err, ERROR_BAD_REQUEST, "a value or a row is larger than %d MB",
                         SQL_MAX_VALUE_BYTES / 1000000);
    case SQLITE_AUTH:
        return error_set(err, ERROR_BAD_REQUEST, ONLY_SELECT);
    case SQLITE_CORRUPT:
    case SQLITE_NOTADB:
    case SQLITE_IOERR:
        return db_fail(db, err);
    default:
        return error_set(err, ERROR_BAD_REQUEST, "%s", sqlite3_errmsg(db));
    }
}

/* Columns count characters, and both count from 1. */
static void prefix_position(struct error *err, const char *sql, size_t offset)
{
    size_t line = 1;
    size_t column = 1;
    for (size_t i = 0; i < offset; i++) {
        if (sql[i] == '\n') {
            line++;
            column = 1;
        } else if (((unsigned char)sql[i] & 0xc0) != 0x80) {
            column++;
        }
    }
    error_prefix(err, "line %zu, column %zu", line, column);
}

/* What follows the first statement may only be comments and semicolons. */
static bool contains_statement(sqlite3 *db, const char *text)
{
    SCOPED_STATEMENT sqlite3_stmt *statement = nullptr;
    return sqlite3_prepare_v2(db, text, -1, &statement, nullptr) != SQLITE_OK ||
           statement != nullptr;
}

static int check_statement(sqlite3_stmt *statement, const char *sql, const char *rest,
                           struct error *err)
{
    if (statement == nullptr)
        return error_set(err, ERROR_BAD_REQUEST, "there is no statement, only comments");
    /* VACUUM bypasses the authorizer. */
    if (!sqlite3_stmt_readonly(statement) || sqlite3_column_count(statement) == 0)
        return error_set(err, ERROR_BAD_REQUEST, ONLY_SELECT);
    if (sqlite3_bind_parameter_count(statement) > 0)
        return error_set(err, ERROR_BAD_REQUEST,
                         "parameters such as ? and :name have no value: write the value itself");
    if (contains_statement(sqlite3_db_handle(statement), rest)) {
        error_set(err, ERROR_BAD_REQUEST, "only one statement is allowed; WITH joins several");
        prefix_position(err, sql, (size_t)(rest - sql) + strspn(rest, " \t\r\n"));
        return -1;
    }
    return 0;
}

sqlite3_stmt *sandbox_prepare(sqlite3 *db, const char *sql, struct error *err)
{
    size_t length = strlen(sql);
    if (length > SQL_MAX_TEXT_BYTES) {
        error_set(err, ERROR_BAD_REQUEST, "the statement is longer than %d bytes",
                  SQL_MAX_TEXT_BYTES);
        return nullptr;
    }
    sqlite3_set_authorizer(db, authorize_action, nullptr);
    SCOPED_STATEMENT sqlite3_stmt *statement = nullptr;
    const char *rest = nullptr;
    if (sqlite3_prepare_v2(db, sql, -1, &statement, &rest) != SQLITE_OK) {
        int offset = sqlite3_error_offset(db);
        sandbox_fail(db, err);
        if (offset >= 0 && (size_t)offset <= length)
            prefix_position(err, sql, (size_t)offset);
        return nullptr;
    }
    return check_statement(statement, sql, rest, err) == 0 ? TAKE_POINTER(statement) : nullptr;
}

int sandbox_step(sqlite3_stmt *statement, struct error *err)
{
    int result = sqlite3_step(statement);
    if (result == SQLITE_ROW)
        return 1;
    return result == SQLITE_DONE ? 0 : sandbox_fail(sqlite3_db_handle(statement), err);
}
