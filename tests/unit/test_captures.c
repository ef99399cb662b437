#include "core/capture/capture.h"
#include "tests/unit/suite.h"

#include <string.h>

constexpr int64_t SECOND_NS = 1'000'000'000;

constexpr int MAX_TRACES = 8;

static struct capture_member make_trace(int64_t rank, double start_s)
{
    return (struct capture_member){.metadata.rank = rank,
                                   .metadata.world_size = 4,
                                   .metadata.origin_ns = (int64_t)(start_s * (double)SECOND_NS),
                                   .metadata.duration_ns = SECOND_NS};
}

static struct capture_member set_step_range(struct capture_member trace, int64_t first,
                                            int64_t last)
{
    trace.metadata.steps.is_known = true;
    trace.metadata.steps.first = first;
    trace.metadata.steps.last = last;
    return trace;
}

/* `expected` has a digit for each trace: its capture. Every rotation of the input must give it. */
static void check_captures(const struct capture_member *traces, const char *expected)
{
    size_t count = strlen(expected);
    for (size_t shift = 0; shift < count; shift++) {
        struct capture_member rotated[MAX_TRACES];
        size_t capture_of[MAX_TRACES];
        for (size_t i = 0; i < count; i++) {
            rotated[(i + shift) % count] = traces[i];
            rotated[(i + shift) % count].id = (int64_t)i;
        }
        size_t capture_count = captures_group(rotated, count, capture_of);
        char found[MAX_TRACES + 1] = "";
        for (size_t i = 0; i < count; i++) {
            ck_assert_uint_lt(capture_of[(i + shift) % count], capture_count);
            found[i] = (char)('0' + capture_of[(i + shift) % count]);
        }
        ck_assert_str_eq(found, expected);
    }
}

START_TEST(windows_are_numbered_in_time_order)
{
    struct capture_member traces[] = {make_trace(0, 10), make_trace(1, 10.2), make_trace(0, 5),
                                      make_trace(1, 5.1)};
    check_captures(traces, "1100");
    ck_assert_uint_eq(captures_group(nullptr, 0, nullptr), 0);
}
END_TEST

START_TEST(rank_with_a_missing_window_joins_the_matching_capture)
{
    struct capture_member traces[] = {make_trace(1, 5), make_trace(1, 10), make_trace(0, 9.9)};
    check_captures(traces, "011");
}
END_TEST

static struct capture_member make_gpu_trace(const char *host, int64_t gpu, double start_s)
{
    struct capture_member trace = make_trace(gpu, start_s);
    trace.metadata.world_size = -1;
    trace.metadata.host = host;
    return trace;
}

START_TEST(hosts_with_local_rank_numbers_are_separate_captures)
{
    struct capture_member traces[] = {make_gpu_trace("a", 0, 5), make_gpu_trace("b", 0, 5.2),
                                      make_gpu_trace("a", 1, 5.3), make_gpu_trace("b", 1, 4.9),
                                      make_gpu_trace("c", 2, 5)};
    check_captures(traces, "01010");
}
END_TEST

START_TEST(duplicate_window_gives_two_complete_captures)
{
    struct capture_member traces[] = {make_trace(0, 5), make_trace(1, 5.1), make_trace(0, 5),
                                      make_trace(1, 5.1)};
    check_captures(traces, "0011");
    check_captures(traces, "110");
    traces[2].metadata.world_size = traces[3].metadata.world_size = -1;
    check_captures(traces, "1100");
}
END_TEST

START_TEST(clock_error_may_exceed_the_distance_between_windows)
{
    struct capture_member traces[] = {make_trace(0, 5), make_trace(0, 10), make_trace(1, 12),
                                      make_trace(1, 17)};
    check_captures(traces, "0101");
}
END_TEST

START_TEST(step_numbers_have_priority_over_time)
{
    struct capture_member traces[] = {
        set_step_range(make_trace(0, 5), 5, 7), set_step_range(make_trace(0, 10), 15, 17),
        set_step_range(make_trace(1, 10), 6, 7), set_step_range(make_trace(2, 40), 15, 17),
        set_step_range(make_trace(3, 15), 25, 27)};
    check_captures(traces, "01012");
}
END_TEST

START_TEST(equal_step_numbers_do_not_join_jobs_ten_minutes_apart)
{
    struct capture_member traces[] = {
        set_step_range(make_trace(0, 5), 5, 7), set_step_range(make_trace(1, 5), 5, 7),
        set_step_range(make_trace(2, 605), 5, 7), set_step_range(make_trace(3, 605), 5, 7)};
    check_captures(traces, "0011");
}
END_TEST

static struct capture_member make_host_trace(const char *host, int64_t rank, double start_s)
{
    struct capture_member trace = set_step_range(make_trace(rank, start_s), 5, 7);
    trace.metadata.host = host;
    return trace;
}

START_TEST(traces_of_one_host_must_overlap)
{
    struct capture_member traces[] = {make_host_trace("a", 0, 5), make_host_trace("b", 1, 25),
                                      make_host_trace("b", 2, 25.5), make_host_trace("b", 3, 35)};
    check_captures(traces, "0001");
    traces[1].metadata.host = traces[2].metadata.host = traces[3].metadata.host = "localhost";
    check_captures(traces, "0000");
}
END_TEST

START_TEST(concurrent_jobs_are_separated_by_host_or_directory)
{
    struct capture_member traces[] = {make_host_trace("a", 0, 5), make_host_trace("b", 0, 5.2),
                                      make_host_trace("a", 1, 5.2), make_host_trace("b", 1, 5)};
    check_captures(traces, "0101");
    const char *file_names[] = {"a/rank0", "b/rank0", "a/rank1", "b/rank1"};
    for (size_t i = 0; i < 4; i++) {
        traces[i].metadata.host = nullptr;
        traces[i].file_name = file_names[i];
    }
    check_captures(traces, "0101");
}
END_TEST

START_TEST(unrelated_traces_are_separate_captures)
{
    struct capture_member traces[] = {make_trace(0, 1),    make_trace(0, 1.1), make_trace(-1, 1.2),
                                      make_trace(-1, 1.3), make_trace(1, 1.4), make_trace(2, 9000)};
    traces[4].metadata.world_size = 2;
    check_captures(traces, "012345");
}
END_TEST

START_TEST(graph_capture_is_never_the_default)
{
    struct capture_member traces[] = {make_trace(0, 5), make_trace(0, 20), make_trace(1, 20.1),
                                      make_trace(1, 5)};
    traces[1].metadata.captures_graphs = traces[2].metadata.captures_graphs = true;
    check_captures(traces, "1001");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, windows_are_numbered_in_time_order);
    tcase_add_test(tests, rank_with_a_missing_window_joins_the_matching_capture);
    tcase_add_test(tests, hosts_with_local_rank_numbers_are_separate_captures);
    tcase_add_test(tests, duplicate_window_gives_two_complete_captures);
    tcase_add_test(tests, clock_error_may_exceed_the_distance_between_windows);
    tcase_add_test(tests, step_numbers_have_priority_over_time);
    tcase_add_test(tests, equal_step_numbers_do_not_join_jobs_ten_minutes_apart);
    tcase_add_test(tests, traces_of_one_host_must_overlap);
    tcase_add_test(tests, concurrent_jobs_are_separated_by_host_or_directory);
    tcase_add_test(tests, unrelated_traces_are_separate_captures);
    tcase_add_test(tests, graph_capture_is_never_the_default);
}
