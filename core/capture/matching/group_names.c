/* Merges process groups that have different names on different members. */
#include "core/capture/hosts.h"

typedef ARRAY(id_array) caller_lists;

/* For each group, the ranks that make calls in it. */
static caller_lists list_group_callers(const struct capture *capture)
{
    caller_lists callers = {};
    for (size_t i = 0; i < capture->groups.count; i++)
        ARRAY_PUSH(callers, (id_array){});
    for (size_t i = 0; i < capture->calls.count; i++) {
        const struct call *call = &capture->calls.items[i];
        if (call->group >= callers.count)
            continue;
        id_array *ranks = &callers.items[call->group];
        if (ranks->count == 0 || ARRAY_LAST(*ranks) != call->rank)
            ARRAY_PUSH(*ranks, call->rank);
    }
    return callers;
}

/* Counts from 1: one more than the groups of `kind` that any of `callers` has had so far. */
static uint32_t allocate_ordinal(struct id_map *counts, uint32_t kind, const id_array *callers)
{
    uint32_t ordinal = 1;
    for (size_t i = 0; i < callers->count; i++) {
        uint32_t count = id_map_get(counts, id_pair(kind, callers->items[i]));
        if (count != NO_ID && count >= ordinal)
            ordinal = count + 1;
    }
    for (size_t i = 0; i < callers->count; i++)
        id_map_put(counts, id_pair(kind, callers->items[i]), ordinal);
    return ordinal;
}

/* If some members never use a group, they may use another name for it. Ranks create their groups in
 * the same order, so among such groups with equal members, the n-th of each rank is the same
 * group. */
void capture_merge_group_names(struct capture *capture)
{
    SCOPED_FREE caller_lists callers = list_group_callers(capture);
    SCOPED_FREE uint32_t *merged = id_column_new(callers.count);
    SCOPED(string_pool_free) struct string_pool kinds = {};
    SCOPED(id_map_free) struct id_map counts = {};
    SCOPED(id_map_free) struct id_map first_groups = {};
    for (uint32_t id = 0; id < callers.count; id++) {
        const struct group *group = &capture->groups.items[id];
        merged[id] = id;
        if (callers.items[id].count == 0 ||
            callers.items[id].count >= count_present_members(capture, group))
            continue;
        const uint32_t kind_key[] = {group->ranks, group->description};
        uint32_t kind = string_pool_intern(&kinds, kind_key, sizeof(kind_key));
        uint64_t key = id_pair(kind, allocate_ordinal(&counts, kind, &callers.items[id]));
        if (id_map_get(&first_groups, key) == NO_ID)
            id_map_put(&first_groups, key, id);
        merged[id] = id_map_get(&first_groups, key);
    }
    for (size_t i = 0; i < capture->calls.count; i++) {
        struct call *call = &capture->calls.items[i];
        if (call->group != NO_ID)
            call->group = merged[call->group];
    }

    for (size_t i = 0; i < callers.count; i++)
        ARRAY_FREE(callers.items[i]);
}
