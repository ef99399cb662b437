/* Each step's critical path: the chain that leads to the end of its window, back to the start. */
#include "core/analysis/waits/path_tree.h"

/* By step: the last to end of its events that start in its window. */
static uint32_t *find_last_events(const struct waits *waits)
{
    const struct trace *trace = waits->trace;
    uint32_t *last_events = id_column_new(trace->steps.count);
    for (size_t i = 0; i < trace->gpu_events.count; i++) {
        uint32_t event = waits->event_index.by_end[i];
        uint32_t node = trace->gpu_events.items[event].node;
        uint32_t step = trace->nodes.step[node];
        if (step != NO_ID &&
            trace->nodes.start_ns[node] < step_get_window_end_ns(&trace->steps.items[step]))
            last_events[step] = event;
    }
    return last_events;
}

static uint32_t follow_step(struct path_tree *tree, const struct step *step, uint32_t event)
{
    const struct waits *waits = tree->waits;
    /* Without step annotations, the recording may continue after the job. */
    int64_t host_end_ns = step->node != NO_ID ? step->end_ns : waits->host.end_ns;
    if (event != NO_ID && waits->event_index.end_ns[event] >= host_end_ns)
        return path_tree_follow(tree, step_get_window_end_ns(step),
                                waits->event_index.end_ns[event], event);
    return path_tree_follow(tree, step_get_window_end_ns(step), host_end_ns, NO_ID);
}

static void add_time(struct idle_sources *sources, int64_t *causes_ns, uint32_t source,
                     int64_t time_ns)
{
    sources->list.items[source].path_ns += time_ns;
    causes_ns[sources->list.items[source].cause] += time_ns;
}

static void sum_path(const struct path_tree *tree, uint32_t id, const struct step *step,
                     int64_t *causes_ns)
{
    struct idle_sources *sources = &tree->waits->sources;
    int64_t now_ns = step_get_window_end_ns(step);
    for (; id != NO_ID && now_ns > step->window_start_ns; id = tree->chunks.items[id].next) {
        const struct path_chunk *chunk = &tree->chunks.items[id];
        struct path_chunk_reader reader =
            path_chunk_open(tree->packed.bytes + chunk->offset, chunk->length, chunk->end_ns);
        while (now_ns > step->window_start_ns && path_chunk_read_segment(&reader)) {
            int64_t start_ns = max_i64(reader.segment.start_ns, step->window_start_ns);
            if (start_ns < now_ns) {
                add_time(sources, causes_ns, reader.segment.origin, now_ns - start_ns);
                now_ns = start_ns;
            }
        }
    }
    add_time(sources, causes_ns, IDLE_SOURCE_UNKNOWN, now_ns - step->window_start_ns);
}

static void write_step(struct path_tree *tree, uint32_t id, uint32_t last_event,
                       struct db_writer *writer)
{
    const struct step *step = &tree->waits->trace->steps.items[id];
    uint32_t chunk = follow_step(tree, step, last_event);
    DB_INSERT(writer, trace_path_steps, .step = id, .start_ns = step->window_start_ns,
              .duration_ns = step->length_ns, .leg = chunk);

    int64_t causes_ns[CAUSE_COUNT] = {};
    sum_path(tree, chunk, step, causes_ns);
    for (enum wait_cause cause = 0; cause < CAUSE_COUNT; cause++) {
        if (causes_ns[cause] != 0)
            DB_INSERT(writer, trace_path_causes, .step = id, .cause = cause,
                      .time_ns = causes_ns[cause]);
    }
}

void critical_paths_write(struct waits *waits, struct db_writer *writer)
{
    const struct trace *trace = waits->trace;
    if (trace->info.omits_gpu_work)
        return;
    SCOPED(path_tree_free) struct path_tree tree = path_tree_new(waits);
    /* Chunks without segments also point into the buffer, so it must be allocated. */
    buffer_reserve(&tree.packed, 1);
    SCOPED_FREE uint32_t *last_events = find_last_events(waits);
    for (uint32_t id = 0; id < trace->steps.count; id++) {
        if (!trace->steps.items[id].lost_gpu_records)
            write_step(&tree, id, last_events[id], writer);
    }
    for (uint32_t id = 0; id < tree.chunks.count; id++) {
        const struct path_chunk *chunk = &tree.chunks.items[id];
        DB_INSERT(writer, trace_path_legs, .id = id, .next = db_id(chunk->next),
                  .collective = db_id(chunk->collective), .end_ns = chunk->end_ns,
                  .segments = {tree.packed.bytes + chunk->offset, chunk->length});
    }
}
