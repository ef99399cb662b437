/* Advice on PyTorch's profiler is given for its traces, and for no other format's. */
#include "core/analysis/analyse.h"
#include "core/base/array.h"
#include "core/import/import.h"
#include "tests/unit/fixture.h"
#include "tests/unit/suite.h"

static void add_operator(struct trace_builder *builder)
{
    builder_add_host_span(builder, "cpu_op", "aten::mm", 1, 100, 10, "");
}

static void add_kernel_without_launch(struct trace_builder *builder)
{
    builder_add_kernel(builder, "gemm", 7, 120, 10, 1);
}

static void add_graph_replay(struct trace_builder *builder)
{
    builder_add_host_span(builder, "cuda_runtime", "cudaGraphLaunch", 1, 100, 10,
                          "'correlation': 1");
    add_kernel_without_launch(builder);
}

static void add_missing_launch(struct trace_builder *builder)
{
    add_kernel_without_launch(builder);
    builder_add_launch(builder, 1, 100, 5, 2);
    builder_add_kernel(builder, "gemm", 7, 130, 30, 2);
}

static const struct {
    void (*write_events)(struct trace_builder *builder);
    const char *advice;
} cases[] = {
    {add_operator, "record_shapes=True"},
    {add_operator, "with_stack=True"},
    {add_operator, "ProfilerActivity.CUDA"},
    {add_kernel_without_launch, "ProfilerActivity.CPU"},
    {add_kernel_without_launch, "No launch was recorded"},
    {add_graph_replay, "graph capture traces"},
};

/* The events as if the importer of `format` had read them. */
static struct trace *analyse_as(const char *format,
                                void (*write_events)(struct trace_builder *builder))
{
    struct trace_builder builder = {};
    write_events(&builder);
    char *text = builder_finish(&builder);
    struct error err = {};
    struct trace *trace = trace_new();
    ck_assert_msg(import_bytes(text, strlen(text), trace, &err) == 0, "%s", err.message);
    free(text);
    trace->info.format = format;
    ck_assert_msg(trace_analyse(trace, nullptr, &err) == 0, "%s", err.message);
    return trace;
}

START_TEST(only_pytorch_traces_get_the_advice)
{
    struct trace *pytorch = analyse_as("pytorch", cases[_i].write_events);
    struct trace *other = analyse_as("rocprofv3", cases[_i].write_events);
    ck_assert_msg(has_diagnostic(pytorch, false, cases[_i].advice), "no %s", cases[_i].advice);
    ck_assert_msg(!has_diagnostic(other, false, cases[_i].advice), "%s", cases[_i].advice);
    trace_free(pytorch);
    trace_free(other);
}
END_TEST

START_TEST(missing_launches_are_noted_in_any_format_with_launches)
{
    struct trace *trace = analyse_as("rocprofv3", add_missing_launch);
    ck_assert(has_diagnostic(trace, false, "No launch was recorded for 1 GPU event (25.0%"));
    trace_free(trace);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, only_pytorch_traces_get_the_advice, 0, COUNT_OF(cases));
    tcase_add_test(tests, missing_launches_are_noted_in_any_format_with_launches);
}
