#include "server/storage/catalogue/copy.h"

#include "core/base/text.h"
#include "server/storage/catalogue/connection.h"
#include "server/storage/catalogue/copy.sql.h"
#include "server/storage/catalogue/migrations.h"
#include "server/storage/catalogue/records.h"

constexpr int FIRST_VERSION_WITH_IDENTITY = 3;

static sqlite3 *open_file(const char *path, int flags, int64_t *version, struct error *err)
{
    SCOPED_DB sqlite3 *db = nullptr;
    if (sqlite3_open_v2(path, &db, flags, nullptr) != SQLITE_OK ||
        sqlite3_busy_timeout(db, CATALOGUE_BUSY_TIMEOUT_MS) != SQLITE_OK) {
        db_fail(db, err);
        return nullptr;
    }
    return catalogue_read_version(db, version, err) == 0 ? TAKE_POINTER(db) : nullptr;
}

/* The session's status, with `path` before the message of a failure. */
static int get_status_for_file(const struct db_session *session, const char *path)
{
    return db_session_get_status(session) == 0 ? 0 : error_prefix(session->err, "%s", path);
}

int catalogue_write_snapshot(const char *path, const char *copy_path, struct error *err)
{
    SCOPED_DB sqlite3 *db = open_file(path, SQLITE_OPEN_READONLY, &(int64_t){}, err);
    DB_SESSION(session, db, err);
    DB_EXECUTE(&session, vacuum_into, .path = copy_path);
    if (session.has_failed)
        error_prefix(err, "cannot copy it to %s", copy_path);
    return get_status_for_file(&session, path);
}

int catalogue_lists_file(const char *path, int64_t file, struct error *err)
{
    SCOPED_DB sqlite3 *db = open_file(path, SQLITE_OPEN_READONLY, &(int64_t){}, err);
    DB_SESSION(session, db, err);
    bool is_listed = DB_SELECT_FIRST(&session, file_by_id, .file = file) != nullptr;
    return is_listed ? 1 : get_status_for_file(&session, path);
}

int catalogue_read_contents(const char *copy_path, struct catalogue_contents *contents,
                            struct error *err)
{
    *contents = (struct catalogue_contents){};
    SCOPED_DB sqlite3 *db = open_file(copy_path, SQLITE_OPEN_READONLY, &contents->version, err);
    DB_SESSION(session, db, err);
    auto check = DB_SELECT_FIRST(&session, integrity);
    if (check != nullptr && !text_equals(check->result, "ok"))
        db_session_fail(&session, ERROR_BAD_INPUT, "it is corrupt: %.200s", check->result);
    DB_FOR_EACH(row, &session, count_runs)
        contents->run_count = row.run_count;

    file_records *files = &contents->rows.files;
    file_records_append(files, DB_SELECT_ALL(&session, distinct_originals));
    for (size_t i = 0; i < files->count; i++) {
        if (!is_sha256_text(files->items[i].sha256))
            db_session_fail(&session, ERROR_BAD_INPUT, "it is corrupt: a file's hash is malformed");
    }
    auto identity = contents->version >= FIRST_VERSION_WITH_IDENTITY
                        ? DB_SELECT_FIRST(&session, catalogue_identity)
                        : nullptr;
    contents->identity = xstrdup(identity != nullptr ? identity->id : "");
    return get_status_for_file(&session, copy_path);
}

void catalogue_contents_free(struct catalogue_contents *contents)
{
    free(contents->identity);
    catalogue_rows_free(&contents->rows);
    *contents = (struct catalogue_contents){};
}

int catalogue_requeue_ready_traces(const char *copy_path, struct error *err)
{
    SCOPED_DB sqlite3 *db = open_file(copy_path, SQLITE_OPEN_READWRITE, &(int64_t){}, err);
    DB_SESSION(session, db, err);
    DB_EXECUTE(&session, requeue_ready_traces);
    return get_status_for_file(&session, copy_path);
}
