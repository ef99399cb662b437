/* The process groups of one trace: those that its metadata lists, and those that its collectives
 * name. Members come from the best source there is, since long lists in events are shortened. */
#pragma once

#include "core/base/id_map.h"
#include "core/base/labels.h"
#include "core/base/number_list.h"
#include "core/trace/trace.h"

struct process_group {
    /* Labels. */
    uint32_t name;
    uint32_t description;
    uint32_t backend;
    uint32_t ranks; /* the members as JSON */

    int64_t size;               /* -1 if unknown */
    struct number_list members; /* empty if unknown */
};

struct process_groups {
    struct string_pool labels;
    ARRAY(struct process_group) list;
    size_t listed_count; /* the first ones come from the metadata */
    struct id_map by_name;
    struct id_map by_name_and_ranks;
    int64_t world_size;
};

void process_groups_init(struct process_groups *groups, const struct trace_info *info);
void process_groups_free(struct process_groups *groups);

/* The group that a collective's arguments describe, or NO_ID. */
uint32_t process_groups_resolve(struct process_groups *groups, const json_t *args);
/* For a collective that names no group: if all listed groups of `backend` with more than one member
 * have the same members, a group with those members. Otherwise NO_ID. */
uint32_t process_groups_find_only_candidate(struct process_groups *groups, const char *backend);
/* The global rank of a member, or -1. */
int64_t process_groups_get_member(const struct process_groups *groups, uint32_t group,
                                  int64_t index);
