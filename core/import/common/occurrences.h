/* Counts the occurrences of one kind of malformed input, and records where the first one is. */
#pragma once

#include "core/base/text.h"

/* Calls trace_warn() or trace_note() unless `count` is 0. `format` starts with a %zu for `count`
 * and a %s for its plural suffix. */
#define REPORT_COUNT(report, trace, count, format, ...)                                          \
    do {                                                                                         \
        size_t count_ = (count);                                                                 \
        if (count_ > 0)                                                                          \
            report(trace, format, count_, get_plural_suffix(count_) __VA_OPT__(, ) __VA_ARGS__); \
    } while (0)

struct occurrences {
    uint64_t count;
    int64_t first_offset;
};

static inline void occurrences_add(struct occurrences *occurrences, int64_t offset)
{
    if (occurrences->count++ == 0)
        occurrences->first_offset = offset;
}
