/* Finds the kernels that dominate a typical step, as input for the findings. */
#include "core/analysis/hotspots/exclusive_time.h"
#include "core/analysis/table_stages.h"
#include "core/base/algorithms.h"
#include "schema/trace/tables.h"

/* The findings route reads every group, so this bounds its time for any number of shapes. */
constexpr int MAX_STORED_GROUPS = 1500;
/* The operator with a cost formula is rarely more than this many levels above its kernel. */
constexpr int OPERATORS_IN_KEY = 4;

struct event_group {
    struct trace_work_groups_row row;
    int64_t longest_ns; /* the exclusive time of the event `row.kernel` */
};

/* Events with the same key have the same shape, so a reader looks up only one event's shape. */
static uint64_t hash_group_key(const struct nodes *nodes, uint32_t node)
{
    uint64_t key = hash_combine(0, id_pair(nodes->name[node], nodes->flags[node] & NODE_RECOMPUTE));
    uint32_t op = nodes->op[node];
    for (int depth = 0; depth < OPERATORS_IN_KEY && op != NO_ID; depth++, op = nodes->op[op])
        key = hash_combine(key, id_pair(nodes->name[op], nodes->args[op]));
    return key;
}

static bool is_pageable_copy(const struct trace *trace, uint32_t node)
{
    return trace->nodes.kind[node] == NODE_MEMCPY && strstr(node_name(trace, node), "Pageable");
}

static int compare_groups(const void *a, const void *b)
{
    const struct trace_work_groups_row *first = &((const struct event_group *)a)->row;
    const struct trace_work_groups_row *second = &((const struct event_group *)b)->row;
    int order = compare_i64(second->exposed_ns, first->exposed_ns);
    return order != 0 ? order : compare_i64(first->kernel, second->kernel);
}

void work_groups_write(const struct trace *trace, struct db_writer *writer)
{
    SCOPED_FREE exclusive_event_list events = exclusive_time_measure(trace);
    kernel_chains_write(trace, &events, writer);
    SCOPED_FREE ARRAY(struct event_group) groups = {};
    SCOPED(id_map_free) struct id_map group_ids = {};
    for (size_t i = 0; i < events.count; i++) {
        const struct exclusive_event *event = &events.items[i];
        bool is_copy = trace->gpu_events.items[event->id].class == GPU_COPY;
        if (event->exclusive_ns == 0 || (is_copy && !is_pageable_copy(trace, event->node)))
            continue;
        uint64_t key = hash_group_key(&trace->nodes, event->node);
        uint32_t id = ARRAY_GET_OR_ADD(groups, &group_ids, key, (struct event_group){});
        struct event_group *group = &groups.items[id];
        group->row.events++;
        group->row.exposed_ns += event->exclusive_ns;
        group->row.fusable_ns += event->fusable_ns;
        if (event->exclusive_ns > group->longest_ns) {
            group->longest_ns = event->exclusive_ns;
            group->row.kernel = event->id;
            group->row.is_recompute = (trace->nodes.flags[event->node] & NODE_RECOMPUTE) != 0;
            group->row.is_pageable = is_pageable_copy(trace, event->node);
        }
    }
    ARRAY_SORT(groups, compare_groups);
    for (size_t i = 0; i < groups.count && i < MAX_STORED_GROUPS; i++)
        DB_INSERT_ROW(writer, trace_work_groups, &groups.items[i].row);
}
