/* The lookup tables and views of schema/trace agree with the C enums. */
#include "core/db/encoding/wait_cause.h"
#include "core/db/session.h"
#include "tests/unit/fixture.h"
#include "tests/unit/suite.h"
#include "tests/unit/test_schema_enums.sql.h"

static const char *const kind_names[NODE_KIND_COUNT] = {
    [NODE_ROOT] = "root",
    [NODE_PYTHON] = "python",
    [NODE_MODULE] = "module",
    [NODE_ANNOTATION] = "annotation",
    [NODE_OPERATOR] = "operator",
    [NODE_RUNTIME] = "runtime",
    [NODE_DRIVER] = "driver",
    [NODE_KERNEL] = "kernel",
    [NODE_MEMCPY] = "memcpy",
    [NODE_MEMSET] = "memset",
    [NODE_GPU_ANNOTATION] = "gpu_mark",
    [NODE_OTHER] = "other",
};

static const char *const class_names[GPU_CLASS_COUNT] = {
    [GPU_COMPUTE] = "compute", [GPU_COMMUNICATION] = "communication", [GPU_COPY] = "copy"};

/* One step, with one kernel outside any module and one without a recorded launch. */
static struct stored_trace store_two_kernels()
{
    struct trace_builder builder = {};
    builder_add_launch(&builder, 1, 0, 5, 1);
    builder_add_kernel(&builder, "launched", 7, 10, 20, 1);
    builder_add_kernel(&builder, "unattributed", 7, 50, 20, 2);
    return builder_store(&builder);
}

START_TEST(lookup_tables_have_the_enums_ids_and_names)
{
    static const struct {
        const char *table_name;
        const char *const *names;
        size_t name_count;
    } enums[] = {{"kinds", kind_names, NODE_KIND_COUNT},
                 {"classes", class_names, GPU_CLASS_COUNT},
                 {"wait_causes", wait_cause_names, CAUSE_COUNT}};
    struct error err;
    SCOPED(stored_trace_close) struct stored_trace stored = store_two_kernels();
    DB_SESSION(session, stored.db, &err);
    struct lookup_entries_rows rows =
        DB_SELECT_ALL(&session, lookup_entries, .table_name = enums[_i].table_name);
    ck_assert_uint_eq(rows.count, enums[_i].name_count);
    for (size_t id = 0; id < rows.count; id++) {
        ck_assert_int_eq(rows.items[id].id, id);
        ck_assert_str_eq(rows.items[id].name, enums[_i].names[id]);
    }
}
END_TEST

START_TEST(views_match_the_stored_role_and_module_names)
{
    struct error err;
    SCOPED(stored_trace_close) struct stored_trace stored = store_two_kernels();
    DB_SESSION(session, stored.db, &err);
    const struct view_counts_row *counts = DB_SELECT_FIRST(&session, view_counts);
    ck_assert_int_eq(counts->typical_step_count, 1);
    ck_assert_int_eq(counts->source_module_count, FIRST_REAL_MODULE);
    ck_assert_int_eq(counts->named_module_count, 0);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, lookup_tables_have_the_enums_ids_and_names, 0, 3);
    tcase_add_test(tests, views_match_the_stored_role_and_module_names);
}
