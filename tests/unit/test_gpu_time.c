/* Steps, and where each device's time went. */
#include "core/analysis/gpu_time/gpu_time.h"
#include "core/analysis/steps/serving.h"
#include "core/base/json.h"
#include "core/query/api/summary.h"
#include "tests/unit/fixture.h"
#include "tests/unit/suite.h"

constexpr int SPAN_US = 500;
constexpr int DEVICES = 2;

/* The oracle: what runs in each microsecond. */
static void assert_matches_grid(const struct gpu_time *row, bool grid[SPAN_US][GPU_CLASS_COUNT])
{
    int64_t by_class_ns[GPU_CLASS_COUNT] = {};
    int64_t comm_ns = 0;
    int64_t first_us = SPAN_US;
    int64_t end_us = 0;
    for (int64_t us = 0; us < SPAN_US; us++) {
        int class = 0;
        while (class < GPU_CLASS_COUNT && !grid[us][class])
            class++;
        if (class == GPU_CLASS_COUNT)
            continue;
        by_class_ns[class] += 1000;
        comm_ns += grid[us][GPU_COMMUNICATION] ? 1000 : 0;
        first_us = min_i64(first_us, us);
        end_us = us + 1;
    }
    ck_assert_int_eq(row->breakdown.computation_ns, by_class_ns[GPU_COMPUTE]);
    ck_assert_int_eq(row->breakdown.exposed_comm_ns, by_class_ns[GPU_COMMUNICATION]);
    ck_assert_int_eq(row->breakdown.exposed_memcpy_ns, by_class_ns[GPU_COPY]);
    ck_assert_int_eq(row->breakdown.comm_ns, comm_ns);
    ck_assert_int_eq(row->total_ns, 1000 * (end_us - first_us));
    ck_assert_int_eq(row->idle_ns,
                     row->total_ns - by_class_ns[0] - by_class_ns[1] - by_class_ns[2]);
}

START_TEST(each_device_matches_a_count_of_microseconds)
{
    static const char *const names[] = {"gemm", "ncclDevKernel_AllReduce", "Memcpy HtoD"};
    unsigned seed = (unsigned)_i;
    bool grid[DEVICES][SPAN_US][GPU_CLASS_COUNT] = {};
    struct trace_builder builder = {};
    for (int i = 0; i < 60; i++) {
        int class = rand_r(&seed) % GPU_CLASS_COUNT;
        int start_us = 1 + rand_r(&seed) % (SPAN_US - 40);
        int duration_us = 1 + rand_r(&seed) % 30;
        builder_add_span(&builder, class == GPU_COPY ? "gpu_memcpy" : "kernel", names[class],
                         i % DEVICES, class, start_us, duration_us, "");
        for (int us = start_us; us < start_us + duration_us; us++)
            grid[i % DEVICES][us][class] = true;
    }
    struct trace *trace = builder_analyse(&builder);
    gpu_time_list rows = trace->gpu_times;
    ck_assert_uint_eq(rows.count, 2 * DEVICES);
    for (size_t device = 0; device < DEVICES; device++)
        assert_matches_grid(&rows.items[2 * device], grid[device]);
    trace_free(trace);
}
END_TEST

static void add_two_steps(struct trace_builder *builder)
{
    builder_add_host_span(builder, "user_annotation", "ProfilerStep#7", 1, 0, 100, "");
    builder_add_host_span(builder, "user_annotation", "ProfilerStep#8", 1, 100, 100, "");
    builder_add_launch(builder, 2, 10, 5, 1);
    builder_add_launch(builder, 1, 150, 5, 2);
}

START_TEST(step_ends_with_its_last_gpu_event)
{
    struct trace_builder builder = {};
    add_two_steps(&builder);
    builder_add_kernel(&builder, "from before", 7, 5, 45, 99);
    builder_add_kernel(&builder, "runs late", 7, 110, 30, 1);
    builder_add_kernel(&builder, "second", 7, 160, 20, 2);
    struct trace *trace = builder_analyse(&builder);
    ck_assert_int_eq(trace->steps.items[1].number, 8);
    ck_assert_uint_eq(trace->nodes.step[find_node_by_name(trace, "runs late")], 0);
    ck_assert_uint_eq(trace->nodes.step[find_node_by_name(trace, "from before")], NO_ID);

    gpu_time_list rows = trace->gpu_times;
    ck_assert_int_eq(rows.items[1].start_ns, 50000);
    ck_assert_int_eq(rows.items[1].total_ns, 140000 - 50000);
    ck_assert_int_eq(rows.items[1].breakdown.busy_ns, 30000);
    ck_assert_int_eq(rows.items[2].total_ns, 200000 - 140000);
    ck_assert_int_eq(rows.items[2].idle_ns, 60000 - 20000);
    trace_free(trace);
}
END_TEST

START_TEST(lost_records_are_not_idle_time)
{
    struct trace_builder builder = {};
    add_two_steps(&builder);
    builder_add_kernel(&builder, "only one", 7, 20, 30, 1);
    struct trace *trace = builder_analyse(&builder);
    ck_assert(has_diagnostic(trace, true, "no GPU events in 1 of 2 steps"));
    gpu_time_list rows = trace->gpu_times;
    ck_assert_int_eq(rows.items[0].idle_ns, -1);
    ck_assert_int_eq(rows.items[1].idle_ns, 70000);
    ck_assert_int_eq(rows.items[2].idle_ns, -1);
    trace_free(trace);
}
END_TEST

START_TEST(serving_annotations_are_steps_with_a_phase)
{
    struct trace_builder builder = {};
    builder_add_host_span(&builder, "user_annotation", "execute_context_1(88)_generation_0(0)", 1,
                          0, 100, "");
    builder_add_host_span(&builder, "user_annotation", "execute_4_context_0(sq0)_generation_4(sq4)",
                          1, 200, 100, "");
    builder_add_host_span(&builder, "user_annotation", "step[DECODE bs=4]", 1, 210, 80, "");
    builder_add_host_span(&builder, "user_annotation", "execute_context_2(50)_generation_3(3)", 1,
                          400, 100, "");
    struct trace *trace = builder_analyse(&builder);
    ck_assert_uint_eq(trace->steps.count, 3);
    ck_assert_int_eq(trace->steps.items[0].phase, STEP_PHASE_PREFILL);
    ck_assert_int_eq(trace->steps.items[1].phase, STEP_PHASE_DECODE);
    ck_assert_int_eq(trace->steps.items[2].phase, STEP_PHASE_MIXED);

    struct serving_step step;
    ck_assert(serving_step_parse("execute_context_2(50)_generation_3(3)", &step));
    ck_assert_int_eq(step.tokens, 53);
    ck_assert(!serving_step_parse("execute_model", &step));
    trace_free(trace);
}
END_TEST

START_TEST(the_summary_gives_the_step_time_and_readable_versions)
{
    struct trace_builder builder = {
        .head = "'cuda_runtime_version': 12090, 'hip_driver_version': 60443483,"};
    add_two_steps(&builder);
    builder_add_kernel(&builder, "first", 7, 110, 30, 1);
    builder_add_kernel(&builder, "second", 7, 160, 20, 2);
    SCOPED(stored_trace_close) struct stored_trace stored = builder_store(&builder);
    struct error err;
    SCOPED_JSON json_t *summary = trace_summary_to_json(stored.db, &err);
    /* The first step takes 140 us, over 1.5 times the second, so it is a warm-up. */
    ck_assert_double_eq(get_member_number(summary, "step_us"), 60);
    ck_assert_double_eq(get_member_number(summary, "gpu_us"), 50);
    const json_t *versions = json_object_get(summary, "versions");
    ck_assert_str_eq(json_get_text(versions, "CUDA runtime"), "12.9");
    ck_assert_str_eq(json_get_text(versions, "HIP driver"), "6.4.43483");
}
END_TEST

START_TEST(prefetch_copy_does_not_start_the_first_step)
{
    struct trace_builder builder = {};
    builder_add_host_span(&builder, "user_annotation", "ProfilerStep#7", 1, 0, 100, "");
    builder_add_launch(&builder, 1, 10, 5, 11);
    builder_add_launch(&builder, 1, 20, 5, 12);
    builder_add_kernel(&builder, "from before", 7, 5, 45, 8);
    builder_add_span(&builder, "gpu_memcpy", "Memcpy HtoD", DEVICE_PID, 9, 15, 5,
                     "'correlation': 11");
    builder_add_kernel(&builder, "also from before", 7, 50, 40, 9);
    builder_add_kernel(&builder, "own", 7, 90, 60, 12);
    struct trace *trace = builder_analyse(&builder);
    gpu_time_list rows = trace->gpu_times;
    ck_assert_int_eq(rows.items[1].start_ns, 90000);
    ck_assert_int_eq(rows.items[1].total_ns, 60000);
    trace_free(trace);
}
END_TEST

START_TEST(background_copy_does_not_extend_into_the_next_step)
{
    struct trace_builder builder = {};
    add_two_steps(&builder);
    builder_add_span(&builder, "gpu_memcpy", "Memcpy DtoH", DEVICE_PID, 9, 20, 170,
                     "'correlation': 1");
    builder_add_kernel(&builder, "second", 7, 160, 20, 2);
    struct trace *trace = builder_analyse(&builder);
    gpu_time_list rows = trace->gpu_times;
    ck_assert_int_eq(rows.items[1].total_ns, 160000);
    ck_assert_int_eq(rows.items[2].breakdown.computation_ns, 20000);
    trace_free(trace);
}
END_TEST

START_TEST(both_deep_ep_kernel_names_are_communication)
{
    struct trace_builder builder = {};
    builder_add_kernel(&builder, "void deep_ep::intranode::dispatch<8>(int4*)", 7, 0, 10, 1);
    builder_add_kernel(&builder, "void dpsk::ep::internode::combine<false, 8>(int4*)", 7, 10, 20,
                       2);
    builder_add_kernel(&builder, "void dpsk::grouped_gemm::GemmKernel()", 7, 30, 5, 3);
    struct trace *trace = builder_analyse(&builder);
    gpu_time_list rows = trace->gpu_times;
    ck_assert_int_eq(rows.items[0].breakdown.exposed_comm_ns, 30000);
    trace_free(trace);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, each_device_matches_a_count_of_microseconds, 0, 20);
    tcase_add_test(tests, step_ends_with_its_last_gpu_event);
    tcase_add_test(tests, the_summary_gives_the_step_time_and_readable_versions);
    tcase_add_test(tests, lost_records_are_not_idle_time);
    tcase_add_test(tests, serving_annotations_are_steps_with_a_phase);
    tcase_add_test(tests, prefetch_copy_does_not_start_the_first_step);
    tcase_add_test(tests, background_copy_does_not_extend_into_the_next_step);
    tcase_add_test(tests, both_deep_ep_kernel_names_are_communication);
}
