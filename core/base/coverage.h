/* The length of the union of intervals that are added in order of `start_ns`, none before time 0. A
 * zeroed struct is empty. */
#pragma once

#include "core/base/array.h"

struct coverage {
    int64_t covered_ns;
    int64_t end_ns;
};

static inline void coverage_add(struct coverage *coverage, int64_t start_ns, int64_t end_ns)
{
    if (end_ns <= coverage->end_ns)
        return;
    coverage->covered_ns += end_ns - max_i64(start_ns, coverage->end_ns);
    coverage->end_ns = end_ns;
}
