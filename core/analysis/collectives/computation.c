#include "core/analysis/collectives/computation.h"

#include "core/base/sort.h"
#include "core/base/text.h"

/* Intervals must be added in order of their start. */
static void add_interval(struct computation *computation, int64_t device, int64_t start_ns,
                         int64_t end_ns)
{
    uint32_t index = id_map_get(&computation->index_by_device, (uint64_t)device);
    if (index == NO_ID) {
        index = (uint32_t)computation->devices.count;
        id_map_put(&computation->index_by_device, (uint64_t)device, index);
        ARRAY_PUSH(computation->devices, (interval_union){});
    }
    interval_union_add(&computation->devices.items[index], start_ns, end_ns);
}

static void add_host_operators(struct computation *computation, const struct trace *trace)
{
    const struct nodes *nodes = &trace->nodes;
    SCOPED_FREE id_array operators = {};
    for (uint32_t node = 0; node < nodes->count; node++) {
        if (nodes->kind[node] == NODE_OPERATOR &&
            text_starts_with(node_name(trace, node), "aten::")) {
            ARRAY_PUSH(operators, node);
            node = nodes->last[node];
        }
    }
    sort_ids_by_i64(operators.items, operators.count, nodes->start_ns);
    for (size_t i = 0; i < operators.count; i++) {
        uint32_t node = operators.items[i];
        add_interval(computation, -1, nodes->start_ns[node], node_end_ns(nodes, node));
    }
}

struct computation computation_collect(const struct trace *trace)
{
    struct computation computation = {};
    const struct nodes *nodes = &trace->nodes;
    for (size_t i = 0; i < trace->gpu_events.count; i++) {
        uint32_t node = trace->gpu_events.items[i].node;
        if (trace->gpu_events.items[i].class == GPU_COMPUTE)
            add_interval(&computation, trace->tracks.items[nodes->track[node]].process,
                         nodes->start_ns[node], node_end_ns(nodes, node));
    }
    if (trace->gpu_events.count == 0)
        add_host_operators(&computation, trace);
    return computation;
}

void computation_free(struct computation *computation)
{
    for (size_t i = 0; i < computation->devices.count; i++)
        ARRAY_FREE(computation->devices.items[i]);
    ARRAY_FREE(computation->devices);
    id_map_free(&computation->index_by_device);
}

int64_t computation_get_unoverlapped_ns(const struct computation *computation,
                                        const struct track *track, int64_t start_ns, int64_t end_ns)
{
    uint32_t index =
        track->is_gpu ? id_map_get(&computation->index_by_device, (uint64_t)track->process) : 0;
    if (index >= computation->devices.count)
        return end_ns - start_ns;
    return end_ns - start_ns -
           interval_union_get_overlap_ns(&computation->devices.items[index], start_ns, end_ns);
}
