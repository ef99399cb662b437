/* The intervals in which a trace was computing, and in which communication is therefore overlapped:
 * those of the compute kernels or, in a trace without GPU events, of the ATen operators. */
#pragma once

#include "core/base/intervals.h"
#include "core/trace/trace.h"

struct computation {
    ARRAY(interval_union) devices;
    struct id_map index_by_device;
};

struct computation computation_collect(const struct trace *trace);
void computation_free(struct computation *computation);

/* The part of [start_ns, end_ns) in which the device of `track` was not computing. A host thread
 * uses the first device. */
int64_t computation_get_unoverlapped_ns(const struct computation *computation,
                                        const struct track *track, int64_t start_ns,
                                        int64_t end_ns);
