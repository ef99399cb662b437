#include "core/analysis/operators/context.h"

#include "core/analysis/steps/serving.h"
#include "core/base/algorithms.h"
#include "core/base/json.h"

/* A layout conversion or bias addition can take longer than the GEMM or convolution itself. */
static bool is_auxiliary_kernel(const char *name)
{
    static const char *const substrings[] = {"elementwise_kernel", "nchwToNhwc", "nhwcToNchw"};
    for (size_t i = 0; i < COUNT_OF(substrings); i++) {
        if (strstr(name, substrings[i]) != nullptr)
            return true;
    }
    return false;
}

/* By node: 1 for a GPU event that can be an operator's main kernel, 0 for an auxiliary one. */
static uint8_t *prioritise_events(const struct trace *trace)
{
    const struct nodes *nodes = &trace->nodes;
    uint8_t *priorities = xcalloc(nodes->count, sizeof(*priorities));
    SCOPED(id_map_free) struct id_map by_name = {};
    for (size_t i = 0; i < trace->gpu_events.count; i++) {
        const struct gpu_event *event = &trace->gpu_events.items[i];
        priorities[event->node] = (uint8_t)ID_MAP_GET_OR_PUT(
            &by_name, nodes->name[event->node],
            event->class != GPU_COMMUNICATION && nodes->kind[event->node] != NODE_MEMSET &&
                !is_auxiliary_kernel(node_name(trace, event->node)));
    }
    return priorities;
}

/* By node: the longest descendant GPU event of the highest priority. */
static uint32_t *find_main_events(const struct trace *trace)
{
    const struct nodes *nodes = &trace->nodes;
    SCOPED_FREE uint8_t *priorities = prioritise_events(trace);
    uint32_t *events = id_column_new(nodes->count);
    for (uint32_t node = (uint32_t)nodes->count; node-- > 0;) {
        if (node_kind_runs_on_gpu(nodes->kind[node]))
            events[node] = node;
        uint32_t event = events[node];
        uint32_t parent = nodes->parent[node];
        if (event == NO_ID || parent == NO_ID)
            continue;
        uint32_t current = events[parent];
        if (current == NO_ID || priorities[event] > priorities[current] ||
            (priorities[event] == priorities[current] &&
             nodes->duration_ns[event] >= nodes->duration_ns[current]))
            events[parent] = event;
    }
    return events;
}

/* One ProfilerStep can contain several serving steps, so nodes.step does not identify them. */
static uint32_t *find_serving_steps(const struct trace *trace)
{
    const struct nodes *nodes = &trace->nodes;
    uint32_t *steps = nullptr;
    for (uint32_t node = 0; node < nodes->count; node++) {
        struct serving_step step;
        if (nodes->kind[node] != NODE_ANNOTATION ||
            !serving_step_parse(node_name(trace, node), &step))
            continue;
        if (steps == nullptr)
            steps = id_column_new(nodes->count);
        for (uint32_t descendant = node; descendant <= nodes->last[node]; descendant++)
            steps[descendant] = node;
        node = nodes->last[node];
    }
    return steps;
}

static uint32_t get_count(const struct id_map *counts, uint32_t key)
{
    uint32_t count = id_map_get(counts, key);
    return count != NO_ID ? count : 0;
}

static void add_to_count(struct id_map *counts, uint32_t key, uint32_t amount)
{
    id_map_put(counts, key, (uint32_t)min_i64((int64_t)get_count(counts, key) + amount, INT32_MAX));
}

/* 0 if the grid is not recorded. */
static uint32_t count_list_blocks(const struct trace *trace, uint32_t event)
{
    SCOPED_JSON json_t *args = trace_parse_args(trace, trace->nodes.args[event]);
    json_int_t blocks = json_integer_value(json_array_get(json_object_get(args, "grid"), 0));
    return blocks > 0 && blocks <= INT32_MAX ? (uint32_t)blocks : 0;
}

static void measure_list_kernels(struct operator_context *context)
{
    const struct trace *trace = context->trace;
    const struct nodes *nodes = &trace->nodes;
    SCOPED(id_map_free) struct id_map is_list_kernel = {}; /* by name */
    SCOPED(id_map_free) struct id_map blocks = {};         /* by arguments */
    for (size_t i = 0; i < trace->gpu_events.count; i++) {
        uint32_t event = trace->gpu_events.items[i].node;
        if (nodes->op[event] == NO_ID ||
            !ID_MAP_GET_OR_PUT(&is_list_kernel, nodes->name[event],
                               strstr(node_name(trace, event), "multi_tensor_apply_kernel") !=
                                   nullptr))
            continue;
        add_to_count(&context->list_launches, nodes->op[event], 1);
        add_to_count(
            &context->list_blocks, nodes->op[event],
            ID_MAP_GET_OR_PUT(&blocks, nodes->args[event], count_list_blocks(trace, event)));
    }
}

void operator_context_init(struct operator_context *context, const struct trace *trace)
{
    *context = (struct operator_context){
        .trace = trace,
        .main_event = find_main_events(trace),
        .serving_step = find_serving_steps(trace),
    };
    measure_list_kernels(context);
    /* A node follows its wrapper, and so replaces it: only the node records the gradients. */
    for (uint32_t node = 0; node < trace->nodes.count; node++) {
        uint32_t forward = operator_context_get_forward(context, node);
        if (forward != NO_ID)
            id_map_put(&context->backward_ops, forward, node);
    }
}

void operator_context_free(struct operator_context *context)
{
    free(context->main_event);
    free(context->serving_step);
    id_map_free(&context->backward_ops);
    id_map_free(&context->list_launches);
    id_map_free(&context->list_blocks);
}

uint32_t operator_context_get_forward(const struct operator_context *context, uint32_t node)
{
    const struct trace *trace = context->trace;
    const struct nodes *nodes = &trace->nodes;
    if (nodes->kind[node] != NODE_OPERATOR || nodes->forward_thread[node] == 0)
        return NO_ID;
    uint32_t forward = id_map_get(&trace->forward_ops, node);
    /* The link is stored at the enclosing evaluate_function, which has the same sequence number. */
    uint32_t wrapper = nodes->op[node];
    if (forward == NO_ID && wrapper != NO_ID && nodes->link[wrapper] == nodes->link[node])
        forward = id_map_get(&trace->forward_ops, wrapper);
    return forward;
}

uint32_t operator_context_get_backward(const struct operator_context *context, uint32_t node)
{
    bool is_backward = context->trace->nodes.forward_thread[node] > 0;
    return is_backward ? node : id_map_get(&context->backward_ops, node);
}

struct launch_sizes operator_context_get_list_kernels(const struct operator_context *context,
                                                      uint32_t node)
{
    return (struct launch_sizes){get_count(&context->list_launches, node),
                                 get_count(&context->list_blocks, node)};
}
