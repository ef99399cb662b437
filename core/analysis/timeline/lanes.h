/* Assigns the spans of one row to lanes without overlaps, in linear time. */
#pragma once

#include "core/trace/trace.h"

enum lane_rule {
    /* GPU events: the first free lane. */
    LANES_PACKED,
    /* Host spans: below the containing span. Adjacent spans in a lane may overlap by less than a
     * microsecond, which is the error of the profiler's clocks. */
    LANES_NESTED,
};

/* `ids` are nodes in order of their start, a containing span before what it contains. Sets
 * `lane_indices[node]` for each, and returns the number of lanes. */
uint32_t lanes_assign(const struct nodes *nodes, const uint32_t *ids, size_t count,
                      enum lane_rule rule, uint32_t *lane_indices);
