/* An annotation may cover only the forward pass. The rest of the iteration, such as sampling,
 * scheduling, a draft model or data loading, is part of the step too. */
#include "core/analysis/passes.h"
#include "core/analysis/steps/serving.h"
#include "core/base/statistics.h"

/* A step is truncated if it lacks more than this fraction of the median step on the host. */
constexpr double MAX_MISSING_FRACTION = 0.02;

/* Missing step numbers are steps that were not recorded. */
static void find_number_gaps(const struct trace *trace, struct step_break *breaks)
{
    const struct step *steps = trace->steps.items;
    for (size_t id = 0; id + 1 < trace->steps.count; id++) {
        int64_t number = steps[id].number;
        int64_t next_number = steps[id + 1].number;
        if (number >= 0 && next_number >= 0 && next_number - number != 1 &&
            breaks[id].kind == BREAK_NONE)
            breaks[id] = (struct step_break){BREAK_RECORDING_END, steps[id + 1].start_ns};
    }
}

static int64_t get_thread_end_ns(const struct nodes *nodes, uint32_t track)
{
    int64_t end_ns = 0;
    for (uint32_t node = 0; node < nodes->count; node++) {
        if (nodes->track[node] == track && nodes->kind[node] != NODE_ROOT)
            end_ns = max_i64(end_ns, node_end_ns(nodes, node));
    }
    return end_ns;
}

/* The part of a step after its annotation. */
struct extension {
    int64_t duration_ns;
    int64_t gpu_ns; /* the summed durations of the GPU events that it launches */
};

/* Sets each gpu_ns from the current duration_ns. */
static void measure_gpu_time(const struct trace *trace, struct extension *extensions)
{
    const struct nodes *nodes = &trace->nodes;
    for (size_t i = 0; i < trace->gpu_events.count; i++) {
        uint32_t node = trace->gpu_events.items[i].node;
        uint32_t launch = nodes->parent[node];
        size_t started_count = trace_count_steps_started(trace, nodes->start_ns[launch]);
        if (started_count == 0 || nodes->kind[launch] == NODE_ROOT)
            continue;
        struct extension *extension = &extensions[started_count - 1];
        int64_t offset_ns = nodes->start_ns[launch] - trace->steps.items[started_count - 1].end_ns;
        if (offset_ns >= 0 && offset_ns < extension->duration_ns)
            extension->gpu_ns =
                min_i64(extension->gpu_ns + nodes->duration_ns[node], INT64_MAX / 4);
    }
}

/* A step whose end was not recorded gets at most the median extension of its phase. All of the
 * remaining time would include the profiler's own shutdown. */
static void limit_open_extensions(struct trace *trace, const struct step_break *breaks,
                                  struct extension *extensions, enum step_phase phase)
{
    SCOPED_FREE time_array durations = {};
    SCOPED_FREE time_array extension_durations = {};
    SCOPED_FREE time_array gpu_times = {};
    for (size_t id = 0; id < trace->steps.count; id++) {
        const struct step *step = &trace->steps.items[id];
        if (step->phase != phase || breaks[id].kind == BREAK_RECORDING_END)
            continue;
        ARRAY_PUSH(durations, step->end_ns - step->start_ns + extensions[id].duration_ns);
        ARRAY_PUSH(extension_durations, extensions[id].duration_ns);
        ARRAY_PUSH(gpu_times, extensions[id].gpu_ns);
    }
    /* The lower median: of two extensions, the longer may be a stall. */
    double max_missing_ns = MAX_MISSING_FRACTION * (double)times_get_lower_median(&durations);
    struct extension median = {times_get_lower_median(&extension_durations),
                               times_get_lower_median(&gpu_times)};

    for (size_t id = 0; id < trace->steps.count; id++) {
        struct step *step = &trace->steps.items[id];
        if (step->phase != phase || breaks[id].kind != BREAK_RECORDING_END)
            continue;
        int64_t missing_ns = max_i64(median.duration_ns - extensions[id].duration_ns,
                                     median.gpu_ns - extensions[id].gpu_ns);
        step->is_truncated = (double)missing_ns > max_missing_ns;
        extensions[id].duration_ns = min_i64(extensions[id].duration_ns, median.duration_ns);
    }
}

void step_ends_extend(struct trace *trace, bool is_serving)
{
    SCOPED_FREE struct step_break *breaks = xcalloc(trace->steps.count, sizeof(*breaks));
    if (is_serving)
        request_waits_find(trace, breaks);
    find_number_gaps(trace, breaks);
    uint32_t last_track = trace->nodes.track[ARRAY_LAST(trace->steps).node];
    breaks[trace->steps.count - 1] =
        (struct step_break){BREAK_RECORDING_END, get_thread_end_ns(&trace->nodes, last_track)};

    struct step *steps = trace->steps.items;
    SCOPED_FREE struct extension *extensions = xcalloc(trace->steps.count, sizeof(*extensions));
    for (size_t id = 0; id < trace->steps.count; id++) {
        int64_t end_ns =
            breaks[id].kind == BREAK_NONE ? steps[id + 1].start_ns : breaks[id].start_ns;
        extensions[id].duration_ns = max_i64(0, end_ns - steps[id].end_ns);
    }
    measure_gpu_time(trace, extensions);
    for (enum step_phase phase = 0; phase <= STEP_PHASE_NONE; phase++)
        limit_open_extensions(trace, breaks, extensions, phase);
    for (size_t id = 0; id < trace->steps.count; id++)
        steps[id].end_ns += extensions[id].duration_ns;
}
