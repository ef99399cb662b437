#include "core/base/json.h"
#include "core/base/text.h"
#include "tests/unit/fixture.h"
#include "tests/unit/import_support.h"
#include "tests/unit/proto_text.h"
#include "tests/unit/suite.h"

/* Records. Times are microseconds. */
#define CALL(code, start, duration, rest) "1 { 2:" #code " 3:" #start " 4:" #duration " " rest " } "
#define MATMUL "7 { 1:[2 30 40 50] 2:'bf16' 3:'TN' 6:-1 7:'cublasLtMatmul' }"
#define MATMUL_NAME "bmm_bias_bmnk_2_30_40_50_"
#define ATTENTION "8 { 1:[2 100 200 64] }"
#define COLLECTIVE(bus_bytes, rest) "9 { 3:-2 4:4000 5:'fp32' 6:4 8:7 9:" #bus_bytes " " rest " }"

static struct stored_trace store_proto(const char *name, const char *text,
                                       const struct stored_trace *dependencies,
                                       size_t dependency_count)
{
    SCOPED(buffer_free) struct buffer file = {};
    proto_append(&file, "%s", text);
    char *complete = describe_import(&file, nullptr, SIZE_MAX, SIZE_MAX);
    char *bytewise = describe_import(&file, nullptr, 1, 1);
    ck_assert_str_eq(complete, bytewise);
    free(complete);
    free(bytewise);
    return store_bytes(name, file.bytes, file.length, dependencies, dependency_count);
}

/* Rank 1's timeline, with the names of a file called `meta_name`. */
static struct stored_trace store_named(const char *text, const char *meta_name, const char *meta)
{
    SCOPED(stored_trace_close) struct stored_trace names =
        store_bytes(meta_name, meta, strlen(meta), nullptr, 0);
    return store_proto("00001-00004.timeline", text, &names, 1);
}

/* -1 for NULL, or no row. */
static int64_t select_int(const struct stored_trace *stored, const char *sql)
{
    int64_t value = -1;
    struct error err = {};
    ck_assert_msg(db_select_int(stored->db, sql, &value, &err) == 0, "%s", err.message);
    return value;
}

static bool has_diagnostic_text(const struct stored_trace *stored, const char *words)
{
    SCOPED_FREE char *sql =
        xasprintf("SELECT count(*) FROM notices WHERE instr(message, '%s')", words);
    return select_int(stored, sql) > 0;
}

static double get_number(const struct stored_trace *stored, const char *query, const char *row,
                         const char *key)
{
    SCOPED_JSON json_t *list = query_trace(stored, query, "");
    return get_member_number(find_row_by_name(list, row), key);
}

// clang-format off
START_TEST(timeline_imports_without_its_names)
{
    SCOPED(stored_trace_close) struct stored_trace stored = store_proto("dump",
        CALL(0, 1000, 50, "5:30 " MATMUL) CALL(1, 2000, 10, ATTENTION)
        CALL(2, 3000, 10, COLLECTIVE(6000, "")) CALL(3, 4000, 10, COLLECTIVE(12000, ""))
        "2 { 1:900 2:80 3:'torch@autograd@backward' } 3:77", nullptr, 0);
    ck_assert_double_eq(get_number(&stored, "ops", "xpu_timer::matmul", "flops"), 2 * 2 * 30 * 40 * 50);
    ck_assert_double_eq(get_number(&stored, "stats", MATMUL_NAME, "sum_us"), 50);
    /* It holds the launch, though not the kernel's start. */
    json_t *found = query_trace(&stored, "search", "q=backward");
    ck_assert_double_eq(get_member_number(find_row_by_name(found, "torch.autograd.backward"), "gpu_us"), 50);
    json_decref(found);
    ck_assert_int_eq(select_int(&stored, "SELECT rank FROM info"), 0);
    ck_assert_int_eq(select_int(&stored, "SELECT max(idle_ns) FROM gpu_time"), -1);
    ck_assert_int_eq(select_int(&stored, "SELECT in_elements FROM messages WHERE op = 'all_reduce'"), 1000);
    ck_assert_int_eq(select_int(&stored, "SELECT count(*) FROM messages WHERE op = 'unknown' AND in_elements IS NULL"), 1);
    ck_assert(has_diagnostic_text(&stored, "Add this rank"));
}

START_TEST(each_record_is_a_call)
{
    SCOPED(stored_trace_close) struct stored_trace stored = store_proto("dump",
        CALL(0, 1000, 5, MATMUL) CALL(1, 2000, 5, "7 { 1:[2 30 40 50] 2:'bf16' 7:'cublasGemmEx' }")
        CALL(2, 3000, 5, "10 { 1:64 2:'H2D' }") CALL(2, 4000, 5, "10 { 1:64 2:'H2D' }"), nullptr, 0);
    ck_assert_double_eq(get_number(&stored, "ops", "xpu_timer::matmul", "flops"), 2 * (2 * 2 * 30 * 40 * 50));
    ck_assert_double_eq(get_number(&stored, "ops", "xpu_timer::copy", "count"), 2);
}

START_TEST(attention_counts_once_per_pass)
{
    SCOPED(stored_trace_close) struct stored_trace stored = store_named(
        CALL(0, 1000, 10, ATTENTION) CALL(1, 2000, 10, ATTENTION) CALL(2, 3000, 10, ATTENTION) "4:1",
        "00001-00004.timeline.meta",
        "0,xpu_timer_flash_fwd_kernel_bssh_2_100_200_64_\n"
        "1,xpu_timer_flash_bwd_dot_do_o_kernel_bssh_2_100_200_64_\n"
        "2,xpu_timer_flash_bwd_dq_dk_dv_loop_seqk_parallel_kernel_bssh_2_100_200_64_\n");
    double product = 2 * 100 * 200 * 64;
    ck_assert_double_eq(get_number(&stored, "ops", "xpu_timer::attention_forward", "flops"), 4 * product);
    ck_assert_double_eq(get_number(&stored, "ops", "xpu_timer::attention_backward", "flops"), 8 * product);
    ck_assert_double_eq(get_number(&stored, "categories", "SDPA_bwd", "gpu_us"), 20);
    ck_assert(!has_diagnostic_text(&stored, "Add this rank"));
}
// clang-format on

static const struct {
    const char *kernel;
    const char *record;
    const char *op;
    int64_t in_elements, out_elements, seq;
} messages[] = {
    {"AllReduce_RING_LL_Sum_f32", COLLECTIVE(6000, ""), "all_reduce", 1000, 1000, 7},
    {"AllGather_RING_LL", COLLECTIVE(12000, ""), "all_gather", 1000, 4000, 7},
    {"ReduceScatter_RING_LL_Sum_f32", COLLECTIVE(12000, ""), "reduce_scatter", 4000, 1000, 7},
    {"Reduce_RING_LL_Sum_f32", COLLECTIVE(4000, ""), "reduce", 1000, 1000, 7},
    {"Broadcast_RING_LL", COLLECTIVE(4000, ""), "broadcast", 1000, 1000, 7},
    {"SendRecv", COLLECTIVE(4000, "10:2"), "recv", 1000, 1000, -1},
};

START_TEST(a_sharded_collective_records_one_shard)
{
    SCOPED_FREE char *text = xasprintf(CALL(5, 1000, 10, "%s") "4:1", messages[_i].record);
    SCOPED_FREE char *meta = xasprintf("5,xpu_timer_%s_size_4000\n", messages[_i].kernel);
    SCOPED(stored_trace_close) struct stored_trace stored =
        store_named(text, "00001-00004.timeline.meta", meta);
    SCOPED_FREE char *sql =
        xasprintf("SELECT in_elements FROM named_collectives WHERE op = '%s' AND library = "
                  "'nccl' AND group_name = 'fffffffffffffffe' AND element_bytes = 4",
                  messages[_i].op);
    ck_assert_int_eq(select_int(&stored, sql), messages[_i].in_elements);
    ck_assert_int_eq(select_int(&stored, "SELECT out_elements FROM messages"),
                     messages[_i].out_elements);
    ck_assert_int_eq(select_int(&stored, "SELECT seq FROM collectives"), messages[_i].seq);
}

#define GATHER_NAME "xpu_timer_AllGather_RING_LL_size_4000"

static const struct {
    const char *file_name;
    const char *text;
} foreign_names[] = {
    {"00000-00004.timeline.meta", "0,xpu_timer_" MATMUL_NAME "\n1," GATHER_NAME "\n"},
    {"names.txt", "0,xpu_timer_" MATMUL_NAME "\n1," GATHER_NAME "\n"},
    {"00001-00004.timeline.meta", "0,cudaMalloc\n1," GATHER_NAME "\n"},
};

START_TEST(names_of_another_rank_or_job_are_not_used)
{
    SCOPED(stored_trace_close) struct stored_trace stored =
        store_named(CALL(1, 1000, 10, COLLECTIVE(12000, "")) CALL(0, 2000, 10, MATMUL) "4:1",
                    foreign_names[_i].file_name, foreign_names[_i].text);
    ck_assert_int_eq(select_int(&stored, "SELECT op = 'unknown' FROM messages"), 1);
    ck_assert(has_diagnostic_text(&stored, "Add this rank"));
}

START_TEST(truncated_name_is_skipped)
{
    SCOPED(stored_trace_close) struct stored_trace stored =
        store_named(CALL(1, 1000, 10, COLLECTIVE(12000, "")) CALL(0, 2000, 10, MATMUL) "4:1",
                    "00001-00004.timeline.meta", "1," GATHER_NAME "\n0,xpu_timer_bmm_b");
    ck_assert_int_eq(select_int(&stored, "SELECT op = 'all_gather' FROM messages"), 1);
    ck_assert(has_diagnostic_text(&stored, "does not name every call"));
}

// clang-format off
START_TEST(overlapping_kernels_keep_their_times_and_allocations_add_no_gpu_time)
{
    SCOPED(stored_trace_close) struct stored_trace stored = store_proto("00002-00004.timeline",
        CALL(0, 1000, 9000, MATMUL) CALL(0, 2000, 100, MATMUL)
        CALL(1, 3000, 20, "10 { 1:64 2:'H2D' }") CALL(2, 4000, 7, "10 { 1:1 }")
        CALL(3, 5000, 3, "11:1 10 { 1:64 }") "3:77", nullptr, 0);
    ck_assert_double_eq(get_number(&stored, "stats", MATMUL_NAME, "sum_us"), 9100);
    ck_assert_int_eq(select_int(&stored, "SELECT gpu_ns FROM info"), 9120 * 1000);
    ck_assert_int_eq(select_int(&stored, "SELECT count(*) FROM notices WHERE is_warning"), 0);
    ck_assert_int_eq(select_int(&stored, "SELECT rank FROM info"), 2);
}

/* A slice of the converter's, which gives no rate unless `rest` does. */
#define SLICE(track, start, end, category, name, rest) \
    "1 { 8:" #start "000 10:1 11 { 9:1 11:" #track " 22:'" category "' 23:'" name "' " rest " } }" \
    "1 { 8:" #end "000 10:1 11 { 9:2 11:" #track " } }"
#define TRACK(uuid, group, name) "1 { 60 { 1:" #uuid " 5:" #group " 4 { 5:'" name "' } } }"
#define PRODUCT(rate) \
    "4 { 10:'b' 3:1 } 4 { 10:'m' 3:1000 } 4 { 10:'n' 3:1000 } 4 { 10:'k' 3:1000 } " \
    "4 { 10:'TFLOPS' 5:" #rate " }"

START_TEST(the_converter_s_changes_are_undone)
{
    SCOPED(stored_trace_close) struct stored_trace stored = store_proto("trace_dp1_tp1.bin",
        TRACK(40001, 0, "rank 3 compute") TRACK(40000, 0, "rank 3 host")
        SLICE(40001, 1000, 1090, "matmul", "short", PRODUCT(22.22))
        SLICE(40001, 2000, 2095, "matmul", "kept", PRODUCT(21.05))
        SLICE(40001, 3000, 3095, "matmul", "shortened", PRODUCT(19.05))
        SLICE(40001, 4000, 4190, "matmul", "long", PRODUCT(10.0))
        SLICE(40001, 5000, 5095, "matmul", "doubtful", "4 { 10:'h' 3:1 }")
        SLICE(40000, 900, 910, "host", "launch_kernel", "")
        SLICE(40000, 6000, 6500, "host", "GC", "")
        TRACK(100040001, 100000000, "rank 3 compute")
        SLICE(100040001, 1000, 1090, "matmul", "short", PRODUCT(22.22)), nullptr, 0);
    // clang-format on
    ck_assert_double_eq(get_number(&stored, "stats", "short", "sum_us"), 90);
    ck_assert_double_eq(get_number(&stored, "stats", "kept", "sum_us"), 95);
    ck_assert_double_eq(get_number(&stored, "stats", "shortened", "sum_us"), 105);
    ck_assert_double_eq(get_number(&stored, "stats", "long", "sum_us"), 200);
    ck_assert_double_eq(get_number(&stored, "stats", "GC", "sum_us"), 500);
    ck_assert_double_eq(get_number(&stored, "stats", "launch", "sum_us"), 0);
    ck_assert_int_eq(
        select_int(&stored, "SELECT count(*) FROM strings WHERE text = 'launch_kernel'"), 0);
    ck_assert_int_eq(select_int(&stored, "SELECT rank FROM info"), 3);
    ck_assert(has_diagnostic_text(&stored, "undone for 2 calls") &&
              has_diagnostic_text(&stored, "off 1 call of 91 to 100"));
}

START_TEST(truncated_timeline_retains_complete_calls)
{
    SCOPED(buffer_free) struct buffer file = {};
    proto_append(&file, CALL(0, 1000, 5, MATMUL) CALL(0, 2000, 7, MATMUL) CALL(0, 3000, 9, MATMUL));
    SCOPED(stored_trace_close) struct stored_trace stored =
        store_bytes("dump", file.bytes, file.length - 3, nullptr, 0);
    ck_assert_double_eq(get_number(&stored, "stats", MATMUL_NAME, "sum_us"), 12);
    ck_assert(has_diagnostic_text(&stored, "truncated"));
    /* The rank was in the part that is lost. */
    ck_assert_int_eq(select_int(&stored, "SELECT rank FROM info"), -1);
}

START_TEST(truncated_stacks_without_a_rank_are_not_assigned_to_rank_0)
{
    SCOPED(buffer_free) struct buffer file =
        read_whole_file(TEST_DATA_DIR "/xpu-timer/00001-00002.tracing_kernel_callstack");
    struct trace *trace = trace_new();
    struct error err;
    ck_assert_int_eq(import_bytes(file.bytes, file.length - 1, trace, &err), 0);
    ck_assert_int_eq(trace->info.rank, -1);
    ck_assert_ptr_null(trace->info.join_key);
    trace_free(trace);
}

START_TEST(shapes_are_listed_by_rank)
{
    SCOPED(stored_trace_close) struct stored_trace stored = store_proto(
        "matmul_dp2.bin",
        "1 { 1:5 2 { } } 1 { 1:6 2 { 1 { 1 { 1:[2 30 40 50] 2:'fp16' } 2:9.0 2:1.0 2:2.0 } } }",
        nullptr, 0);
    SCOPED_JSON json_t *table = query_trace(&stored, "matmul", "");
    const json_t *row = json_array_get(json_object_get(table, "rows"), 0);
    ck_assert_double_eq(get_member_number(table, "total"), 1);
    ck_assert_double_eq(get_member_number(row, "rank"), 6);
    ck_assert_double_eq(get_member_number(row, "calls"), 3);
    ck_assert_double_eq(get_member_number(row, "flops"), 2 * 2 * 30 * 40 * 50);
    ck_assert_double_eq(get_member_number(row, "median_tflops_per_s"), 2);
    ck_assert(has_diagnostic_text(&stored, "not a timeline"));
}

void add_tests(TCase *tests)
{
    tcase_add_test(tests, timeline_imports_without_its_names);
    tcase_add_test(tests, each_record_is_a_call);
    tcase_add_test(tests, attention_counts_once_per_pass);
    tcase_add_loop_test(tests, a_sharded_collective_records_one_shard, 0, COUNT_OF(messages));
    tcase_add_loop_test(tests, names_of_another_rank_or_job_are_not_used, 0,
                        COUNT_OF(foreign_names));
    tcase_add_test(tests, truncated_name_is_skipped);
    tcase_add_test(tests, overlapping_kernels_keep_their_times_and_allocations_add_no_gpu_time);
    tcase_add_test(tests, the_converter_s_changes_are_undone);
    tcase_add_test(tests, truncated_timeline_retains_complete_calls);
    tcase_add_test(tests, truncated_stacks_without_a_rank_are_not_assigned_to_rank_0);
    tcase_add_test(tests, shapes_are_listed_by_rank);
}
