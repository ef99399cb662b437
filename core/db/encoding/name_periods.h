/* The periods of the table name_periods, which lets a timeline search skip those without its match.
 */
#pragma once

#include "core/base/array.h"

constexpr int PERIOD_COUNT = 64;

static inline int64_t period_length_ns(int64_t trace_duration_ns)
{
    return trace_duration_ns / PERIOD_COUNT + 1;
}

/* A time outside the trace counts in the nearest period. */
static inline int period_find_index(int64_t time_ns, int64_t length_ns)
{
    return (int)min_i64(max_i64(time_ns, 0) / length_ns, PERIOD_COUNT - 1);
}
