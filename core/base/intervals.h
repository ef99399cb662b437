/* The union of time intervals, which must be added in order of start_ns. Adding is amortised O(1),
 * and a query is O(log n). If only the total length is needed, use coverage.h, which stores none.
 */
#pragma once

#include "core/base/array.h"

struct merged_interval {
    int64_t start_ns;
    int64_t end_ns;
    int64_t covered_before_ns; /* the total length of the preceding intervals */
};

/* Disjoint intervals in time order. A zeroed union is empty; free it with ARRAY_FREE. */
typedef ARRAY(struct merged_interval) interval_union;

void interval_union_add(interval_union *intervals, int64_t start_ns, int64_t end_ns);
/* The length of the union's intersection with [start_ns, end_ns). */
int64_t interval_union_get_overlap_ns(const interval_union *intervals, int64_t start_ns,
                                      int64_t end_ns);
