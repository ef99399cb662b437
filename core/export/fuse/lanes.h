/* Assigns the spans of one thread or stream to lanes, so that any two in a lane are nested or
 * disjoint. Viewers drop or move a span that partly overlaps another on its row. */
#pragma once

#include "core/base/array.h"

/* Only these first lanes are searched for an enclosing span. The others contain disjoint spans. */
constexpr int SEARCHED_LANES = 8;
/* Older releases of Perfetto drop slices from depth 255 on. */
constexpr int MAX_LANE_DEPTH = 250;

struct spill_lane {
    int64_t end_ns;
    uint32_t lane;
};

/* A zeroed struct is empty. */
struct lanes {
    bool may_nest;
    uint32_t count;
    struct {
        int64_t ends_ns[MAX_LANE_DEPTH]; /* of the open spans, outermost first */
        size_t depth;
    } searched[SEARCHED_LANES];
    ARRAY(struct spill_lane) spills; /* a min-heap by `end_ns` */
};

/* Empties `lanes` for another thread or stream. */
void lanes_reset(struct lanes *lanes, bool may_nest);
/* Spans must be added in order of their start, the longer first. Returns the lane, which is at most
 * the previous `count`. Takes logarithmic time. */
uint32_t lanes_add_span(struct lanes *lanes, int64_t start_ns, int64_t end_ns);
void lanes_free(struct lanes *lanes);
