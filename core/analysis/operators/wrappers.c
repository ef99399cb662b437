/* Finds the calls whose recorded inputs are not those that ran.
 *
 * Autocast, DTensor and other tensor subclasses record an operator twice: first with the caller's
 * types and global shapes, and then with the ones that the kernel gets. Only the second gets a
 * cost. */
#include "core/analysis/operators/attribution.h"
#include "core/base/text.h"

/* A scalar converted to a tensor adds a few bytes, but a shard has at most half the bytes. */
static bool costs_differ(const struct op_cost *outer, const struct op_cost *inner)
{
    bool has_peaks = outer->peak_name != nullptr && inner->peak_name != nullptr;
    return outer->flops < inner->flops || outer->flops > inner->flops ||
           2 * inner->bytes <= outer->bytes ||
           (has_peaks && !text_equals(outer->peak_name, inner->peak_name));
}

/* A GEMM can also be redispatched under another name, as mm is to _scaled_mm, and by a layer that
 * launches kernels of its own. */
static bool redispatches(const struct attribution *attribution, const struct call *outer,
                         const struct call *inner)
{
    const struct shape *outer_shape = call_get_shape(attribution, outer);
    const struct shape *inner_shape = call_get_shape(attribution, inner);
    bool are_gemms = text_equals(outer_shape->cost.family, "GEMM") &&
                     text_equals(inner_shape->cost.family, "GEMM");
    bool is_same_operator = outer_shape->name == inner_shape->name && outer->gpu_ns == 0;
    return (are_gemms || is_same_operator) &&
           (inner->flags & CALL_WRAPS || costs_differ(&outer_shape->cost, &inner_shape->cost));
}

/* For each call, its nearest ancestor that has a cost, or NO_ID. */
static uint32_t *find_callers_with_cost(const struct attribution *attribution,
                                        const struct nodes *nodes, const uint32_t *call_of_node)
{
    uint32_t *callers = id_column_new(attribution->calls.count);
    for (size_t i = 0; i < attribution->calls.count; i++) {
        uint32_t op = nodes->op[attribution->calls.items[i].node];
        if (op == NO_ID)
            continue;
        uint32_t caller = call_of_node[op];
        bool has_cost = call_get_shape(attribution, &attribution->calls.items[caller])->has_cost;
        callers[i] = has_cost ? caller : callers[caller];
    }
    return callers;
}

void wrappers_remove_costs(struct attribution *attribution, const struct trace *trace,
                           const uint32_t *call_of_node)
{
    const struct nodes *nodes = &trace->nodes;
    struct call *calls = attribution->calls.items;
    SCOPED_FREE uint32_t *callers = find_callers_with_cost(attribution, nodes, call_of_node);
    /* Innermost first, since wrappers nest. */
    for (size_t i = attribution->calls.count; i-- > 0;) {
        const struct call *inner = &calls[i];
        bool has_run = nodes->gpu_ns[inner->node] > 0 || trace->gpu_events.count == 0;
        if (callers[i] != NO_ID && has_run && !(inner->flags & CALL_CONTINUATION) &&
            call_get_shape(attribution, inner)->has_cost &&
            redispatches(attribution, &calls[callers[i]], inner))
            calls[callers[i]].flags |= CALL_WRAPS;
    }

    for (size_t i = 0; i < attribution->calls.count; i++) {
        if (calls[i].flags & CALL_WRAPS)
            calls[i].shape = shape_set_add_without_formula(&attribution->shapes, calls[i].shape);
        else if (calls[i].flags & CALL_CONTINUATION &&
                 node_kind_runs_on_gpu(nodes->kind[calls[i].node]))
            calls[i].shape = calls[call_of_node[nodes->op[calls[i].node]]].shape;
    }
}
