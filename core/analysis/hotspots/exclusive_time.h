/* The exclusive time of each GPU event in a typical step: the time that removing the event would
 * save. Linear in the number of GPU events. */
#pragma once

#include "core/db/writer.h"
#include "core/trace/trace.h"

struct exclusive_event {
    uint32_t id; /* in the trace's gpu_events */
    uint32_t node;
    bool is_typical; /* it starts in a typical step's window */
    /* For computation, the time that overlaps no other computation. For a copy, the time that
     * overlaps no other GPU event. */
    int64_t exclusive_ns;
    int64_t fusable_ns; /* set by kernel_chains_write() */
};

typedef ARRAY(struct exclusive_event) exclusive_event_list;

/* The events of the busiest device, in order of start. The caller frees the list. */
exclusive_event_list exclusive_time_measure(const struct trace *trace);

/* Fills the table kernel_chains, and sets each event's fusable_ns. */
void kernel_chains_write(const struct trace *trace, exclusive_event_list *events,
                         struct db_writer *writer);

/* Hashes a sequence of ids, one `value` at a time. */
static inline uint64_t hash_combine(uint64_t key, uint64_t value)
{
    key = (key ^ value) * UINT64_C(0x9e3779b97f4a7c15);
    return key ^ key >> 29;
}
