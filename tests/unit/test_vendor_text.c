/* The text formats of other profilers: any split, any corruption. tests/http checks their values.
 */
#include "core/base/text.h"
#include "core/import/execution_trace/execution_trace.h"
#include "tests/unit/fixture.h"
#include "tests/unit/import_support.h"
#include "tests/unit/suite.h"

static const char *const samples[] = {
    TEST_DATA_DIR "/rocprof/invented_results.json",
    TEST_DATA_DIR "/execution_trace/invented_et.json",
    TEST_DATA_DIR "/vacc/train-rank-0_4242.log",
};

static void check_any_split(const struct buffer *file)
{
    SCOPED_FREE char *complete = describe_import(file, &slow_options, SIZE_MAX, SIZE_MAX);
    SCOPED_FREE char *split = describe_import(file, nullptr, 1, 1);
    ck_assert_msg(text_equals(complete, split), "%.900s\nbut in bytes:\n%.900s", complete, split);
}

START_TEST(chunking_does_not_affect_truncated_or_corrupt_files)
{
    SCOPED(buffer_free) struct buffer file = read_whole_file(samples[_i]);
    check_any_split(&file);
    uint64_t seed = 1;
    for (int round = 0; round < 20; round++) {
        file.bytes[random_below(&seed, (uint32_t)file.length)] = "\"{}[],:\\\n"[round % 9];
        file.length -= random_below(&seed, 50);
        check_any_split(&file);
    }
}
END_TEST

/* The text may use ' for ". */
static struct trace *import_text(const char *text)
{
    SCOPED_FREE char *quoted = xstrdup(text);
    for (char *quote = quoted; (quote = strchr(quote, '\'')) != nullptr;)
        *quote = '"';
    struct trace *trace = trace_new();
    struct error err;
    ck_assert_msg(import_bytes(quoted, strlen(quoted), trace, &err) == 0, "%s", err.message);
    return trace;
}

START_TEST(rocprof_retains_records_around_corruption)
{
    struct trace *trace = import_text(
        "{'note': [1, {'a': ']'}], 'rocprofiler-sdk-tool': [{'kernel_symbols': ["
        "{'kernel_id': 1, 'formatted_kernel_name': 'say 'hi' twice'}],"
        "'buffer_records': {'kernel_dispatch': ["
        "{'start_timestamp': '10', 'end_timestamp': 2.5e1, 'dispatch_info': {'kernel_id': 1}},"
        "{'start_timestamp' 30}, {'start_timestamp': 30},"
        "{'start_timestamp': 40, 'end_timestamp': 50, 'dispatch_info': {'kernel_id': 2}},"
        "{'start_timestamp': 60, 'end_timestamp': 7");
    ck_assert_uint_eq(trace->nodes.count, 2);
    ck_assert_int_eq(trace->nodes.duration_ns[find_node_by_name(trace, "say \"hi\" twice")], 15);
    ck_assert_int_eq(trace->nodes.duration_ns[find_node_by_name(trace, "kernel 2")], 10);
    ck_assert(has_diagnostic(trace, true, "Repaired the JSON of 1 record"));
    ck_assert(has_diagnostic(trace, true, "Skipped 1 malformed record"));
    ck_assert(has_diagnostic(trace, true, "Dropped 1 record"));
    ck_assert(has_diagnostic(trace, true, "truncated"));
    trace_free(trace);
}
END_TEST

static void check_span(const struct trace *trace, const char *name, const char *track,
                       int64_t start_us, int64_t duration_us)
{
    const struct nodes *nodes = &trace->nodes;
    uint32_t node = find_node_by_name(trace, name);
    ck_assert_str_eq(trace_string(trace, trace->tracks.items[nodes->track[node]].name), track);
    ck_assert_int_eq(nodes->start_ns[node], 1000 * start_us);
    ck_assert_int_eq(nodes->duration_ns[node], 1000 * duration_us);
}

START_TEST(vacc_takes_durations_from_arguments)
{
    struct trace *trace = import_text(
        "{'starting': true}\n"
        "a LOG_TRACE:{'name':'paired','ph':'B','tid':11,'ts':100,'args':{'m':1}},\r\n"
        "b LOG_TRACE: {'name':'lone','ph':'E','tid':11,'ts':150,'args':{'values(us)':20}}\n"
        "LOG_TRACE:{'name':'cut','p LOG_TRACE:{'name':'paired','ph':'E','tid':11,'ts':190,"
        "'args':{'dur':'0.07ms'}},\n"
        "LOG_TRACE:{'name':'plain','ph':'B','tid':0,'ts':10},\n"
        "LOG_TRACE:{'name':'never ends','ph':'B','tid':20,'ts':10},\n"
        "LOG_TRACE:{'ph':'E','tid':0,'ts':300},");
    ck_assert_uint_eq(trace->nodes.count, 3);
    check_span(trace, "paired", "vacc-dlc", 100, 70);
    check_span(trace, "lone", "vacc-dlc", 130, 20);
    check_span(trace, "plain", "scheduler", 10, 290);
    ck_assert_str_eq(
        string_pool_text(&trace->args, trace->nodes.args[find_node_by_name(trace, "paired")]),
        "{\"m\":1}");
    ck_assert(has_diagnostic(trace, true,
                             "Skipped 1 truncated or malformed LOG_TRACE line, first at line 4"));
    ck_assert(has_diagnostic(trace, true, "Dropped 1 span that began and never ended"));
    trace_free(trace);
}
END_TEST

START_TEST(a_chrome_trace_may_mention_the_other_formats)
{
    struct trace *trace =
        import_text("{'traceEvents': [{'ph':'X','ts':1,'dur':1,'name':'LOG_TRACE:{\\'ph\\':1}',"
                    "'args':{'rocprofiler-sdk-tool':1,'nodes':[],'rf_id':2}}]}");
    ck_assert_str_eq(trace->info.format, "chrome");
    trace_free(trace);
}
END_TEST

START_TEST(operands_are_written_as_the_profiler_does)
{
    static const char *const inputs[] = {
        "{\"Input Dims\":[[2,3],[3,4]],\"Input type\":[\"float\",\"float\"],"
        "\"Input Strides\":[[3,1],[4,1]],\"Concrete Inputs\":[\"\",\"\"]}",
        "{\"Input Dims\":[[],[],[],[],[[3]],[]],"
        "\"Input type\":[\"ScalarList\",\"Scalar\",\"Scalar\",\"\",\"TensorList\",\"\"],"
        "\"Concrete Inputs\":[\"[4, 32]\",\"0.5\",\"True\",\"\",\"\",\"\"]}",
        "{\"Input Dims\":[[8]],\"Input type\":[\"float\"],\"Concrete Inputs\":[\"\"]}",
    };
    struct trace *trace = trace_new();
    struct error err;
    ck_assert_int_eq(import_file(samples[1], trace, nullptr, &err), 0);
    const struct execution_trace *execution = trace->companion;
    ck_assert_uint_eq(execution->calls.count, COUNT_OF(inputs));
    for (size_t i = 0; i < COUNT_OF(inputs); i++) {
        const struct execution_call *call = &execution->calls.items[i];
        ck_assert_int_eq(call->record_function, 5 + i);
        ck_assert_str_eq(string_pool_text(&execution->texts, call->inputs), inputs[i]);
    }
    trace_free(trace);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, chunking_does_not_affect_truncated_or_corrupt_files, 0,
                        COUNT_OF(samples));
    tcase_add_test(tests, rocprof_retains_records_around_corruption);
    tcase_add_test(tests, vacc_takes_durations_from_arguments);
    tcase_add_test(tests, a_chrome_trace_may_mention_the_other_formats);
    tcase_add_test(tests, operands_are_written_as_the_profiler_does);
}
