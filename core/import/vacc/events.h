/* Interprets the events of a vacc log. An end event states its span's duration in its arguments,
 * and that counts, not the time between the log's lines. Add events in any order, then finish. */
#pragma once

#include "core/import/chrome/event.h"
#include "core/import/chrome/rows.h"

struct vacc_event {
    int64_t time_ns;
    int64_t duration_ns; /* NO_NUMBER unless it is stated */
    uint32_t row;
    uint32_t name;
    uint32_t category;
    uint32_t args;
    char phase; /* B, E or X */
};

struct vacc_arguments {
    int64_t duration_ns;
    uint32_t others; /* in `trace.args` */
};

/* Zero all but `trace` to start. */
struct vacc_events {
    struct trace *trace;
    struct chrome_rows rows;
    ARRAY(struct vacc_event) list;
    size_t begin_count;
    struct string_pool argument_texts;
    ARRAY(struct vacc_arguments) arguments; /* by the id of their text */
    uint64_t invalid_time_count;
};

void vacc_events_add(struct vacc_events *events, struct chrome_event *parsed);
/* Adds the spans and their tracks to the trace, and warns of events that make none. */
void vacc_events_finish(struct vacc_events *events);
void vacc_events_free(struct vacc_events *events);

/* How many spans have begun, or how many have ended if that is more. */
static inline size_t vacc_events_count_spans(const struct vacc_events *events)
{
    size_t end_count = events->list.count - events->begin_count;
    return end_count > events->begin_count ? end_count : events->begin_count;
}
