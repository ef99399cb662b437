/* Idle sources: what idle time and critical-path time are attributed to. They are the rows of the
 * table wait_sites. */
#pragma once

#include "core/db/encoding/wait_cause.h"
#include "core/db/writer.h"
#include "core/trace/trace.h"

struct idle_source {
    enum wait_cause cause;
    uint32_t name; /* in the trace's strings, or NO_ID; `line` too */
    uint32_t module;
    uint32_t line;
    uint32_t node;
    int64_t longest_ns; /* the time attributed to `node`, the longest example */
    int64_t path_ns;
};

struct idle_sources {
    ARRAY(struct idle_source) list;
    struct id_map ids[CAUSE_COUNT];
    struct id_map lines; /* (module, line) -> a 32-bit id of the pair */
};

/* `sources` is zeroed. */
void idle_sources_init(struct idle_sources *sources);
/* Returns the id of the source, and adds it if it is new. Only CAUSE_SYNC has a `line`. */
uint32_t idle_sources_intern(struct idle_sources *sources, enum wait_cause cause, uint32_t name,
                             uint32_t module, uint32_t line);
/* The source for the GPU event or launch call `node`, or for the wait before it. */
uint32_t idle_sources_intern_event(struct idle_sources *sources, const struct nodes *nodes,
                                   enum wait_cause cause, uint32_t node);
void idle_sources_write(const struct idle_sources *sources, struct db_writer *writer);
void idle_sources_free(struct idle_sources *sources);

static inline void idle_sources_update_example(struct idle_sources *sources, uint32_t id,
                                               uint32_t node, int64_t time_ns)
{
    struct idle_source *source = &sources->list.items[id];
    if (time_ns > source->longest_ns) {
        source->longest_ns = time_ns;
        source->node = node;
    }
}
