#include "core/import/perfetto/tracks.h"

#include "core/base/algorithms.h"
#include "core/trace/builder.h"

#include <inttypes.h>
#include <stdio.h>

/* Field numbers, by message. */
constexpr int TRACK_UUID = 1;
constexpr int TRACK_NAME = 2;
constexpr int TRACK_PROCESS = 3;
constexpr int TRACK_THREAD = 4;
constexpr int TRACK_PARENT = 5;
constexpr int TRACK_STATIC_NAME = 10;
constexpr int TRACK_ATRACE_NAME = 13;

constexpr int PROCESS_PID = 1;
constexpr int PROCESS_NAME = 6;

constexpr int THREAD_PID = 1;
constexpr int THREAD_TID = 2;
constexpr int THREAD_NAME = 5;

/* Also ends a cycle of parents. */
constexpr int MAX_ANCESTORS = 16;
/* Many tracks may share one long name, so the work for each must not follow its length. */
constexpr int MAX_NAME_BYTES = 1024;

uint32_t perfetto_track_find(struct perfetto_tracks *tracks, uint64_t uuid)
{
    return ARRAY_GET_OR_ADD(tracks->list, &tracks->by_uuid, uuid,
                            (struct perfetto_track){uuid, 0, -1, -1, "", ""});
}

static const char *intern_name(struct perfetto_sequences *sequences, struct protobuf_field field)
{
    if (field.length > MAX_NAME_BYTES)
        field.length = MAX_NAME_BYTES;
    return string_pool_text(&sequences->texts, perfetto_intern_text(sequences, &field));
}

static void read_process(struct perfetto_track *track, struct perfetto_sequences *sequences,
                         struct protobuf_reader process)
{
    for (struct protobuf_field field; protobuf_next(&process, &field);) {
        if (field.number == PROCESS_PID)
            track->process = (uint32_t)field.value;
        else if (field.number == PROCESS_NAME)
            track->process_name = intern_name(sequences, field);
    }
}

static void read_thread(struct perfetto_track *track, struct perfetto_sequences *sequences,
                        struct protobuf_reader thread)
{
    for (struct protobuf_field field; protobuf_next(&thread, &field);) {
        if (field.number == THREAD_PID)
            track->process = (uint32_t)field.value;
        else if (field.number == THREAD_TID)
            track->thread = (uint32_t)field.value;
        else if (field.number == THREAD_NAME)
            track->name = intern_name(sequences, field);
    }
}

uint32_t perfetto_track_describe(struct perfetto_tracks *tracks,
                                 struct perfetto_sequences *sequences,
                                 struct protobuf_reader descriptor)
{
    uint32_t index =
        perfetto_track_find(tracks, protobuf_get_member(&descriptor, TRACK_UUID).value);
    struct perfetto_track *track = &tracks->list.items[index];
    for (struct protobuf_field field; protobuf_next(&descriptor, &field);) {
        if (field.number == TRACK_NAME || field.number == TRACK_STATIC_NAME ||
            field.number == TRACK_ATRACE_NAME)
            track->name = intern_name(sequences, field);
        else if (field.number == TRACK_PARENT)
            track->parent_uuid = field.value;
        else if (field.number == TRACK_THREAD)
            read_thread(track, sequences, protobuf_enter(&descriptor, &field));
        else if (field.number == TRACK_PROCESS)
            read_process(track, sequences, protobuf_enter(&descriptor, &field));
    }
    if (*track->process_name != '\0')
        id_map_put(&tracks->by_process, (uint64_t)track->process, index);
    return index;
}

static int64_t find_process(const struct perfetto_tracks *tracks,
                            const struct perfetto_track *track)
{
    for (int i = 0; i < MAX_ANCESTORS && track->process < 0 && track->parent_uuid != 0; i++) {
        uint32_t parent = id_map_get(&tracks->by_uuid, track->parent_uuid);
        if (parent == NO_ID)
            break;
        track = &tracks->list.items[parent];
    }
    return track->process;
}

struct track perfetto_track_to_thread(const struct perfetto_tracks *tracks, uint32_t index,
                                      struct trace *trace)
{
    const struct perfetto_track *described = &tracks->list.items[index];
    struct track track = {
        .process = find_process(tracks, described),
        .thread = described->thread,
        .name = trace_intern(trace, described->name),
    };
    uint32_t process = id_map_get(&tracks->by_process, (uint64_t)track.process);
    if (process != NO_ID)
        track.process_name = trace_intern(trace, tracks->list.items[process].process_name);
    if (track.name == EMPTY_STRING && track.thread < 0) {
        SCOPED_FREE char *name = xasprintf("track %" PRIu64, described->uuid);
        track.name = trace_intern(trace, name);
    }
    return track;
}

void perfetto_tracks_free(struct perfetto_tracks *tracks)
{
    ARRAY_FREE(tracks->list);
    id_map_free(&tracks->by_uuid);
    id_map_free(&tracks->by_process);
}
