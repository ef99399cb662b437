/* Modules, with backward work linked to them. */
#include "core/base/json.h"
#include "tests/unit/fixture.h"
#include "tests/unit/suite.h"

constexpr int MAIN = 1;
constexpr int BACKWARD = 2;
constexpr int OTHER = 3;

/* An operator of 20 µs that launches one kernel. */
static void add_operator_with_kernel(struct trace_builder *builder, const char *name, int thread,
                                     int start_us, const char *args, double kernel_us)
{
    builder_add_host_span(builder, "cpu_op", name, thread, start_us, 20, args);
    builder_add_launch(builder, thread, start_us + 5, 5, start_us);
    builder_add_kernel(builder, "kernel", 7, start_us + 10, kernel_us, start_us);
}

static void add_module(struct trace_builder *builder, const char *name, int thread, int start_us,
                       int duration_us)
{
    char frame[64];
    snprintf(frame, sizeof(frame), "nn.Module: %s", name);
    builder_add_host_span(builder, "python_function", frame, thread, start_us, duration_us, "");
}

static void add_backward(struct trace_builder *builder, int start_us, int duration_us,
                         const char *args, double kernel_us)
{
    builder_add_host_span(builder, "cpu_op", "autograd::engine::evaluate_function: MmBackward0",
                          BACKWARD, start_us, duration_us, args);
    add_operator_with_kernel(builder, "MmBackward0", BACKWARD, start_us + 1, args, kernel_us);
}

/* Net_0 runs A_0 (3 µs, number 1) and B_0 (5 µs, number 2), and 1 µs of its own. */
static void add_forward_pass(struct trace_builder *builder)
{
    add_module(builder, "Net_0", MAIN, 100, 200);
    add_module(builder, "A_0", MAIN, 110, 60);
    add_operator_with_kernel(builder, "aten::mm", MAIN, 115,
                             "'Sequence number': 1, 'Fwd thread id': 0", 3);
    builder_add_host_span(builder, "cpu_op", "aten::view", MAIN, 150, 5,
                          "'Sequence number': 2, 'Fwd thread id': 0");
    add_module(builder, "B_0", MAIN, 200, 40);
    add_operator_with_kernel(builder, "aten::mm", MAIN, 205,
                             "'Sequence number': 2, 'Fwd thread id': 0", 5);
    add_operator_with_kernel(builder, "aten::add", MAIN, 260, "", 1);
}

static void assert_times(const json_t *modules, const char *name, double forward_us,
                         double backward_us)
{
    ck_assert_double_eq(get_member_number(find_row_by_name(modules, name), "forward_us"),
                        forward_us);
    ck_assert_double_eq(get_member_number(find_row_by_name(modules, name), "backward_us"),
                        backward_us);
}

START_TEST(all_gpu_time_has_a_row)
{
    struct trace_builder builder = {};
    add_forward_pass(&builder);
    add_backward(&builder, 400, 60, "'Sequence number': 2, 'Fwd thread id': 1", 10);
    add_operator_with_kernel(&builder, "aten::add_", BACKWARD, 430, "", 2);
    add_backward(&builder, 500, 30, "'Sequence number': 1, 'Fwd thread id': 1", 6);
    add_backward(&builder, 550, 30, "", 4);
    add_operator_with_kernel(&builder, "optimiser", MAIN, 600, "", 7);
    builder_add_kernel(&builder, "queued before", 7, 10, 9, 9999);
    SCOPED(stored_trace_close) struct stored_trace stored = builder_store(&builder);

    SCOPED_JSON json_t *modules = query_trace(&stored, "modules", "");
    assert_times(modules, "A_0", 3, 6);
    assert_times(modules, "B_0", 5, 10 + 2);
    assert_times(modules, "Net_0", 3 + 5 + 1, 6 + 10 + 2);
    assert_times(modules, "(outside any module)", 7, 4);
    assert_times(modules, "(launch not recorded)", 9, 0);
    const json_t *net = find_row_by_name(modules, "Net_0");
    ck_assert_double_eq(get_member_number(net, "self_us"), 1);
    ck_assert_double_eq(get_member_number(net, "cpu_us"), 200);
    ck_assert_double_eq(get_member_number(net, "backward_cpu_us"), 60 + 30);
    ck_assert_double_eq(get_member_number(find_row_by_name(modules, "B_0"), "parent"),
                        get_member_number(net, "id"));
}
END_TEST

START_TEST(flow_takes_precedence_over_sequence_number)
{
    struct trace_builder builder = {};
    add_forward_pass(&builder);
    add_operator_with_kernel(&builder, "other forward", OTHER, 350,
                             "'Sequence number': 1, 'Fwd thread id': 0", 1);
    add_backward(&builder, 500, 30, "'Sequence number': 1, 'Fwd thread id': 1", 6);
    builder_add_event(&builder,
                      "{'ph': 's', 'cat': 'fwdbwd', 'id': 9, 'pid': %d, 'tid': %d, 'ts': 115}",
                      HOST_PID, MAIN);
    builder_add_event(&builder,
                      "{'ph': 'f', 'cat': 'fwdbwd', 'id': 9, 'pid': %d, 'tid': %d, 'ts': 501}",
                      HOST_PID, BACKWARD);
    SCOPED(stored_trace_close) struct stored_trace stored = builder_store(&builder);
    SCOPED_JSON json_t *modules = query_trace(&stored, "modules", "");
    assert_times(modules, "A_0", 3, 6);
}
END_TEST

START_TEST(numbers_are_matched_within_their_forward_thread)
{
    struct trace_builder builder = {};
    add_forward_pass(&builder);
    add_operator_with_kernel(&builder, "other forward", OTHER, 350,
                             "'Sequence number': 1, 'Fwd thread id': 0", 1);
    add_backward(&builder, 400, 30, "'Sequence number': 2, 'Fwd thread id': 1", 10);
    add_backward(&builder, 500, 30, "'Sequence number': 1, 'Fwd thread id': 1", 6);
    SCOPED(stored_trace_close) struct stored_trace stored = builder_store(&builder);
    SCOPED_JSON json_t *modules = query_trace(&stored, "modules", "");
    assert_times(modules, "A_0", 3, 6);
}
END_TEST

START_TEST(recomputation_is_backward_time_of_the_module_that_ran_again)
{
    struct trace_builder builder = {};
    add_forward_pass(&builder);
    add_backward(&builder, 400, 200, "'Sequence number': 2, 'Fwd thread id': 1", 10);
    builder_add_host_span(&builder, "python_function",
                          "torch/utils/checkpoint.py(1503): recompute_fn", BACKWARD, 440, 100, "");
    add_module(&builder, "A_0", BACKWARD, 450, 50);
    add_operator_with_kernel(&builder, "aten::mm", BACKWARD, 460, "", 3);
    SCOPED(stored_trace_close) struct stored_trace stored = builder_store(&builder);

    SCOPED_JSON json_t *modules = query_trace(&stored, "modules", "");
    ck_assert_double_eq(get_member_number(modules, "total"), 3);
    assert_times(modules, "A_0", 3, 3);
    assert_times(modules, "B_0", 5, 10);
    ck_assert_double_eq(get_member_number(find_row_by_name(modules, "A_0"), "calls"), 1);
    ck_assert_double_eq(get_member_number(find_row_by_name(modules, "Net_0"), "recompute_us"), 3);
}
END_TEST

START_TEST(step_contains_only_its_own_calls)
{
    struct trace_builder builder = {};
    for (int step = 0; step < 2; step++) {
        builder_add_host_span(&builder, "user_annotation",
                              step == 0 ? "ProfilerStep#4" : "ProfilerStep#5", MAIN, 1000 * step,
                              1000, "");
        add_module(&builder, "Net_0", MAIN, 1000 * step + 100, 200);
        add_module(&builder, "A_0", MAIN, 1000 * step + 110, 60);
        add_operator_with_kernel(&builder, "aten::mm", MAIN, 1000 * step + 115, "", 3 + step);
    }
    SCOPED(stored_trace_close) struct stored_trace stored = builder_store(&builder);
    SCOPED_JSON json_t *complete = query_trace(&stored, "modules", "");
    SCOPED_JSON json_t *second = query_trace(&stored, "modules", "step=1");
    assert_times(complete, "Net_0", 3 + 4, 0);
    assert_times(second, "Net_0", 4, 0);
    ck_assert_double_eq(get_member_number(find_row_by_name(complete, "A_0"), "calls"), 2);
    ck_assert_double_eq(get_member_number(find_row_by_name(second, "A_0"), "calls"), 1);
    SCOPED_JSON json_t *flame = query_trace(&stored, "flame", "instances=0&step=1");
    ck_assert_double_eq(get_member_number(find_row_by_name(flame, "Net"), "value_us"), 4);
}
END_TEST

/* In the second case nothing runs with gradients off, as in a backward pass with create_graph. */
START_TEST(recomputation_is_found_without_python_frames)
{
    static const char numbered[] = "'Sequence number': 7, 'Fwd thread id': 0";
    struct trace_builder builder = {};
    builder_add_host_span(&builder, "cpu_op", "MmBackward0", BACKWARD, 400, 200,
                          "'Sequence number': 2, 'Fwd thread id': 1");
    add_operator_with_kernel(&builder, "aten::mm", BACKWARD, 410, numbered, 3);
    add_operator_with_kernel(&builder, "aten::zeros", BACKWARD, 440, "", 1);
    add_operator_with_kernel(&builder, "CustomFunction", BACKWARD, 470, numbered, 2);
    add_operator_with_kernel(&builder, "aten::mm", BACKWARD, 500, _i == 0 ? "" : numbered, 10);
    SCOPED(stored_trace_close) struct stored_trace stored = builder_store(&builder);

    SCOPED_JSON json_t *model = query_trace(&stored, "model", "");
    ck_assert_double_eq(get_member_number(model, "recompute_us"), _i == 0 ? 3 + 1 + 2 : 0);
}
END_TEST

START_TEST(note_gives_the_reason_for_missing_stacks)
{
    struct trace_builder builder = {.head = _i == 1 ? "'with_stack': 1," : ""};
    add_operator_with_kernel(&builder, "aten::mm", MAIN, 10,
                             _i == 2 ? "'Call stack': 'a.py(1): f'" : "'Call stack': ''", 3);
    struct trace *trace = builder_analyse(&builder);
    ck_assert(has_diagnostic(trace, false, "with_stack was off") == (_i == 0));
    ck_assert(has_diagnostic(trace, false, "with_stack was on") == (_i == 1));
    ck_assert(has_diagnostic(trace, false, "Call stack") == (_i == 2));
    trace_free(trace);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, all_gpu_time_has_a_row);
    tcase_add_test(tests, flow_takes_precedence_over_sequence_number);
    tcase_add_test(tests, numbers_are_matched_within_their_forward_thread);
    tcase_add_test(tests, recomputation_is_backward_time_of_the_module_that_ran_again);
    tcase_add_test(tests, step_contains_only_its_own_calls);
    tcase_add_loop_test(tests, recomputation_is_found_without_python_frames, 0, 2);
    tcase_add_loop_test(tests, note_gives_the_reason_for_missing_stacks, 0, 3);
}
