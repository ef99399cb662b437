/* Faults in memory that is about to be written, on a separate thread. The kernel zeroes each new
 * page, which can take a quarter of the time of a thread that fills large arrays. */
#pragma once

#include <stddef.h>

struct memory_range {
    void *start;
    size_t size_bytes;
};

/* Returns immediately. No content changes, so the memory may be used, moved or freed meanwhile. */
void prefault(const struct memory_range *ranges, size_t count);
