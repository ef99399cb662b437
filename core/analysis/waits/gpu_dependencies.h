/* What each GPU event waited for. A trace records no dependencies, so they are inferred from
 * timestamps: of all possible predecessors, the last to finish caused the delay. */
#pragma once

#include "core/analysis/gpu_time/gpu_time.h"
#include "core/db/encoding/wait_cause.h"

/* Before any time of an analysed trace. */
constexpr int64_t NO_LAUNCH = -1;

/* An event is an index in the trace's gpu_events. */
struct gpu_event_index {
    const struct trace *trace;
    int64_t *end_ns;     /* by event */
    int64_t *launch_ns;  /* by event: the start of its launch, or NO_LAUNCH */
    uint32_t *previous;  /* by event: of those before it on its stream, the last to end */
    uint32_t *by_end;    /* all events */
    uint32_t *by_launch; /* all events, those without a launch first */
};

struct gpu_event_index gpu_event_index_build(const struct trace *trace);
void gpu_event_index_free(struct gpu_event_index *index);

struct start_delay {
    enum wait_cause cause; /* of the time until it started: launch, queue, stream or unknown */
    uint32_t event;        /* the predecessor; NO_ID if it waited for its launch, or for nothing */
};

struct start_delay gpu_event_explain_delay(const struct gpu_event_index *index, uint32_t event);
/* The event that a call from `from_ns` to `until_ns` may have waited for: the last to end during
 * the call, of those launched by `from_ns`. NO_ID if there is none. */
uint32_t gpu_event_find_awaited(const struct gpu_event_index *index, int64_t from_ns,
                                int64_t until_ns);
/* When the first launch at or after `time_ns` began; INT64_MAX if there is none. */
int64_t gpu_event_find_next_launch_ns(const struct gpu_event_index *index, int64_t time_ns);

static inline int64_t gpu_event_get_start_ns(const struct gpu_event_index *index, uint32_t event)
{
    return index->trace->nodes.start_ns[index->trace->gpu_events.items[event].node];
}
