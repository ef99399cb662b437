/* Finds which captured graph a launch replays, and which captured launch each event repeats. */
#pragma once

#include "core/analysis/graphs/library.h"

struct replayed_event {
    uint32_t kernel_name; /* in the library's pool; NO_ID if it is not there */
    uint32_t is_kernel;   /* as wide as the name, so that events can be compared as bytes */
};

struct replay {
    const struct replayed_event *events; /* in time order */
    size_t count;
    int64_t tokens; /* of its serving step; -1 if unknown */
};

struct graph_match {
    const struct captured_graph *graph; /* nullptr unless the matches all have the same shapes */
    bool has_unique_modules;            /* false if several modules match, as identical layers do */
    uint32_t *launches;                 /* by event: an index in the graph's launches, or NO_ID */
};

/* The caller frees `launches`. */
struct graph_match graph_match_find(const struct graph_library *library,
                                    const struct replay *replay);
