#include "core/analysis/graphs/recorder.h"

#include "core/analysis/tree/names.h"
#include "core/base/algorithms.h"

#include <xxhash.h>

struct graph_recorder graph_recorder_start(struct graph_library *library)
{
    return (struct graph_recorder){
        .library = library, .first_graph = library->graphs.count, .launch_last = -1};
}

/* How many of this trace's graphs began by then. */
static size_t count_graphs_started_by(const struct graph_recorder *recorder, int64_t time_ns)
{
    return PARTITION_POINT(i, recorder->first_graph, recorder->library->graphs.count,
                           recorder->library->graphs.items[i].start_ns <= time_ns);
}

void graph_recorder_add_boundary(struct graph_recorder *recorder, const char *name, int64_t time_ns,
                                 int64_t batch_size)
{
    struct graph_library *library = recorder->library;
    enum name_role role = name_get_api_role(name);
    bool is_open =
        library->graphs.count > recorder->first_graph && ARRAY_LAST(library->graphs).end_ns < 0;
    if (role == ROLE_END_GRAPH_CAPTURE && is_open)
        ARRAY_LAST(library->graphs).end_ns = time_ns;
    if (role == ROLE_BEGIN_GRAPH_CAPTURE && !is_open)
        ARRAY_PUSH(library->graphs,
                   (struct captured_graph){.start_ns = time_ns,
                                           .end_ns = -1,
                                           .batch_size = batch_size > 0 ? batch_size : -1});
}

void graph_recorder_add_label(struct graph_recorder *recorder, const char *name, int64_t start_ns,
                              int64_t end_ns)
{
    static const char prefix[] = "capture_";
    int64_t batch_size =
        text_starts_with(name, prefix) ? strtoll(name + strlen(prefix), nullptr, 10) : 0;
    if (batch_size <= 0)
        return;
    size_t end = count_graphs_started_by(recorder, end_ns);
    for (size_t i = count_graphs_started_by(recorder, start_ns - 1); i < end; i++)
        recorder->library->graphs.items[i].batch_size = batch_size;
}

static void add_launch(struct graph_recorder *recorder, struct captured_graph *graph,
                       uint32_t enclosing, const struct recorded_call *call)
{
    enum name_role role = name_get_api_role(call->name);
    bool is_inside_launch = call->id <= recorder->launch_last;
    if ((role != ROLE_KERNEL_LAUNCH && role != ROLE_MEMORY_CALL) || is_inside_launch)
        return;
    recorder->launch_last = call->last;
    struct string_pool *texts = &recorder->library->texts;
    struct captured_launch launch = {
        .start_ns = call->start_ns,
        .kernel_name =
            *call->kernel_name != '\0' ? string_pool_intern_text(texts, call->kernel_name) : NO_ID,
        .node = enclosing,
        .is_kernel = role == ROLE_KERNEL_LAUNCH,
    };
    ARRAY_PUSH(graph->launches, launch);
}

void graph_recorder_add_call(struct graph_recorder *recorder, const struct recorded_call *call)
{
    struct graph_library *library = recorder->library;
    size_t started_count = count_graphs_started_by(recorder, call->start_ns);
    if (started_count == recorder->first_graph ||
        call->start_ns >= library->graphs.items[started_count - 1].end_ns)
        return;
    struct captured_graph *graph = &library->graphs.items[started_count - 1];

    while (recorder->stack.count > 0 && (ARRAY_LAST(recorder->stack).last < call->id ||
                                         ARRAY_LAST(recorder->stack).graph != graph))
        recorder->stack.count--;
    uint32_t enclosing = recorder->stack.count > 0 ? ARRAY_LAST(recorder->stack).node : NO_ID;
    if (kind_is_api_call(call->kind)) {
        add_launch(recorder, graph, enclosing, call);
        return;
    }

    struct captured_node node = {
        .parent = enclosing,
        .name = string_pool_intern_text(&library->texts, call->name),
        .category = string_pool_intern_text(&library->texts, call->category),
        .args = string_pool_intern_text(&library->texts, call->args),
        .kind = (uint8_t)call->kind,
    };
    uint64_t *hash = call->kind == NODE_MODULE ? &graph->modules_hash : &graph->operators_hash;
    uint32_t identity[] = {node.name, node.args};
    *hash = XXH3_64bits_withSeed(identity, sizeof(identity), *hash);
    ARRAY_PUSH(recorder->stack,
               (struct open_node){call->last, (uint32_t)library->nodes.count, graph});
    ARRAY_PUSH(library->nodes, node);
}

static int compare_start_times(const void *a, const void *b)
{
    return compare_i64(((const struct captured_launch *)a)->start_ns,
                       ((const struct captured_launch *)b)->start_ns);
}

void graph_recorder_finish(struct graph_recorder *recorder)
{
    ARRAY_FREE(recorder->stack);
    /* The launches were added thread by thread. */
    for (size_t i = recorder->first_graph; i < recorder->library->graphs.count; i++)
        ARRAY_SORT(recorder->library->graphs.items[i].launches, compare_start_times);
}
