/* Copies the operators and modules of a graph capture under each launch that replays the graph, so
 * that later passes treat the replayed kernels as if they had run eagerly. */
#include "core/analysis/graphs/match.h"
#include "core/analysis/passes.h"
#include "core/analysis/steps/serving.h"
#include "core/analysis/tree/names.h"
#include "core/base/buffer.h"
#include "core/base/sort.h"
#include "core/base/text.h"

struct subtree_builder {
    struct trace *trace;
    const struct graph_library *library;
    id_array *parents;
    struct string_pool known_replays; /* a trace replays few graphs, many times */
    ARRAY(struct graph_match) matches;
    struct id_map copies; /* captured node -> its copy under the current launch */
    id_array missing;
    size_t matched_event_count;
};

static int64_t get_launch_token_count(const struct subtree_builder *builder, uint32_t launch)
{
    const struct trace *trace = builder->trace;
    for (uint32_t node = launch; node != NO_ID; node = builder->parents->items[node]) {
        struct serving_step step;
        if (trace->nodes.kind[node] == NODE_ANNOTATION &&
            serving_step_parse(node_name(trace, node), &step) && step.tokens >= 0)
            return step.tokens;
    }
    return -1;
}

static struct graph_match match_launch(struct subtree_builder *builder, uint32_t launch,
                                       const uint32_t *events, size_t count)
{
    const struct trace *trace = builder->trace;
    SCOPED_FREE struct replayed_event *replayed = xcalloc(count, sizeof(*replayed));
    for (size_t i = 0; i < count; i++) {
        const char *name = node_name(trace, events[i]);
        replayed[i].kernel_name = string_pool_find(&builder->library->texts, name, strlen(name));
        replayed[i].is_kernel = !is_copy_or_memset(trace, events[i]);
    }
    struct replay replay = {replayed, count, get_launch_token_count(builder, launch)};

    SCOPED(buffer_free) struct buffer key = {};
    buffer_append(&key, &replay.tokens, sizeof(replay.tokens));
    buffer_append(&key, replayed, count * sizeof(*replayed));
    uint32_t known = string_pool_intern(&builder->known_replays, key.bytes, key.length);
    if (known == builder->matches.count)
        ARRAY_PUSH(builder->matches, graph_match_find(builder->library, &replay));
    return builder->matches.items[known];
}

static uint32_t add_copy(struct subtree_builder *builder, const struct captured_node *captured,
                         uint32_t launch, uint32_t parent)
{
    struct trace *trace = builder->trace;
    const struct string_pool *texts = &builder->library->texts;
    struct span span = {
        .kind = captured->kind,
        .name = string_pool_intern_text(&trace->strings, string_pool_text(texts, captured->name)),
        .category =
            string_pool_intern_text(&trace->strings, string_pool_text(texts, captured->category)),
        .args = string_pool_intern_text(&trace->args, string_pool_text(texts, captured->args)),
    };
    return tree_add_synthetic_node(trace, builder->parents, span, launch, parent);
}

/* Copies `innermost` and its ancestors, except those already copied under `launch`. */
static uint32_t copy_path(struct subtree_builder *builder, uint32_t innermost, uint32_t launch,
                          bool with_modules)
{
    const struct captured_node *captured = builder->library->nodes.items;
    uint32_t known = innermost;
    for (; known != NO_ID && id_map_get(&builder->copies, known) == NO_ID;
         known = captured[known].parent)
        ARRAY_PUSH(builder->missing, known);

    uint32_t copy = known != NO_ID ? id_map_get(&builder->copies, known) : launch;
    for (; builder->missing.count > 0; builder->missing.count--) {
        uint32_t node = ARRAY_LAST(builder->missing);
        if (with_modules || captured[node].kind != NODE_MODULE)
            copy = add_copy(builder, &captured[node], launch, copy);
        id_map_put(&builder->copies, node, copy);
    }
    return copy;
}

static void attach_to_launch(struct subtree_builder *builder, uint32_t launch,
                             const uint32_t *events, size_t count)
{
    struct graph_match match = match_launch(builder, launch, events, count);
    if (match.graph == nullptr)
        return;
    for (size_t i = 0; i < count; i++) {
        if (match.launches[i] == NO_ID)
            continue;
        uint32_t innermost = match.graph->launches.items[match.launches[i]].node;
        uint32_t parent = copy_path(builder, innermost, launch, match.has_unique_modules);
        builder->parents->items[events[i]] = parent;
        builder->matched_event_count++;
    }
    id_map_free(&builder->copies);
}

static id_array list_replayed_events(const struct trace *trace, const uint32_t *parents)
{
    SCOPED(id_map_free) struct id_map roles = {};
    id_array events = {};
    for (uint32_t node = 0; node < trace->nodes.count; node++) {
        if (node_kind_runs_on_gpu(trace->nodes.kind[node]) && parents[node] != NO_ID &&
            node_get_role(&roles, trace, parents[node]) == ROLE_GRAPH_LAUNCH)
            ARRAY_PUSH(events, node);
    }
    return events;
}

static void attach_events(struct trace *trace, const struct graph_library *graphs,
                          id_array *parents, id_array *events)
{
    struct subtree_builder builder = {.trace = trace, .library = graphs, .parents = parents};
    size_t node_count = trace->nodes.count;
    SCOPED_FREE uint32_t *offsets =
        sort_ids_by_group(events->items, events->count, parents->items, node_count);
    for (uint32_t launch = 0; launch < node_count; launch++) {
        if (offsets[launch + 1] > offsets[launch])
            attach_to_launch(&builder, launch, events->items + offsets[launch],
                             offsets[launch + 1] - offsets[launch]);
    }
    trace_note(trace,
               "Matched %zu of the %zu GPU events of replayed graphs to the operators, shapes and "
               "modules recorded during graph capture.%s",
               builder.matched_event_count, events->count,
               builder.matched_event_count < events->count
                   ? " The others have no unambiguous match."
                   : "");

    for (size_t i = 0; i < builder.matches.count; i++)
        free(builder.matches.items[i].launches);
    ARRAY_FREE(builder.matches);
    ARRAY_FREE(builder.missing);
    string_pool_free(&builder.known_replays);
}

void graphs_attach_subtrees(struct trace *trace, const struct graph_library *graphs,
                            id_array *parents)
{
    SCOPED_FREE id_array events = list_replayed_events(trace, parents->items);
    if (events.count == 0)
        return;
    SCOPED(graph_library_free) struct graph_library own_graphs = {};
    if (graphs == nullptr || graphs->graphs.count == 0) {
        if (is_pytorch_trace(trace))
            graph_library_add_trace(&own_graphs, trace, parents->items);
        graphs = &own_graphs;
    }
    if (graphs->graphs.count > 0)
        attach_events(trace, graphs, parents, &events);
    else
        trace_note(trace,
                   "%zu GPU event%s came from replayed graphs, which record no operators or "
                   "shapes.%s",
                   events.count, get_plural_suffix(events.count),
                   is_pytorch_trace(trace)
                       ? " Add the graph capture traces to this run to get them."
                       : "");
}
