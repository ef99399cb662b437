/* Finds the forward operators that activation checkpoints repeat during the backward pass. */
#include "core/analysis/passes.h"
#include "core/analysis/tree/names.h"
#include "core/base/text.h"

static bool is_autograd_node(const struct trace *trace, struct id_map *roles, uint32_t node)
{
    const struct nodes *nodes = &trace->nodes;
    return nodes->kind[node] == NODE_OPERATOR &&
           (nodes->forward_thread[node] > 0 ||
            node_get_role(roles, trace, node) == ROLE_AUTOGRAD_WRAPPER);
}

/* ATen operators have a sequence number only in grad mode. Custom functions always have one, so
 * they imply nothing, except for CompiledFunction, which backward calls only to recompute.
 */
static bool implies_grad_mode(const struct trace *trace, uint32_t op)
{
    const char *name = node_name(trace, op);
    return text_starts_with(name, "aten::") || text_equals(name, "CompiledFunction");
}

/* The backward pass runs without grad mode. A checkpoint enables it for its forward pass, and the
 * node's own operators follow. If none follow, grad mode was on throughout, for a second
 * derivative. */
static void flag_recomputed_operators(const struct trace *trace, struct id_map *roles,
                                      uint32_t owner)
{
    const struct nodes *nodes = &trace->nodes;
    uint32_t first = NO_ID;
    uint32_t end = 0;
    bool had_grad_mode = false;
    bool has_operators_after = false;
    for (uint32_t node = owner + 1; node <= nodes->last[owner]; node++) {
        bool is_operator = nodes->kind[node] == NODE_OPERATOR;
        if (is_operator && nodes->link[node] >= 0 && !is_autograd_node(trace, roles, node)) {
            first = first != NO_ID ? first : node;
            end = nodes->last[node] + 1;
            had_grad_mode |= implies_grad_mode(trace, node);
            has_operators_after = false;
        } else if (is_operator || node_kind_runs_on_gpu(nodes->kind[node])) {
            has_operators_after |= nodes->gpu_ns[node] > 0 || trace->gpu_events.count == 0;
        }
        if (is_operator)
            node = nodes->last[node];
    }
    for (uint32_t node = first; had_grad_mode && has_operators_after && node < end; node++) {
        if (is_autograd_node(trace, roles, node))
            node = nodes->last[node];
        else
            nodes->flags[node] |= NODE_RECOMPUTE;
    }
}

/* A module called during the backward pass is a recomputation, whatever implements the checkpoint.
 * A synthetic module node only names a kernel's scope. */
static bool is_recomputing_frame(const struct trace *trace, struct id_map *roles, uint32_t node)
{
    const struct nodes *nodes = &trace->nodes;
    if (nodes->kind[node] == NODE_MODULE)
        return !(nodes->flags[node] & NODE_SYNTHETIC);
    return nodes->kind[node] == NODE_PYTHON && node_get_role(roles, trace, node) == ROLE_RECOMPUTE;
}

void recompute_set_flags(struct trace *trace)
{
    SCOPED(id_map_free) struct id_map roles = {};
    struct nodes *nodes = &trace->nodes;
    for (uint32_t node = 0; node < nodes->count; node++) {
        if (!(nodes->flags[node] & NODE_BACKWARD))
            continue;
        if (is_autograd_node(trace, &roles, node))
            flag_recomputed_operators(trace, &roles, node);
        else if (nodes->flags[nodes->parent[node]] & NODE_RECOMPUTE ||
                 is_recomputing_frame(trace, &roles, node))
            nodes->flags[node] |= NODE_RECOMPUTE;
    }
}
