/* Classifies steps by their length and their GPU events. docs/reference/analysis.md defines the
 * roles. */
#include "core/analysis/gpu_time/gpu_time.h"
#include "core/analysis/passes.h"
#include "core/base/statistics.h"

#include <math.h>

/* Relative to the median step. */
constexpr double NEARLY_EMPTY_RATIO = 0.1;
constexpr double OUTLIER_RATIO = 1.25;
constexpr double OUTLIER_DEVIATIONS = 6;
/* Relative to the shortest or longest other step, since a job may have recurring short or long
 * steps. */
constexpr double TRUNCATED_RATIO = 0.25;
constexpr double WARM_UP_RATIO = 1.25;
/* A single other step gives no estimate of the noise. */
constexpr double TWO_STEP_WARM_UP_RATIO = 1.5;

constexpr int MAX_STUB_SPANS = 10;

struct step_window {
    enum step_role role;
    int64_t length_ns;
    int64_t compute_ns; /* the maximum over the devices; without GPU events, length_ns */
    bool is_empty;      /* it has no GPU events, in a trace that has some */
};

/* The caller frees the result. */
static struct step_window *measure_windows(const struct trace *trace, bool has_gpu_events)
{
    struct step_window *windows = xcalloc(trace->steps.count, sizeof(*windows));
    for (size_t id = 0; id < trace->steps.count; id++) {
        const struct step *step = &trace->steps.items[id];
        windows[id] = (struct step_window){.length_ns = step->length_ns,
                                           .compute_ns = has_gpu_events ? 0 : step->length_ns,
                                           .is_empty = has_gpu_events && !step->lost_gpu_records};
    }
    for (size_t i = 0; i < trace->gpu_times.count; i++) {
        const struct gpu_time *time = &trace->gpu_times.items[i];
        if (time->step == NO_ID)
            continue;
        struct step_window *window = &windows[time->step];
        window->compute_ns = max_i64(window->compute_ns, time->breakdown.computation_ns);
        window->is_empty &= time->breakdown.busy_ns == 0;
    }
    return windows;
}

/* Statistics over the non-empty steps whose role is still STEP_TYPICAL. */
struct baseline {
    size_t count;
    struct statistics lengths_ns;
    double median_deviation_ns;
    double median_compute_ns;
};

static struct baseline compute_baseline(const struct step_window *windows, size_t count)
{
    SCOPED_FREE double *lengths_ns = xcalloc(count + 1, sizeof(*lengths_ns));
    SCOPED_FREE double *compute_ns = xcalloc(count + 1, sizeof(*compute_ns));
    size_t used_count = 0;
    for (size_t i = 0; i < count; i++) {
        if (windows[i].role != STEP_TYPICAL || windows[i].is_empty)
            continue;
        lengths_ns[used_count] = (double)windows[i].length_ns;
        compute_ns[used_count++] = (double)windows[i].compute_ns;
    }
    struct baseline baseline = {.count = used_count,
                                .lengths_ns = statistics_compute(lengths_ns, used_count),
                                .median_compute_ns =
                                    statistics_compute(compute_ns, used_count).median};
    for (size_t i = 0; i < used_count; i++)
        lengths_ns[i] = fabs(lengths_ns[i] - baseline.lengths_ns.median);
    baseline.median_deviation_ns = statistics_compute(lengths_ns, used_count).median;
    return baseline;
}

static void assign_role(struct step_window *window, enum step_role role)
{
    if (window->role == STEP_TYPICAL)
        window->role = role;
}

/* A long empty step between non-empty steps is a stall, except in a serving engine, where it is a
 * wait for requests. */
static void classify_empty_steps(struct step_window *windows, size_t count, bool is_serving)
{
    for (size_t i = 0; i < count && windows[i].is_empty; i++)
        assign_role(&windows[i], STEP_INCOMPLETE);
    for (size_t i = count; i > 0 && windows[i - 1].is_empty; i--)
        assign_role(&windows[i - 1], STEP_INCOMPLETE);
    double min_stall_ns = NEARLY_EMPTY_RATIO * compute_baseline(windows, count).lengths_ns.median;
    for (size_t i = 0; i < count; i++) {
        if (windows[i].is_empty && (is_serving || (double)windows[i].length_ns < min_stall_ns))
            assign_role(&windows[i], STEP_INCOMPLETE);
    }
}

/* The compute time and length of a step with lost records are lower bounds. They can still show
 * that an intact first or last step is atypical, which would otherwise be the only step counted. */
static void classify_intact_boundary_steps(const struct trace *trace, struct step_window *windows)
{
    size_t count = trace->steps.count;
    const struct step *steps = trace->steps.items;
    double min_compute_ns = NEARLY_EMPTY_RATIO * compute_baseline(windows, count).median_compute_ns;
    const size_t ends[] = {0, count - 1};
    for (size_t i = 0; i < COUNT_OF(ends); i++) {
        if (!steps[ends[i]].lost_gpu_records &&
            (double)windows[ends[i]].compute_ns < min_compute_ns)
            assign_role(&windows[ends[i]], STEP_INCOMPLETE);
    }
    /* Use its CPU duration, to which the other steps' windows may have shrunk. */
    struct baseline later = compute_baseline(windows + 1, count - 1);
    if (!steps[0].lost_gpu_records && later.count > 1 &&
        (double)(steps[0].end_ns - steps[0].start_ns) >
            TWO_STEP_WARM_UP_RATIO * later.lengths_ns.max)
        assign_role(&windows[0], STEP_WARM_UP);
}

/* Durations cannot distinguish a step and a stub from a warm-up and a step, but a stub has few
 * spans. */
static bool is_second_step_repetition(const struct trace *trace)
{
    size_t spans[2] = {};
    for (uint32_t node = 0; node < trace->nodes.count; node++) {
        if (trace->nodes.step[node] < COUNT_OF(spans))
            spans[trace->nodes.step[node]]++;
    }
    return spans[1] > MAX_STUB_SPANS && 2 * spans[1] >= spans[0];
}

/* Only the first and last step can be excluded: an atypical step between them is real. */
static void classify_boundary_steps(const struct trace *trace, struct step_window *windows)
{
    size_t count = trace->steps.count;
    struct step_window *first = &windows[0];
    struct step_window *last = &windows[count - 1];
    double min_compute_ns = NEARLY_EMPTY_RATIO * compute_baseline(windows, count).median_compute_ns;
    if ((double)first->compute_ns < min_compute_ns)
        assign_role(first, STEP_INCOMPLETE);
    if ((double)last->compute_ns < min_compute_ns &&
        !(count == 2 && is_second_step_repetition(trace)))
        assign_role(last, STEP_INCOMPLETE);

    /* Of two steps that differ, it is as likely that the first is a warm-up. */
    struct baseline earlier = compute_baseline(windows, count - 1);
    if (earlier.count > 1 && (double)last->length_ns < TRUNCATED_RATIO * earlier.lengths_ns.min)
        assign_role(last, STEP_INCOMPLETE);

    struct baseline later = compute_baseline(windows + 1, count - 1);
    double ratio = later.count > 1 ? WARM_UP_RATIO : TWO_STEP_WARM_UP_RATIO;
    if (later.count > 0 && (double)first->length_ns > ratio * later.lengths_ns.max)
        assign_role(first, STEP_WARM_UP);
}

static void classify_outliers(struct step_window *windows, size_t count)
{
    struct baseline baseline = compute_baseline(windows, count);
    double median_ns = baseline.lengths_ns.median;
    double limit_ns = fmax(OUTLIER_RATIO * median_ns,
                           median_ns + OUTLIER_DEVIATIONS * baseline.median_deviation_ns);
    for (size_t i = 0; baseline.count >= 3 && i < count; i++) {
        if ((double)windows[i].length_ns > limit_ns)
            assign_role(&windows[i], STEP_OUTLIER);
    }
}

static void classify_lost_records(const struct trace *trace, struct step_window *windows)
{
    for (size_t i = 0; i < trace->steps.count; i++) {
        if (trace->steps.items[i].lost_gpu_records)
            assign_role(&windows[i], STEP_LOST_RECORDS);
    }
}

/* A truncated step would bias the step time low, so it counts only if no complete step does. */
static void classify_truncated_steps(const struct trace *trace, struct step_window *windows)
{
    const struct step *steps = trace->steps.items;
    bool has_complete_step = false;
    for (size_t i = 0; i < trace->steps.count; i++)
        has_complete_step |= windows[i].role == STEP_TYPICAL && !steps[i].is_truncated;
    for (size_t i = 0; has_complete_step && i < trace->steps.count; i++) {
        if (steps[i].is_truncated)
            assign_role(&windows[i], STEP_INCOMPLETE);
    }
}

static bool has_intact_step(const struct trace *trace, const struct step_window *windows)
{
    for (size_t i = 0; i < trace->steps.count; i++) {
        if (windows[i].role == STEP_TYPICAL && !windows[i].is_empty &&
            !trace->steps.items[i].lost_gpu_records)
            return true;
    }
    return false;
}

void step_roles_assign(struct trace *trace)
{
    size_t count = trace->steps.count;
    bool has_gpu_events = gpu_time_find_busiest(trace) != nullptr;
    SCOPED_FREE struct step_window *windows = measure_windows(trace, has_gpu_events);
    bool is_serving = false;
    bool has_lost_records = false;
    for (size_t i = 0; i < count; i++) {
        is_serving |= trace->steps.items[i].phase != STEP_PHASE_NONE;
        has_lost_records |= has_gpu_events && trace->steps.items[i].lost_gpu_records;
    }
    /* A serving engine's steps differ with their batches, so none of them is unusual. */
    bool are_comparable = count > 1 && !is_serving;
    classify_empty_steps(windows, count, is_serving);
    if (has_lost_records && are_comparable)
        classify_intact_boundary_steps(trace, windows);
    /* If no step is intact, those with lost records must give the step time. They are then
     * classified last, so that a warm-up step is still detected. */
    if (has_lost_records && has_intact_step(trace, windows))
        classify_lost_records(trace, windows);
    if (are_comparable)
        classify_boundary_steps(trace, windows);
    if (has_lost_records)
        classify_lost_records(trace, windows);
    classify_truncated_steps(trace, windows);
    if (are_comparable)
        classify_outliers(windows, count);
    for (size_t i = 0; i < count; i++)
        trace->steps.items[i].role = windows[i].role;
}
