/* Why the GPU waits, and the critical path within one trace. */
#include "core/base/json.h"
#include "core/db/encoding/wait_cause.h"
#include "tests/unit/fixture.h"
#include "tests/unit/suite.h"

constexpr int MAIN = 1;
constexpr int AUTOGRAD = 2;
constexpr int STREAM = 7;
constexpr int SIDE_STREAM = 20;
constexpr int LAUNCH_US = 4;

static void add_launched_kernel(struct trace_builder *builder, int thread, double launch_us,
                                int stream, double start_us, double duration_us)
{
    static int correlation;
    builder_add_launch(builder, thread, launch_us, LAUNCH_US, ++correlation);
    builder_add_kernel(builder, "gemm", stream, start_us, duration_us, correlation);
}

static void add_step_annotation(struct trace_builder *builder, double start_us, double duration_us)
{
    builder_add_host_span(builder, "user_annotation", "ProfilerStep#1", MAIN, start_us, duration_us,
                          "");
}

static void assert_causes(const json_t *row, const double expected_us[CAUSE_COUNT])
{
    const json_t *causes = json_object_get(row, "causes_us");
    ck_assert(json_is_object(causes));
    for (enum wait_cause cause = 0; cause < CAUSE_COUNT; cause++) {
        double found_us = json_number_value(json_object_get(causes, wait_cause_names[cause]));
        ck_assert_msg(found_us == expected_us[cause], "%s is %g, not %g", wait_cause_names[cause],
                      found_us, expected_us[cause]);
    }
}

#define CAUSES(...) ((const double[CAUSE_COUNT]){__VA_ARGS__})

static json_t *get_row(const json_t *list, size_t index)
{
    json_t *row = json_array_get(json_object_get(list, "rows"), index);
    ck_assert_ptr_nonnull(row);
    return row;
}

static void assert_idle(const struct stored_trace *stored, const char *params,
                        const double expected_us[CAUSE_COUNT])
{
    SCOPED_JSON json_t *devices = query_trace(stored, "waits", params);
    assert_causes(get_row(devices, 0), expected_us);
}

static void assert_path(const struct stored_trace *stored, const double expected_us[CAUSE_COUNT])
{
    SCOPED_JSON json_t *path = query_trace(stored, "critical-path", "step=0");
    assert_causes(path, expected_us);
}

static void assert_idle_source(const struct stored_trace *stored, const char *params,
                               const char *name, double idle_us)
{
    SCOPED_JSON json_t *sites = query_trace(stored, "waits/sites", params);
    ck_assert_double_eq(get_member_number(find_row_by_name(sites, name), "idle_us"), idle_us);
}

START_TEST(gap_is_split_by_cpu_span)
{
    struct trace_builder builder = {};
    add_step_annotation(&builder, 0, 1000);
    add_launched_kernel(&builder, MAIN, 10, STREAM, 20, 80);
    builder_add_host_span(&builder, "user_annotation", "enumerate(DataLoader)#__next__", MAIN, 50,
                          550, "");
    builder_add_host_span(&builder, "cpu_op", "aten::stack", MAIN, 200, 100, "");
    builder_add_host_span(&builder, "cpu_op", "aten::linear", MAIN, 700, 100, "");
    builder_add_host_span(&builder, "cpu_op", "aten::addmm", MAIN, 720, 70, "");
    add_launched_kernel(&builder, MAIN, 780, STREAM, 790, 300);
    add_launched_kernel(&builder, MAIN, 810, STREAM, 1092, 8);
    SCOPED(stored_trace_close) struct stored_trace stored = builder_store(&builder);

    assert_idle(&stored, "",
                CAUSES([CAUSE_DATA_LOADER] = 500, [CAUSE_HOST] = 180, [CAUSE_LAUNCH] = 10,
                       [CAUSE_QUEUE] = 2));
    assert_idle(&stored, "step=0",
                CAUSES([CAUSE_DATA_LOADER] = 500, [CAUSE_HOST] = 190, [CAUSE_LAUNCH] = 20,
                       [CAUSE_QUEUE] = 2));
    assert_idle_source(&stored, "cause=host", "aten::linear", 80);
    assert_path(&stored, CAUSES([CAUSE_DATA_LOADER] = 550, [CAUSE_HOST] = 230, [CAUSE_LAUNCH] = 10,
                                [CAUSE_QUEUE] = 2, [CAUSE_COMPUTE] = 308));
}
END_TEST

/* The host launches again after 200 us, or is busy with something of its own for 5 ms. */
START_TEST(sync_includes_a_short_queue_refill)
{
    double refill_us = _i == 0 ? 200 : 5000;
    struct trace_builder builder = {};
    add_step_annotation(&builder, 0, 3020 + refill_us);
    add_launched_kernel(&builder, MAIN, 0, STREAM, 10, 2990);
    builder_add_host_span(&builder, "python_function", "train.py(9): log", MAIN, 90, 2930, "");
    builder_add_host_span(&builder, "cpu_op", "aten::item", MAIN, 95, 2920, "");
    builder_add_host_span(&builder, "cuda_runtime", "cudaStreamSynchronize", MAIN, 100, 2910, "");
    add_launched_kernel(&builder, MAIN, 3010 + refill_us, STREAM, 3020 + refill_us, 50);
    SCOPED(stored_trace_close) struct stored_trace stored = builder_store(&builder);

    double sync_us = _i == 0 ? 210 : 10;
    double host_us = _i == 0 ? 0 : 5000;
    assert_idle(&stored, "",
                CAUSES([CAUSE_SYNC] = sync_us, [CAUSE_HOST] = host_us, [CAUSE_LAUNCH] = 10));
    assert_path(&stored, CAUSES([CAUSE_SYNC] = sync_us, [CAUSE_HOST] = host_us, [CAUSE_LAUNCH] = 20,
                                [CAUSE_COMPUTE] = 3040));
    SCOPED_JSON json_t *syncs = query_trace(&stored, "waits/syncs", "");
    json_t *item = find_row_by_name(syncs, "aten::item");
    ck_assert_str_eq(json_get_text(item, "line"), "train.py(9): log");
    ck_assert_double_eq(get_member_number(item, "blocked_us"), 2910);
    /* It cost the host a lead of 2,900 us. */
    ck_assert_double_eq(get_member_number(item, "exposed_us"), _i == 0 ? 10 : 2890);
}
END_TEST

START_TEST(sync_finds_its_event_despite_clock_skew)
{
    struct trace_builder builder = {};
    add_step_annotation(&builder, 0, 1000);
    add_launched_kernel(&builder, MAIN, 0, STREAM, 40, 790);
    add_launched_kernel(&builder, MAIN, 10, STREAM, 832, 1);
    builder_add_host_span(&builder, "cuda_runtime", "cudaStreamSynchronize", MAIN, 20, 780, "");
    SCOPED(stored_trace_close) struct stored_trace stored = builder_store(&builder);
    assert_path(&stored, CAUSES([CAUSE_LAUNCH] = 40, [CAUSE_COMPUTE] = 760, [CAUSE_HOST] = 200));
}
END_TEST

START_TEST(queued_event_waits_for_another_stream_or_device)
{
    struct trace_builder builder = {};
    add_step_annotation(&builder, 0, 100);
    add_launched_kernel(&builder, MAIN, 0, STREAM, 10, 90);
    builder_add_launch(&builder, MAIN, 10, LAUNCH_US, 900001);
    builder_add_span(&builder, "kernel", "remote", 1, STREAM, 20, 880, "'correlation':900001");
    add_launched_kernel(&builder, MAIN, 20, SIDE_STREAM, 903, 97);
    add_launched_kernel(&builder, MAIN, 30, STREAM, 1005, 95);
    SCOPED(stored_trace_close) struct stored_trace stored = builder_store(&builder);
    assert_idle(&stored, "", CAUSES([CAUSE_STREAM] = 808));
    assert_path(
        &stored,
        CAUSES([CAUSE_HOST] = 10, [CAUSE_LAUNCH] = 10, [CAUSE_STREAM] = 8, [CAUSE_COMPUTE] = 1072));
}
END_TEST

START_TEST(unrecorded_delay_has_unknown_cause)
{
    struct trace_builder builder = {};
    add_launched_kernel(&builder, MAIN, 0, STREAM, 10, 90);
    add_launched_kernel(&builder, MAIN, 10, STREAM, 5100, 100);
    builder_add_kernel(&builder, "orphan", STREAM, 5230, 10, 900002);
    builder_add_host_span(&builder, "cuda_runtime", "cudaDeviceSynchronize", MAIN, 5240, 3000, "");
    add_launched_kernel(&builder, MAIN, 8240, STREAM, 8250, 10);
    SCOPED(stored_trace_close) struct stored_trace stored = builder_store(&builder);
    assert_idle(&stored, "", CAUSES([CAUSE_UNKNOWN] = 5000 + 30 + 3000, [CAUSE_LAUNCH] = 10));
}
END_TEST

START_TEST(a_graph_is_launched_once)
{
    struct trace_builder builder = {};
    builder_add_host_span(&builder, "cuda_runtime", "cudaGraphLaunch", MAIN, 0, 151,
                          "'correlation':900003");
    for (int i = 0; i < 3; i++)
        builder_add_kernel(&builder, "gemm", STREAM, 100 + 52 * i, 50, 900003);
    SCOPED(stored_trace_close) struct stored_trace stored = builder_store(&builder);
    assert_idle(&stored, "step=0", CAUSES([CAUSE_LAUNCH] = 100, [CAUSE_QUEUE] = 4));
    assert_path(&stored, CAUSES([CAUSE_LAUNCH] = 100, [CAUSE_QUEUE] = 4, [CAUSE_COMPUTE] = 150));
}
END_TEST

START_TEST(path_follows_the_handoff_to_autograd_and_back)
{
    struct trace_builder builder = {};
    add_step_annotation(&builder, 0, 2000);
    add_launched_kernel(&builder, MAIN, 0, STREAM, 10, 10);
    builder_add_host_span(&builder, "cpu_op", "aten::loss", MAIN, 20, 480, "");
    builder_add_host_span(&builder, "user_annotation", "backward", MAIN, 500, 1200, "");
    builder_add_host_span(&builder, "cpu_op", "autograd::engine::evaluate_function: Mm", AUTOGRAD,
                          550, 1000, "'Sequence number':1,'Fwd thread id':1");
    add_launched_kernel(&builder, AUTOGRAD, 600, STREAM, 610, 10);
    add_launched_kernel(&builder, MAIN, 1990, STREAM, 2000, 100);
    SCOPED(stored_trace_close) struct stored_trace stored = builder_store(&builder);

    assert_idle_source(&stored, "", "aten::loss", 480);
    assert_idle_source(&stored, "", "backward", 50 + 150);
    assert_idle_source(&stored, "cause=host", "autograd::engine::evaluate_function: Mm", 50 + 930);
    SCOPED_JSON json_t *path = query_trace(&stored, "critical-path", "cause=host");
    ck_assert_double_eq(get_member_number(get_row(path, 0), "time_us"), 1000);
}
END_TEST

START_TEST(lost_records_leave_no_causes_and_no_path)
{
    struct trace_builder builder = {};
    add_step_annotation(&builder, 0, 100);
    add_launched_kernel(&builder, MAIN, 10, STREAM, 20, 10);
    add_step_annotation(&builder, 100, 100);
    builder_add_launch(&builder, MAIN, 110, LAUNCH_US, 900004);
    SCOPED(stored_trace_close) struct stored_trace stored = builder_store(&builder);
    assert_idle(&stored, "step=0", CAUSES([CAUSE_HOST] = 80, [CAUSE_LAUNCH] = 10));
    SCOPED_JSON json_t *steps = query_trace(&stored, "waits/steps", "");
    ck_assert(json_is_null(json_object_get(get_row(steps, 1), "causes_us")));
    ck_assert(json_is_null(json_object_get(get_row(steps, 1), "path_causes_us")));
}
END_TEST

START_TEST(latency_and_depth_follow_the_queue)
{
    struct trace_builder builder = {};
    for (int i = 0; i < 5; i++)
        add_launched_kernel(&builder, MAIN, 10 * i, STREAM, 5 + 100 * i, 100);
    SCOPED(stored_trace_close) struct stored_trace stored = builder_store(&builder);
    SCOPED_JSON json_t *devices = query_trace(&stored, "waits", "");
    ck_assert_double_eq(get_member_number(get_row(devices, 0), "median_latency_us"), 185);
    ck_assert_double_eq(get_member_number(get_row(devices, 0), "max_depth"), 4);
    SCOPED_JSON json_t *queue = query_trace(&stored, "waits/queue", "parts=1");
    ck_assert_double_eq(get_member_number(get_row(queue, 0), "mean_latency_us"), 185);
    ck_assert_double_eq_tol(get_member_number(get_row(queue, 0), "mean_depth"), 5 * 185 / 405.0,
                            1e-3);
}
END_TEST

static void add_random_events(struct trace_builder *builder, unsigned *seed, int correlation)
{
    static const char *const calls[] = {"cudaLaunchKernel", "cudaMemcpy", "cudaGraphLaunch",
                                        "cudaStreamSynchronize", "cudaFree"};
    static const char *const spans[] = {"aten::mm", "enumerate(DataLoader)",
                                        "autograd::engine::evaluate_function: X"};
    int thread = rand_r(seed) % 3;
    int time_us = 100 + rand_r(seed) % 4000;
    int call = rand_r(seed) % (int)COUNT_OF(calls);
    char link[40];
    bool has_call = rand_r(seed) % 8 != 0;
    snprintf(link, sizeof(link), "'correlation':%d", has_call ? correlation : 0);
    if (rand_r(seed) % 3 == 0)
        builder_add_host_span(builder, "cpu_op", spans[rand_r(seed) % 3], thread, time_us - 5,
                              rand_r(seed) % 300, "");
    if (has_call)
        builder_add_host_span(builder, "cuda_runtime", calls[call], thread, time_us,
                              rand_r(seed) % 150, link);
    if (call > 2)
        return;
    /* Some start before their launch, and some take no time. */
    const char *name = rand_r(seed) % 4 == 0 ? "ncclDevKernel_AllReduce" : "gemm";
    int device = rand_r(seed) % 2;
    int stream = rand_r(seed) % 3;
    int start_us = time_us - 30 + rand_r(seed) % 200;
    builder_add_span(builder, call == 1 ? "gpu_memcpy" : "kernel", name, device, stream, start_us,
                     rand_r(seed) % 5 * 20, link);
}

static int64_t select_int(const struct stored_trace *stored, const char *sql)
{
    struct error err = {};
    int64_t value = -1;
    ck_assert_int_eq(db_select_int(stored->db, sql, &value, &err), 0);
    return value;
}

#define IDLE_MISMATCHES(table)                                                              \
    "SELECT count(*) FROM gpu_time g WHERE coalesce(idle_ns, 0) != (SELECT total(idle_ns) " \
    "FROM " table " WHERE device IS g.device AND step IS g.step)"

START_TEST(causes_add_up_on_any_trace)
{
    unsigned seed = (unsigned)_i;
    struct trace_builder builder = {};
    for (int step = 0; step < _i % 4; step++)
        add_step_annotation(&builder, 300 + 1200 * step, 1000 + rand_r(&seed) % 201);
    for (int correlation = 1; correlation <= 150; correlation++)
        add_random_events(&builder, &seed, correlation);
    SCOPED(stored_trace_close) struct stored_trace stored = builder_store(&builder);

    ck_assert_int_gt(select_int(&stored, "SELECT sum(idle_ns) FROM idle_causes"), 0);
    ck_assert_int_eq(select_int(&stored, IDLE_MISMATCHES("idle_causes")), 0);
    ck_assert_int_eq(select_int(&stored, IDLE_MISMATCHES("idle_sites")), 0);
    ck_assert_int_eq(select_int(&stored, "SELECT sum(launches) FROM launch_buckets"),
                     select_int(&stored, "SELECT count(launch) FROM kernels"));
    SCOPED_JSON json_t *steps = query_trace(&stored, "waits/steps", "");
    for (size_t step = 0; step < (size_t)get_member_number(steps, "total"); step++) {
        char params[40];
        snprintf(params, sizeof(params), "step=%zu", step);
        SCOPED_JSON json_t *path = query_trace(&stored, "critical-path", params);
        ck_assert(json_equal(json_object_get(path, "causes_us"),
                             json_object_get(get_row(steps, step), "path_causes_us")));
        double sum_us = 0;
        for (size_t part = 0; part < (size_t)get_member_number(path, "total"); part++)
            sum_us += get_member_number(get_row(path, part), "time_us");
        ck_assert_double_eq(sum_us, get_member_number(path, "duration_us"));
    }
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, gap_is_split_by_cpu_span);
    tcase_add_loop_test(tests, sync_includes_a_short_queue_refill, 0, 2);
    tcase_add_test(tests, sync_finds_its_event_despite_clock_skew);
    tcase_add_test(tests, queued_event_waits_for_another_stream_or_device);
    tcase_add_test(tests, unrecorded_delay_has_unknown_cause);
    tcase_add_test(tests, a_graph_is_launched_once);
    tcase_add_test(tests, path_follows_the_handoff_to_autograd_and_back);
    tcase_add_test(tests, lost_records_leave_no_causes_and_no_path);
    tcase_add_test(tests, latency_and_depth_follow_the_queue);
    tcase_add_loop_test(tests, causes_add_up_on_any_trace, 0, 24);
}
