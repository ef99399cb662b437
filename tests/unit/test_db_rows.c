/* Typed rows, from the generated structs through SQLite and back. */
#include "core/base/embedded.h"
#include "core/db/session.h"
#include "core/db/writer.h"
#include "schema/trace/tables.h"
#include "tests/unit/suite.h"
#include "tests/unit/test_db_rows.sql.h"

/* Enough for single-row statements, full batches and a partial batch. */
constexpr int64_t TRACK_COUNT = 333;

/* Track i has the name "track i". Odd tracks are GPU tracks; every third has no process. */
static sqlite3 *create_tracks()
{
    struct error err;
    sqlite3 *db = db_open("tracks", "?mode=memory", SQLITE_OPEN_READWRITE, &err);
    ck_assert_int_eq(db_exec(db, embedded_find(embedded_schema, "trace/tree.sql")->bytes, &err), 0);
    DB_WRITER(writer, db);
    for (int64_t id = 0; id < TRACK_COUNT; id++) {
        SCOPED_FREE char *name = xasprintf("track %d", (int)id);
        DB_INSERT(&writer, trace_tracks, .id = id, .is_gpu = id % 2, .name = name,
                  .process = db_int_if(id % 3 != 0, -id), .process_name = "", .process_label = "");
    }
    ck_assert_int_eq(db_writer_finish(&writer, &err), 0);
    return db;
}

START_TEST(inserted_rows_are_selected_with_their_values)
{
    struct error err;
    SCOPED_DB sqlite3 *db = create_tracks();
    DB_SESSION(session, db, &err);
    struct gpu_tracks_from_rows tracks = DB_SELECT_ALL(&session, gpu_tracks_from, .first_id = 0);
    ck_assert_uint_eq(tracks.count, TRACK_COUNT / 2);
    for (size_t i = 0; i < tracks.count; i++) {
        int64_t id = 2 * (int64_t)i + 1;
        SCOPED_FREE char *expected_name = xasprintf("track %d", (int)id);
        ck_assert_int_eq(tracks.items[i].id, id);
        ck_assert_int_eq(db_int_or(tracks.items[i].process, 1), id % 3 != 0 ? -id : 1);
        ck_assert_str_eq(tracks.items[i].name, expected_name);
    }
    ck_assert_int_eq(db_session_get_status(&session), 0);
}
END_TEST

START_TEST(a_statement_can_be_nested_in_its_own_loop_and_left_early)
{
    struct error err;
    SCOPED_DB sqlite3 *db = create_tracks();
    DB_SESSION(session, db, &err);
    int64_t outer_count = 0;
    DB_FOR_EACH(outer, &session, gpu_tracks_from, .first_id = TRACK_COUNT - 10) {
        int64_t next_id = -1;
        DB_FOR_EACH(inner, &session, gpu_tracks_from, .first_id = outer.id - 3) {
            next_id = inner.id;
            break;
        }
        ck_assert_int_eq(next_id, outer.id - 2);
        outer_count++;
    }
    ck_assert_int_eq(outer_count, 5);
    ck_assert_uint_eq(session.statements.count, 2);
}
END_TEST

START_TEST(null_differs_from_zero_and_from_empty_text)
{
    struct error err;
    SCOPED_DB sqlite3 *db = create_tracks();
    DB_SESSION(session, db, &err);
    auto empty = DB_SELECT_FIRST(&session, track_summary, .remainder = TRACK_STRIDE);
    ck_assert(empty->track_count == 0 && !empty->mean_process.is_known && !empty->last_name);
    ck_assert_ptr_null(DB_SELECT_FIRST(&session, gpu_tracks_from, .first_id = TRACK_COUNT));

    ck_assert_int_eq(DB_EXECUTE(&session, rename_tracks, .name = "z"), TRACK_COUNT / 3);
    auto summary = DB_SELECT_FIRST(&session, track_summary, .remainder = 0);
    ck_assert_int_eq(summary->track_count, (TRACK_COUNT + TRACK_STRIDE - 1) / TRACK_STRIDE);
    ck_assert_str_eq(summary->last_name, "z");
}
END_TEST

START_TEST(the_first_failure_is_retained)
{
    struct error err;
    SCOPED_DB sqlite3 *db = create_tracks();
    DB_SESSION(session, db, &err);
    /* The column is NOT NULL. */
    ck_assert_int_eq(DB_EXECUTE(&session, rename_tracks, .name = nullptr), 0);
    ck_assert_ptr_null(DB_SELECT_FIRST(&session, gpu_tracks_from, .first_id = 0));
    ck_assert_int_eq(db_session_get_status(&session), -1);
    ck_assert_int_eq(err.code, ERROR_SYSTEM);
    db_session_reset(&session, &err);
    ck_assert_ptr_nonnull(DB_SELECT_FIRST(&session, gpu_tracks_from, .first_id = 0));

    DB_WRITER(writer, db);
    DB_INSERT(&writer, trace_strings, .id = 1, .text = "first");
    DB_INSERT(&writer, trace_strings, .id = 1, .text = "duplicate key");
    ck_assert_int_eq(db_writer_finish(&writer, &err), -1);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, inserted_rows_are_selected_with_their_values);
    tcase_add_test(tests, a_statement_can_be_nested_in_its_own_loop_and_left_early);
    tcase_add_test(tests, null_differs_from_zero_and_from_empty_text);
    tcase_add_test(tests, the_first_failure_is_retained);
}
