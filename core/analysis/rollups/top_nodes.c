#include "core/db/encoding/top_nodes.h"
#include "core/analysis/rollups/rollups.h"
#include "core/db/writer.h"
#include "schema/trace/tables.h"

struct name_group {
    uint32_t count;
    uint32_t count_of_kind[NODE_KIND_COUNT];
    uint32_t last_packed;
    struct buffer packed;
};

struct selection {
    const struct nodes *nodes;
    uint32_t *group_of_name; /* NO_ID for a string that names no node */
    ARRAY(struct name_group) groups;
    bool *is_top; /* by node */
};

static struct name_group *find_group(struct selection *selection, uint32_t node)
{
    uint32_t *group = &selection->group_of_name[selection->nodes->name[node]];
    if (*group == NO_ID) {
        *group = (uint32_t)selection->groups.count;
        ARRAY_PUSH(selection->groups, (struct name_group){});
    }
    return &selection->groups.items[*group];
}

/* Marks the top nodes for sorting by id, name or kind. Returns false if they are too many for the
 * rollup to be useful: the other sort keys add about three times as many. */
static bool mark_first_nodes(struct selection *selection)
{
    const struct nodes *nodes = selection->nodes;
    size_t max_marked = rollup_row_limit(nodes->count) / 2;
    size_t marked = 0;
    for (uint32_t node = 0; node < nodes->count && marked < max_marked; node++) {
        struct name_group *group = find_group(selection, node);
        group->count++;
        selection->is_top[node] = group->count_of_kind[nodes->kind[node]]++ < TOP_NODES_PER_NAME;
        marked += selection->is_top[node];
    }
    return marked < max_marked;
}

/* `sign` is 1 for the smallest times, and -1 for the largest. */
static void mark_top_nodes(struct selection *selection, const int64_t *time_ns, int sign)
{
    const struct nodes *nodes = selection->nodes;
    SCOPED_FREE struct top_nodes *top_by_group =
        xcalloc(selection->groups.count, sizeof(*top_by_group));
    for (size_t group = 0; group < selection->groups.count; group++)
        top_by_group[group] = EMPTY_TOP_NODES;

    /* Visiting the top nodes first lets one comparison reject each of the others. */
    bool runs_backwards = time_ns == nodes->start_ns && sign < 0;
    uint32_t count = (uint32_t)nodes->count;
    for (uint32_t iteration = 0; iteration < count; iteration++) {
        uint32_t node = runs_backwards ? count - 1 - iteration : iteration;
        uint32_t group = selection->group_of_name[nodes->name[node]];
        top_nodes_insert(&top_by_group[group], sign * time_ns[node], node);
    }
    for (size_t group = 0; group < selection->groups.count; group++) {
        struct top_nodes *top = &top_by_group[group];
        top_nodes_trim(top);
        for (size_t i = 0; i < top->candidates.count; i++)
            selection->is_top[top->candidates.items[i].node] = true;
        ARRAY_FREE(top->candidates);
    }
}

static void pack_node(struct name_group *group, const struct nodes *nodes, uint32_t node)
{
    top_node_pack(&group->packed, group->last_packed,
                  &(struct packed_node){node, nodes->kind[node], nodes->start_ns[node],
                                        nodes->duration_ns[node], nodes->gpu_ns[node]});
    group->last_packed = node;
}

static void write_top_nodes(struct selection *selection, size_t name_count,
                            struct db_writer *writer)
{
    const struct nodes *nodes = selection->nodes;
    const int64_t *times_ns[] = {nodes->start_ns, nodes->duration_ns, nodes->gpu_ns};
    for (size_t i = 0; i < COUNT_OF(times_ns); i++) {
        mark_top_nodes(selection, times_ns[i], 1);
        mark_top_nodes(selection, times_ns[i], -1);
    }
    for (uint32_t node = 0; node < nodes->count; node++) {
        if (selection->is_top[node])
            pack_node(find_group(selection, node), nodes, node);
    }

    for (uint32_t name = 0; name < name_count; name++) {
        if (selection->group_of_name[name] == NO_ID)
            continue;
        struct name_group *group = &selection->groups.items[selection->group_of_name[name]];
        DB_INSERT(writer, trace_name_leaders, .name = name, .nodes = group->count,
                  .leaders = {group->packed.bytes, group->packed.length});
        buffer_free(&group->packed);
    }
}

void top_nodes_write(const struct trace *trace, struct db_writer *writer)
{
    size_t name_count = string_pool_count(&trace->strings);
    struct selection selection = {
        .nodes = &trace->nodes,
        .group_of_name = id_column_new(name_count),
        .is_top = xcalloc(trace->nodes.count, sizeof(*selection.is_top)),
    };
    if (mark_first_nodes(&selection))
        write_top_nodes(&selection, name_count, writer);
    free(selection.is_top);
    ARRAY_FREE(selection.groups);
    free(selection.group_of_name);
}
