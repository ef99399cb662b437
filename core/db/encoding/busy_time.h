/* The definition of a device's busy and exposed time, as stored in the table gpu_time. */
#pragma once

#include "core/base/intervals.h"
#include "core/db/encoding/node.h"

/* computation_ns + exposed_comm_ns + exposed_memcpy_ns = busy_ns. */
struct busy_time {
    int64_t computation_ns;
    int64_t exposed_comm_ns;   /* communication that overlaps no computation */
    int64_t exposed_memcpy_ns; /* copies that overlap neither */
    int64_t busy_ns;
    int64_t comm_ns; /* all communication, overlapped or not */
    int64_t memcpy_ns;
};

/* The GPU events of one device, which must be added in order of start_ns. Zero-initialise it. */
struct busy_intervals {
    interval_union by_class[GPU_CLASS_COUNT];
    interval_union without_copies;
    interval_union all;
};

void busy_intervals_add(struct busy_intervals *intervals, enum gpu_class class, int64_t start_ns,
                        int64_t end_ns);
/* The breakdown within [start_ns, end_ns). */
struct busy_time busy_intervals_measure(const struct busy_intervals *intervals, int64_t start_ns,
                                        int64_t end_ns);
void busy_intervals_free(struct busy_intervals *intervals);
