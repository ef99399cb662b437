/* A Chrome trace's asynchronous spans. They belong to a process and may overlap freely, so each
 * category gets as many rows as it needs to show them side by side. */
#pragma once

#include "core/import/chrome/rows.h"

struct async_event {
    int64_t time_ns;
    int64_t id;
    uint32_t row;
    uint32_t name;
    uint32_t category;
    uint32_t args;
    bool is_end;
};

typedef ARRAY(struct async_event) async_events;

/* Pairs the events by process, category, name and id, and adds a span for each pair, on new rows.
 * Returns the number of spans. */
size_t async_spans_add(const async_events *events, struct chrome_rows *rows, struct trace *trace);
