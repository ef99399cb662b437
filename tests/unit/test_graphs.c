/* Replayed graphs, with and without the trace of their capture. */
#include "core/base/json.h"
#include "tests/unit/fixture.h"
#include "tests/unit/suite.h"

/* A graph of a GEMM with `batch` rows inside Linear_0, then a relu. ROCm names the kernels. */
static void add_graph_capture(struct trace_builder *builder, int start_us, int batch,
                              bool names_kernels)
{
    char text[128];
    snprintf(text, sizeof(text), "capture_%d_FULL", batch);
    builder_add_host_span(builder, "user_annotation", text, 1, start_us, 200, "");
    builder_add_host_span(builder, "cuda_runtime", "cudaStreamBeginCapture", 1, start_us + 5, 2,
                          "");
    builder_add_host_span(builder, "python_function", "nn.Module: Linear_0", 1, start_us + 10, 50,
                          "");
    snprintf(text, sizeof(text),
             "'Input Dims': [[%d, 16], [16, 4]], 'Input type': ['float', 'float']", batch);
    builder_add_host_span(builder, "cpu_op", "aten::mm", 1, start_us + 20, 30, text);
    builder_add_host_span(builder, "cuda_runtime", "cudaLaunchKernel", 1, start_us + 25, 5,
                          names_kernels ? "'kernel': 'gemm'" : "");
    builder_add_host_span(builder, "cpu_op", "aten::relu", 1, start_us + 70, 30, "");
    builder_add_host_span(builder, "cuda_runtime", "cudaLaunchKernel", 1, start_us + 75, 5,
                          names_kernels ? "'kernel': 'relu'" : "");
    builder_add_host_span(builder, "cuda_runtime", "cudaStreamEndCapture", 1, start_us + 150, 2,
                          "");
}

static struct stored_trace store_graph_captures(bool names_kernels)
{
    struct trace_builder builder = {};
    add_graph_capture(&builder, 0, 16, names_kernels);
    add_graph_capture(&builder, 1000, 8, names_kernels);
    return builder_store(&builder);
}

static struct stored_trace store_replay(const char *step, const char *first, const char *second,
                                        const struct stored_trace *graphs)
{
    struct trace_builder builder = {};
    builder_add_host_span(&builder, "user_annotation", step, 1, 0, 100, "");
    builder_add_host_span(&builder, "cuda_runtime", "cudaGraphLaunch", 1, 10, 20,
                          "'correlation': 3");
    builder_add_kernel(&builder, first, 7, 40, 6, 3);
    builder_add_kernel(&builder, second, 7, 50, 2, 3);
    SCOPED_FREE char *text = builder_finish(&builder);
    return store_trace(text, graphs);
}

static int64_t select_int(const struct stored_trace *stored, const char *sql)
{
    struct error err;
    int64_t value = -1;
    ck_assert_msg(db_select_int(stored->db, sql, &value, &err) == 0, "%s", err.message);
    return value;
}

static int64_t get_gemm_row_count(const struct stored_trace *stored)
{
    return select_int(stored,
                      "SELECT json_extract(args, '$.\"Input Dims\"[0][0]') FROM named_nodes"
                      " WHERE id = (SELECT op FROM kernels JOIN strings ON strings.id = name"
                      "  WHERE text = 'gemm')");
}

START_TEST(a_replay_takes_the_smallest_captured_batch_that_fits)
{
    SCOPED(stored_trace_close) struct stored_trace captures = store_graph_captures(_i);
    ck_assert_int_eq(select_int(&captures, "SELECT captures_graphs FROM info"), 1);
    ck_assert_int_eq(select_int(&captures, "SELECT count(*) FROM notices WHERE is_warning"), 0);

    SCOPED(stored_trace_close) struct stored_trace replay =
        store_replay("step[DECODE bs=7]", "gemm", "relu", &captures);
    ck_assert_int_eq(get_gemm_row_count(&replay), 8);
    ck_assert_int_eq(select_int(&replay, "SELECT count(launch) FROM kernels"), 2);
    SCOPED_JSON json_t *modules = query_trace(&replay, "modules", "");
    ck_assert_double_eq(get_member_number(find_row_by_name(modules, "Linear_0"), "forward_us"), 6);
}
END_TEST

START_TEST(named_kernels_are_paired_in_any_order)
{
    SCOPED(stored_trace_close) struct stored_trace captures = store_graph_captures(true);
    SCOPED(stored_trace_close) struct stored_trace replay =
        store_replay("step[DECODE bs=9]", "relu", "gemm", &captures);
    ck_assert_int_eq(get_gemm_row_count(&replay), 16);
}
END_TEST

START_TEST(ambiguous_replay_gets_no_operators)
{
    static const char *const replays[][2] = {
        {"no batch size", "relu"},
        {"step[DECODE bs=17]", "relu"},
        {"step[DECODE bs=8]", "another kernel"},
    };
    SCOPED(stored_trace_close) struct stored_trace captures = store_graph_captures(true);
    SCOPED(stored_trace_close) struct stored_trace replay =
        store_replay(replays[_i][0], "gemm", replays[_i][1], &captures);
    ck_assert_int_eq(select_int(&replay, "SELECT count(op) FROM kernels"), 0);
    ck_assert_int_eq(select_int(&replay, "SELECT count(launch) FROM kernels"), 2);
}
END_TEST

START_TEST(replay_matches_a_graph_capture_in_the_same_trace)
{
    struct trace_builder builder = {};
    add_graph_capture(&builder, 0, 16, _i);
    add_graph_capture(&builder, 1000, 8, _i);
    builder_add_host_span(&builder, "user_annotation", "step[DECODE bs=7]", 1, 2000, 100, "");
    builder_add_host_span(&builder, "cuda_runtime", "cudaGraphLaunch", 1, 2010, 20,
                          "'correlation': 3");
    builder_add_kernel(&builder, "gemm", 7, 2040, 6, 3);
    builder_add_kernel(&builder, "relu", 7, 2050, 2, 3);
    SCOPED(stored_trace_close) struct stored_trace stored = builder_store(&builder);
    ck_assert_int_eq(get_gemm_row_count(&stored), 8);
    ck_assert_int_eq(select_int(&stored, "SELECT flops FROM step_costs"), 2 * 8 * 16 * 4);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_replay_takes_the_smallest_captured_batch_that_fits, 0, 2);
    tcase_add_test(tests, named_kernels_are_paired_in_any_order);
    tcase_add_loop_test(tests, ambiguous_replay_gets_no_operators, 0, 3);
    tcase_add_loop_test(tests, replay_matches_a_graph_capture_in_the_same_trace, 0, 2);
}
