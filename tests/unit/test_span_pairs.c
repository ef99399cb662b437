/* Writes overlapping spans as time-ordered begin and end events, and expects the same spans back.
 */
#include "core/base/text.h"
#include "tests/unit/fixture.h"
#include "tests/unit/proto_text.h"
#include "tests/unit/suite.h"

#include "core/import/import.h"

struct expected_span {
    const char *category;
    const char *name;
    int start_us; /* unique among the starts and ends of a sample, and below MAX_TIME_US */
    int end_us;
};

static constexpr int MAX_TIME_US = 100;

#define FRAME(name, start_us, end_us) {"python_function", name, start_us, end_us}

/* The frames around record_function in PyTorch 2. The inner range runs in a __torch_function__
 * mode, which repeats the native call. */
static const struct expected_span record_function_spans[] = {
    FRAME("train.py(1): main", 1, 99),
    FRAME("torch/autograd/profiler.py(1): __enter__", 2, 7),
    FRAME("<built-in method _record_function_enter_new of PyCapsule object at 0x1>", 3, 6),
    {"user_annotation", "outer", 4, 83},
    FRAME("<built-in method _record_function_enter_new of PyCapsule object at 0x2>", 10, 13),
    {"user_annotation", "inner", 11, 54},
    FRAME("<built-in method __enter__ of torch._C._profiler.RecordFunctionFast object>", 20, 22),
    {"cpu_op", "fast", 21, 41},
    FRAME("<built-in method allreduce of PyCapsule object at 0x3>", 30, 35),
    {"user_annotation", "nccl:all_reduce", 31, 33},
    FRAME("<built-in method __exit__ of torch._C._profiler.RecordFunctionFast object>", 40, 43),
    {"cpu_op", "without an __enter__ frame", 44, 47},
    FRAME("<built-in method __exit__ of torch._C._profiler.RecordFunctionFast object 2>", 46, 49),
    FRAME("torch/autograd/profiler.py(2): __exit__", 50, 63),
    FRAME("<built-in method  of PyCapsule object at 0x4>", 51, 60),
    FRAME("torch/utils/_device.py(1): __torch_function__", 52, 58),
    FRAME("<built-in method  of PyCapsule object at 0x5>", 53, 56),
    FRAME("torch/autograd/profiler.py(3): __exit__", 80, 88),
    FRAME("<built-in method  of PyCapsule object at 0x6>", 81, 85),
    {},
};

static const struct expected_span straddling_spans[] = {
    FRAME("a.py(1): start", 1, 10),
    {"user_annotation", "step", 5, 40},
    FRAME("a.py(2): stop", 30, 50),
    {},
};

static const struct expected_span kernel_spans[] = {
    {"kernel", "first", 1, 20},
    {"kernel", "second", 15, 50},
    {},
};

static const struct expected_span gpu_annotation_spans[] = {
    {"gpu_user_annotation", "first", 1, 20},
    {"gpu_user_annotation", "second", 15, 50},
    {},
};

enum end_field {
    END_ANONYMOUS,
    END_NAME,
    END_CATEGORY,
    END_ID,
};

static const struct test_case {
    const struct expected_span *spans;
    enum end_field end_field;
    bool is_perfetto;
    bool is_ambiguous;
    bool has_wrong_durations;
} cases[] = {
    {record_function_spans, .end_field = END_ANONYMOUS},
    {record_function_spans, .end_field = END_ANONYMOUS, .is_perfetto = true},
    {record_function_spans, .end_field = END_CATEGORY},
    {straddling_spans, .end_field = END_NAME},
    {straddling_spans, .end_field = END_CATEGORY},
    {straddling_spans, .end_field = END_ID},
    {straddling_spans, .end_field = END_NAME, .is_perfetto = true},
    {straddling_spans, .end_field = END_CATEGORY, .is_perfetto = true},
    {straddling_spans, .end_field = END_ANONYMOUS, .is_ambiguous = true,
     .has_wrong_durations = true},
    {straddling_spans, .end_field = END_ANONYMOUS, .is_perfetto = true, .is_ambiguous = true,
     .has_wrong_durations = true},
    {gpu_annotation_spans, .end_field = END_NAME},
    {gpu_annotation_spans, .end_field = END_ANONYMOUS, .is_ambiguous = true,
     .has_wrong_durations = true},
    {kernel_spans, .end_field = END_ID},
    {kernel_spans, .end_field = END_ANONYMOUS, .is_ambiguous = true},
};

static void append_event(struct buffer *file, const struct test_case *test,
                         const struct expected_span *span, bool is_end)
{
    const char *name = !is_end || test->end_field == END_NAME ? span->name : "";
    const char *category = !is_end || test->end_field == END_CATEGORY ? span->category : "";
    int time_us = is_end ? span->end_us : span->start_us;
    if (test->is_perfetto) {
        proto_append(file, "1 { 10:2 8:%d 11 { 9:%d 11:1 22:'%s' 23:'%s' } }", time_us * 1000,
                     is_end ? 2 : 1, category, name);
        return;
    }
    buffer_printf(file, "%c{\"ph\":\"%c\",\"name\":\"%s\",\"cat\":\"%s\",\"ts\":%d",
                  file->length == 0 ? '[' : ',', is_end ? 'E' : 'B', name, category, time_us);
    if (test->end_field == END_ID)
        buffer_printf(file, ",\"args\":{\"correlation\":%d}", span->start_us);
    buffer_append_char(file, '}');
}

static struct trace *import_buffer(struct buffer *file)
{
    struct trace *trace = trace_new();
    struct error err;
    ck_assert_msg(import_bytes(file->bytes, file->length, trace, &err) == 0, "%s", err.message);
    buffer_free(file);
    return trace;
}

START_TEST(time_ordered_events_pair_correctly_or_warn)
{
    const struct test_case *test = &cases[_i];
    struct buffer file = {};
    for (int time_us = 0; time_us < MAX_TIME_US; time_us++) {
        for (const struct expected_span *span = test->spans; span->name != nullptr; span++) {
            if (span->start_us == time_us || span->end_us == time_us)
                append_event(&file, test, span, span->end_us == time_us);
        }
    }
    struct trace *trace = import_buffer(&file);
    ck_assert_int_eq(has_diagnostic(trace, true, "ambiguous"), test->is_ambiguous);
    for (const struct expected_span *span = test->spans;
         span->name != nullptr && !test->has_wrong_durations; span++)
        ck_assert_int_eq(trace->nodes.duration_ns[find_node_by_name(trace, span->name)],
                         1000 * (span->end_us - span->start_us));
    trace_free(trace);
}
END_TEST

START_TEST(an_end_with_an_unknown_name_warns)
{
    struct buffer file = {};
    buffer_append_text(&file, "[{\"ph\":\"B\",\"name\":\"a\",\"ts\":1},"
                              "{\"ph\":\"B\",\"name\":\"b\",\"ts\":2},"
                              "{\"ph\":\"E\",\"name\":\"c\",\"ts\":3},"
                              "{\"ph\":\"E\",\"name\":\"a\",\"ts\":9}]");
    struct trace *trace = import_buffer(&file);
    ck_assert(has_diagnostic(trace, true, "1 ambiguous"));
    ck_assert_int_eq(trace->nodes.duration_ns[find_node_by_name(trace, "a")], 8000);
    trace_free(trace);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, time_ordered_events_pair_correctly_or_warn, 0, COUNT_OF(cases));
    tcase_add_test(tests, an_end_with_an_unknown_name_warns);
}
