/* The tracks that a Perfetto trace describes or uses. A zeroed struct is empty. */
#pragma once

#include "core/import/perfetto/sequences.h"
#include "core/trace/trace.h"

/* Numbers are -1 and texts "" where unknown. The texts last as long as the sequences. */
struct perfetto_track {
    uint64_t uuid;
    uint64_t parent_uuid; /* 0 for none */
    int64_t process;
    int64_t thread;
    const char *name;
    const char *process_name; /* only for a process's own track */
};

struct perfetto_tracks {
    ARRAY(struct perfetto_track) list;
    struct id_map by_uuid;
    struct id_map by_process;
};

/* Both return the track's index, and add it if it is new. */
uint32_t perfetto_track_find(struct perfetto_tracks *tracks, uint64_t uuid);
uint32_t perfetto_track_describe(struct perfetto_tracks *tracks,
                                 struct perfetto_sequences *sequences,
                                 struct protobuf_reader descriptor);
/* As a host thread of `trace`. Descriptors may follow their events, so call it at the end. */
struct track perfetto_track_to_thread(const struct perfetto_tracks *tracks, uint32_t index,
                                      struct trace *trace);
void perfetto_tracks_free(struct perfetto_tracks *tracks);
