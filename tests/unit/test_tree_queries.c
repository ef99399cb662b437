/* The call tree and the flame graph as queries, and what all lists share. */
#include "core/base/json.h"
#include "tests/unit/fixture.h"
#include "tests/unit/suite.h"

static struct stored_trace stored;

/* Node 0 is the thread, 1 is "main", 2 and 5 are aten::mm, 4 and 7 their kernels. */
static void store()
{
    struct trace_builder builder = {};
    builder_add_host_span(&builder, "python_function", "main", 1, 0, 200, "");
    for (int call = 0; call < 2; call++) {
        builder_add_host_span(&builder, "cpu_op", "aten::mm", 1, 10 + 50 * call, 30,
                              "'Input Dims': [[2, 3]]");
        builder_add_launch(&builder, 1, 15 + 50 * call, 5, call + 1);
        builder_add_kernel(&builder, "gemm<a;b>", 7, 30 + 50 * call, 10 + 10 * call, call + 1);
    }
    builder_add_host_span(&builder, "cpu_op", "aten::view", 1, 150, 8, "");
    stored = builder_store(&builder);
}

static void forget()
{
    stored_trace_close(&stored);
}

static void assert_names(const char *query, const char *params, const char *expected)
{
    SCOPED_JSON json_t *list = query_trace(&stored, query, params);
    SCOPED(buffer_free) struct buffer names = {};
    size_t index;
    const json_t *row;
    json_array_foreach(json_object_get(list, "rows"), index, row)
        buffer_printf(&names, "%s%s", index > 0 ? " " : "", json_get_text(row, "name"));
    ck_assert_str_eq(buffer_text(&names), expected);
}

static void assert_fails(const char *query, const char *params, enum error_code code)
{
    struct error err = {};
    ck_assert_ptr_null(try_query(&stored, query, params, &err));
    ck_assert_int_eq(err.code, code);
}

START_TEST(the_tree_opens_a_level_at_a_time)
{
    assert_names("nodes", "", "thread 1");
    assert_names("nodes/{node}/children", "node=0", "main");
    assert_names("nodes/{node}/children", "node=0&python=0", "aten::mm aten::mm aten::view");
    assert_names("nodes/{node}/children", "node=1&gpu=1", "aten::mm aten::mm");
    assert_names("nodes/{node}/children", "node=4", "");
    assert_names("nodes/{node}/stack", "node=7",
                 "thread 1 main aten::mm cudaLaunchKernel gemm<a;b>");
    assert_fails("nodes/{node}/children", "node=99", ERROR_NOT_FOUND);
    assert_fails("nodes/{node}", "node=1 OR 1", ERROR_BAD_REQUEST);
}
END_TEST

START_TEST(a_node_comes_with_its_arguments_and_relatives)
{
    SCOPED_JSON json_t *kernel = query_trace(&stored, "nodes/{node}", "node=7");
    ck_assert_double_eq(get_member_number(kernel, "stream"), 7);
    ck_assert_double_eq(get_member_number(kernel, "correlation"), 2);
    ck_assert_double_eq(get_member_number(json_object_get(kernel, "launch"), "start_us"), 65);
    ck_assert_double_eq(get_member_number(json_object_get(kernel, "op"), "id"), 5);
    SCOPED_JSON json_t *op = query_trace(&stored, "nodes/{node}", "node=5");
    ck_assert_ptr_nonnull(json_object_get(json_object_get(op, "args"), "Input Dims"));
    ck_assert_uint_eq(json_array_size(json_object_get(op, "gpu_events")), 1);
}
END_TEST

START_TEST(lists_search_sort_and_page)
{
    assert_names("search", "q=ATEN&sort=duration_us&limit=2", "aten::view aten::mm");
    assert_names("search", "q=%", "");
    assert_names("search", "q=mm&kind=kernel&offset=1", "gemm<a;b>");
    assert_fails("search", "q=a&sort=1; DROP TABLE nodes", ERROR_BAD_REQUEST);
    assert_fails("search", "q=a&limit=10001", ERROR_BAD_REQUEST);
    static const char *const pages[] = {"q=aten&limit=1", "q=aten&offset=2", "q=aten&offset=9"};
    for (size_t i = 0; i < COUNT_OF(pages); i++) {
        SCOPED_JSON json_t *list = query_trace(&stored, "search", pages[i]);
        ck_assert_double_eq(get_member_number(list, "total"), 3);
    }
}
END_TEST

START_TEST(statistics_cover_each_name)
{
    SCOPED_JSON json_t *stats = query_trace(&stored, "stats", "");
    const json_t *gemm = find_row_by_name(stats, "gemm<a;b>");
    ck_assert_double_eq(get_member_number(gemm, "count"), 2);
    ck_assert_double_eq(get_member_number(gemm, "mean_us"), 15);
    ck_assert_double_eq(get_member_number(gemm, "p90_us"), 19);
}
END_TEST

static void assert_download(const char *query, const char *params, const char *part)
{
    SCOPED_JSON json_t *text = query_trace(&stored, query, params);
    ck_assert_msg(strstr(json_string_value(text), part) != nullptr, "%s", json_string_value(text));
}

START_TEST(flame_graphs_merge_equal_stacks)
{
    assert_names("flame", "python=0", "thread 1 aten::mm cudaLaunchKernel gemm<a;b>");
    assert_names("flame", "direction=up&node=5", "gemm<a;b> cudaLaunchKernel aten::mm");
    json_t *cpu = query_trace(&stored, "flame", "metric=cpu");
    ck_assert_double_eq(get_member_number(cpu, "total_us"), 200);
    ck_assert_double_eq(get_member_number(find_row_by_name(cpu, "main"), "self_us"), 200 - 60 - 8);
    ck_assert_double_eq(get_member_number(find_row_by_name(cpu, "aten::mm"), "value_us"), 60);
    ck_assert_double_eq(get_member_number(find_row_by_name(cpu, "aten::mm"), "count"), 2);
    json_decref(cpu);
    assert_download("flame.folded", "", "thread 1;main;aten::mm;cudaLaunchKernel;gemm<a,b> 30\n");
    assert_download("flame.svg", "", "<title>gemm&#60;a;b&#62;\n0.030 ms, 100.00%");
}
END_TEST

START_TEST(a_later_schema_is_refused)
{
    sqlite3 *writable;
    struct error err = {};
    ck_assert_int_eq(sqlite3_open(stored.path, &writable), SQLITE_OK);
    ck_assert_int_eq(db_exec(writable, "PRAGMA user_version = 999", &err), 0);
    sqlite3_close(writable);
    ck_assert_ptr_null(derived_file_open(stored.path, &err));
    ck_assert_int_eq(err.code, ERROR_TOO_NEW);
    ck_assert_ptr_nonnull(strstr(err.message, "trace.sqlite: it has schema version 999"));
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, store, forget);
    tcase_add_test(tests, the_tree_opens_a_level_at_a_time);
    tcase_add_test(tests, a_node_comes_with_its_arguments_and_relatives);
    tcase_add_test(tests, lists_search_sort_and_page);
    tcase_add_test(tests, statistics_cover_each_name);
    tcase_add_test(tests, flame_graphs_merge_equal_stacks);
    tcase_add_test(tests, a_later_schema_is_refused);
}
