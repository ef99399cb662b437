/* What the events of sound files become. */
#include "core/base/json.h"
#include "tests/unit/fixture.h"
#include "tests/unit/import_support.h"
#include "tests/unit/suite.h"

static struct trace *import_builder_events(struct trace_builder *builder)
{
    SCOPED_FREE char *text = builder_finish(builder);
    struct trace *trace = trace_new();
    struct error err;
    int status = import_bytes(text, strlen(text), trace, &err);
    ck_assert_msg(status == 0, "%s", err.message);
    ck_assert_pstr_eq(find_invariant_violation(trace), nullptr);
    return trace;
}

static const struct track *get_track(const struct trace *trace, const char *name)
{
    return &trace->tracks.items[trace->nodes.track[find_node_by_name(trace, name)]];
}

static const char *get_args(const struct trace *trace, uint32_t node)
{
    return string_pool_text(&trace->args, trace->nodes.args[node]);
}

static const struct {
    const char *category;
    const char *name;
    enum node_kind kind;
    const char *stored_category;
    const char *stored_name;
} spans[] = {
    {"Operator", "aten::mm", NODE_OPERATOR, "cpu_op", "aten::mm"},
    {"Operator", "ProfilerStep#3", NODE_ANNOTATION, "user_annotation", "ProfilerStep#3"},
    {"python_function", "nn.Module: Linear_3", NODE_MODULE, "python_function", "Linear_3"},
    {"python_function", "a.py(1): f", NODE_PYTHON, "python_function", "a.py(1): f"},
    {"Runtime", "cudaFree", NODE_RUNTIME, "cuda_runtime", "cudaFree"},
    {"cuda_driver", "cuLaunchKernel", NODE_DRIVER, "cuda_driver", "cuLaunchKernel"},
    {"xpu_runtime", "urEnqueue", NODE_RUNTIME, "xpu_runtime", "urEnqueue"},
    {"Kernel", "gemm", NODE_KERNEL, "kernel", "gemm"},
    {"Memcpy", "copy", NODE_MEMCPY, "gpu_memcpy", "copy"},
    {"Memset", "fill", NODE_MEMSET, "gpu_memset", "fill"},
    {"User", "ProfilerStep#3", NODE_GPU_ANNOTATION, "gpu_user_annotation", "ProfilerStep#3"},
    {"overhead", "Buffer Request", NODE_OTHER, "overhead", "Buffer Request"},
};

START_TEST(categories_give_kinds_and_current_spellings)
{
    struct trace_builder builder = {.head = "'schemaVersion': 1,"};
    builder_add_host_span(&builder, spans[_i].category, spans[_i].name, 1, 10, 5, "");
    struct trace *trace = import_builder_events(&builder);
    ck_assert_str_eq(trace->info.format, "pytorch");
    ck_assert_int_eq(trace->nodes.kind[0], spans[_i].kind);
    ck_assert_str_eq(trace_string(trace, trace->nodes.category[0]), spans[_i].stored_category);
    ck_assert_str_eq(node_name(trace, 0), spans[_i].stored_name);
    trace_free(trace);
}
END_TEST

START_TEST(ids_leave_the_arguments_so_that_calls_share_them)
{
    struct trace_builder builder = {};
    builder_add_host_span(
        &builder, "cpu_op", "mm", 1, 10, 5,
        "'External id': 4, 'Sequence number': 7, 'Fwd thread id': 2, 'Ev Idx': 1");
    builder_add_host_span(
        &builder, "cpu_op", "mm", 1, 20, 6,
        "'External id': 5, 'Sequence number': 8, 'Fwd thread id': 2, 'Ev Idx': 2");
    builder_add_host_span(&builder, "cuda_runtime", "zero", 1, 30, 1,
                          "'correlation': 0, 'external id': '9'");
    builder_add_host_span(
        &builder, "python_function", "f", 1, 40, 1,
        "'Python parent id': null, 'Python id': 1, 'id': 3, 'in': {'ts': 1, 'correlation': 2}");
    struct trace *trace = import_builder_events(&builder);
    const struct nodes *nodes = &trace->nodes;
    ck_assert_uint_eq(nodes->args[0], nodes->args[1]);
    ck_assert_str_eq(get_args(trace, 1), "{\"Fwd thread id\":2}");
    ck_assert(nodes->start_ns[1] == 20000 && nodes->duration_ns[1] == 6000);
    ck_assert(nodes->link[1] == 8 && nodes->external_id[1] == 5 && nodes->forward_thread[1] == 2);
    ck_assert(nodes->link[2] == 0 && nodes->external_id[2] == 9 && nodes->args[2] == NO_ARGS);
    ck_assert(nodes->link[3] == NO_LINK && nodes->external_id[3] == NO_LINK);
    ck_assert_str_eq(get_args(trace, 3), "{\"id\":3,\"in\":{\"ts\":1,\"correlation\":2}}");
    trace_free(trace);
}
END_TEST

START_TEST(numbers_that_only_resemble_times_stay_in_repeated_events)
{
    struct trace_builder builder = {};
    for (int i = 1; i <= 3; i++)
        builder_add_event(
            &builder, "{'args': {'dur': %d}, 'dur': 9, 'ts': '%d.5', 'cat': 'cpu_op', 'ph': 'X'}",
            i, i);
    struct trace *trace = import_builder_events(&builder);
    ck_assert_str_eq(get_args(trace, 2), "{\"dur\":3}");
    ck_assert(trace->nodes.start_ns[2] == 3500 && trace->nodes.duration_ns[2] == 9000);
    trace_free(trace);
}
END_TEST

START_TEST(sizes_are_integers_however_they_were_saved)
{
    struct trace_builder builder = {.head = "'distributedInfo': {'rank': 2.0},"};
    builder_add_host_span(&builder, "cpu_op", "mm", 1, 10, 5,
                          "'Input Dims': [['64', 8.0], ['s0']], 'Concrete Inputs': ['1']");
    struct trace *trace = import_builder_events(&builder);
    ck_assert_str_eq(get_args(trace, 0),
                     "{\"Input Dims\":[[64,8],[\"s0\"]],\"Concrete Inputs\":[\"1\"]}");
    ck_assert_int_eq(trace->info.rank, 2);
    trace_free(trace);
}
END_TEST

START_TEST(a_host_process_may_share_its_number_with_a_device)
{
    struct trace_builder builder = {};
    builder_add_event(&builder,
                      "{'ph':'M','name':'process_labels','pid':1,'args':{'labels':'CPU'}}");
    builder_add_span(&builder, "cpu_op", "op", 1, 7, 10, 5, "");
    builder_add_span(&builder, "python_function", "frame", 0, 7, 9, 7, "");
    builder_add_span(&builder, "kernel", "new", 1, 7, 20, 5, "");
    builder_add_span(&builder, "cuda_sync", "wait", 1, 1000007, 20, 5, "");
    builder_add_event(
        &builder,
        "{'ph':'X','cat':'Kernel','name':'old','pid':'1','tid':'stream 7','ts':30,'dur':1}");
    builder_add_event(&builder,
                      "{'ph':'M','name':'process_labels','pid':1,'args':{'labels':'GPU 1'}}");
    builder_add_event(&builder,
                      "{'ph':'M','name':'process_name','pid':'1','args':{'name':'python'}}");
    builder_add_event(
        &builder, "{'ph':'M','name':'thread_name','pid':1,'tid':7,'args':{'name':'stream 7 '}}");
    builder_add_event(
        &builder,
        "{'ph':'M','name':'thread_name','pid':1,'tid':7,'args':{'name':'thread 7 (main)'}}");
    builder_add_event(&builder,
                      "{'ph':'M','name':'thread_name','pid':1,'tid':8,'args':{'name':'idle'}}");
    struct trace *trace = import_builder_events(&builder);

    const struct track *host = get_track(trace, "op");
    const struct track *gpu = get_track(trace, "new");
    ck_assert_uint_eq(trace->tracks.count, 2);
    ck_assert(get_track(trace, "frame") == host);
    ck_assert(get_track(trace, "old") == gpu && get_track(trace, "wait") == gpu);
    ck_assert(gpu->is_gpu && gpu->process == 1 && gpu->thread == 7);
    ck_assert_str_eq(trace_string(trace, host->name), "thread 7 (main)");
    ck_assert_str_eq(trace_string(trace, host->process_label), "CPU");
    ck_assert_str_eq(trace_string(trace, gpu->name), "stream 7");
    ck_assert_str_eq(trace_string(trace, gpu->process_label), "GPU 1");
    ck_assert_str_eq(trace_string(trace, gpu->process_name), "python");
    trace_free(trace);
}
END_TEST

START_TEST(only_spans_and_autograd_flows_are_imported)
{
    struct trace_builder builder = {};
    builder_add_event(&builder,
                      "{'ph':'f','cat':'forward_backward','id':4,'pid':100,'tid':2,'ts':20}");
    builder_add_event(&builder, "{'ph':'s','cat':'fwdbwd','id':4,'pid':100,'tid':1,'ts':10}");
    builder_add_event(&builder, "{'ph':'s','cat':'fwdbwd','id':5,'pid':100,'tid':3,'ts':10}");
    builder_add_event(&builder, "{'ph':'s','cat':'ac2g','id':4,'pid':100,'tid':1,'ts':11}");
    builder_add_event(&builder, "{'ph':'i','name':'[memory]','pid':100,'tid':1,'ts':12}");
    builder_add_event(&builder, "{'ph':'C','name':'power','pid':100,'ts':12,'args':{'W':300}}");
    builder_add_event(&builder, "{'ph':'X','cat':'Trace','pid':'Spans','ts':1,'dur':99}");
    builder_add_event(&builder, "{'ph':'B','cat':'Trace','pid':'Spans','ts':1}");
    builder_add_event(&builder, "{'ph':'E','pid':'Spans','ts':100}");
    builder_add_host_span(&builder, "cpu_op", "forward", 1, 10, 5, "");
    builder_add_host_span(&builder, "cpu_op", "backward", 2, 20, 5, "");
    builder_add_event(&builder, "{}");
    struct trace *trace = import_builder_events(&builder);
    ck_assert_uint_eq(trace->nodes.count, 2);
    ck_assert_uint_eq(trace->diagnostics.count, 0);
    ck_assert_uint_eq(trace->autograd_flows.count, 2);
    const struct autograd_flow *flows = trace->autograd_flows.items;
    ck_assert(flows[0].is_backward && flows[0].time_ns == 20000 && flows[0].id == 4);
    ck_assert(!flows[1].is_backward && flows[1].track == trace->nodes.track[0]);
    ck_assert_uint_eq(flows[0].track, trace->nodes.track[1]);
    trace_free(trace);
}
END_TEST

START_TEST(top_level_members_become_metadata)
{
    struct trace_builder builder = {
        .head = "'baseTimeNanoseconds': 1767189312000000001, 'host_name': 'node1',"
                "'distributedInfo': {'rank': '3', 'world_size': 8},",
    };
    builder_add_host_span(&builder, "cpu_op", "op", 1, 10, 5, "");
    struct trace *trace = import_builder_events(&builder);
    ck_assert_int_eq(trace->info.base_time_ns, INT64_C(1767189312000000001));
    ck_assert(trace->info.rank == 3 && trace->info.world_size == 8);
    ck_assert_str_eq(json_get_text(trace->info.metadata, "host_name"), "node1");
    ck_assert_ptr_null(json_object_get(trace->info.metadata, "traceEvents"));
    trace_free(trace);
}
END_TEST

START_TEST(kernel_category_of_other_profilers_is_not_a_gpu_event)
{
    struct trace_builder builder = {};
    builder_add_event(&builder,
                      "{'ph':'X','cat':'Kernel','name':'a','pid':'app','tid':'io','ts':1,'dur':2}");
    builder_add_event(&builder, "{'ph':'b','name':'request','id':'0x1','ts':1}");
    struct trace *trace = import_builder_events(&builder);
    const struct track *track = get_track(trace, "a");
    ck_assert_str_eq(trace->info.format, "chrome");
    ck_assert_int_eq(trace->nodes.kind[0], NODE_OTHER);
    ck_assert_str_eq(trace_string(trace, trace->nodes.category[0]), "Kernel");
    ck_assert(track->process == -1 && track->thread == -1);
    ck_assert_str_eq(trace_string(trace, track->name), "io");
    ck_assert_str_eq(trace_string(trace, track->process_name), "app");
    ck_assert(has_diagnostic(trace, false, "1 asynchronous span"));
    trace_free(trace);
}
END_TEST

START_TEST(the_profiler_before_kineto_gives_operators)
{
    struct trace_builder builder = {};
    builder_add_event(&builder,
                      "{'name':'mm','ph':'X','ts':1,'dur':2,'tid':1,'pid':'CPU functions'}");
    builder_add_event(&builder,
                      "{'name':'mm','ph':'X','ts':2,'dur':2,'tid':0,'pid':'CUDA functions'}");
    struct trace *trace = import_builder_events(&builder);
    ck_assert_str_eq(trace->info.format, "pytorch");
    ck_assert(trace->nodes.kind[0] == NODE_OPERATOR && trace->nodes.kind[1] == NODE_GPU_ANNOTATION);
    trace_free(trace);
}
END_TEST

static void add_span_boundary(struct trace_builder *builder, char phase, const char *name,
                              int thread, int time_us)
{
    builder_add_event(builder, "{'ph':'%c','name':'%s','pid':1,'tid':%d,'ts':%d,'args':{'%c':1}}",
                      phase, name, thread, time_us, phase);
}

static int64_t duration_us(const struct trace *trace, const char *name)
{
    return trace->nodes.duration_ns[find_node_by_name(trace, name)] / 1000;
}

START_TEST(begin_and_end_events_pair_up_in_any_order)
{
    struct trace_builder builder = {};
    add_span_boundary(&builder, 'E', "", 1, 30);
    add_span_boundary(&builder, 'B', "inner", 1, 12);
    add_span_boundary(&builder, 'B', "outer", 1, 10);
    add_span_boundary(&builder, 'E', "", 1, 15);

    add_span_boundary(&builder, 'B', "child", 2, 10);
    add_span_boundary(&builder, 'E', "", 2, 14);
    add_span_boundary(&builder, 'B', "parent", 2, 10);
    add_span_boundary(&builder, 'E', "", 2, 19);

    add_span_boundary(&builder, 'B', "early", 3, 10);
    add_span_boundary(&builder, 'B', "straddling", 3, 12);
    add_span_boundary(&builder, 'E', "early", 3, 15);
    add_span_boundary(&builder, 'E', "straddling", 3, 20);
    struct trace *trace = import_builder_events(&builder);
    ck_assert(duration_us(trace, "inner") == 3 && duration_us(trace, "outer") == 20);
    ck_assert(duration_us(trace, "child") == 4 && duration_us(trace, "parent") == 9);
    ck_assert(duration_us(trace, "early") == 5 && duration_us(trace, "straddling") == 8);
    ck_assert_str_eq(get_args(trace, 0), "{\"B\":1,\"E\":1}");
    ck_assert_uint_eq(trace->diagnostics.count, 0);
    trace_free(trace);
}
END_TEST

START_TEST(unmatched_and_untimed_events_are_reported)
{
    struct trace_builder builder = {};
    add_span_boundary(&builder, 'B', "open", 1, 10);
    add_span_boundary(&builder, 'E', "", 2, 50);
    builder_add_event(&builder,
                      "{'ph':'B','cat':'kernel','name':'endless','pid':0,'tid':7,'ts':20}");
    builder_add_event(&builder, "{'ph':'X','name':'no start','dur':1}");
    builder_add_event(&builder, "{'ph':'X','name':'far','ts':18446744073709551.615,'dur':1}");
    builder_add_event(&builder, "{'ph':'X','name':'long','ts':1,'dur':1e14}");
    builder_add_event(&builder, "{'ph':'X','name':'no duration','ts':11}");
    builder_add_event(&builder, "{'name':'no phase','ts':11,'dur':1}");
    struct trace *trace = import_builder_events(&builder);
    ck_assert_uint_eq(trace->nodes.count, 2);
    ck_assert(duration_us(trace, "open") == 40 && duration_us(trace, "no duration") == 0);
    ck_assert(has_diagnostic(trace, true, "Extended 1 span "));
    ck_assert(has_diagnostic(trace, true, "Dropped 1 span without a usable end"));
    ck_assert(has_diagnostic(trace, true, "Ignored 1 end event "));
    ck_assert(has_diagnostic(trace, true, "Dropped 3 events whose time"));
    ck_assert(has_diagnostic(trace, true, "no usable duration in 1 event"));
    ck_assert(has_diagnostic(trace, true, "1 event without a type"));
    trace_free(trace);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, categories_give_kinds_and_current_spellings, 0, COUNT_OF(spans));
    tcase_add_test(tests, ids_leave_the_arguments_so_that_calls_share_them);
    tcase_add_test(tests, numbers_that_only_resemble_times_stay_in_repeated_events);
    tcase_add_test(tests, sizes_are_integers_however_they_were_saved);
    tcase_add_test(tests, a_host_process_may_share_its_number_with_a_device);
    tcase_add_test(tests, only_spans_and_autograd_flows_are_imported);
    tcase_add_test(tests, top_level_members_become_metadata);
    tcase_add_test(tests, kernel_category_of_other_profilers_is_not_a_gpu_event);
    tcase_add_test(tests, the_profiler_before_kineto_gives_operators);
    tcase_add_test(tests, begin_and_end_events_pair_up_in_any_order);
    tcase_add_test(tests, unmatched_and_untimed_events_are_reported);
}
