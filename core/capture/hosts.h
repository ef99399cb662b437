/* Which ranks have a trace, and which are on the same host. Hosts are identified by name if the
 * traces record it, and otherwise as blocks of consecutive ranks, one rank per GPU that a trace
 * lists. */
#pragma once

#include "core/base/rank_set.h"
#include "core/capture/state.h"

/* The number of known members of `group` that have a trace. */
size_t count_present_members(const struct capture *capture, const struct group *group);

/* The global ranks of the job that have no trace. The caller frees the set. */
struct rank_set find_missing_ranks(const struct capture *capture);

/* An id that is equal for the ranks of one host, or -1 if unknown. */
int64_t get_host_id(const struct capture *capture, uint32_t rank);

/* "within_host" or "between_hosts" for the global ranks, or nullptr if unknown. */
const char *get_host_span(const struct capture *capture, const int64_t *global_ranks, size_t count);
