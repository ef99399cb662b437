/* The definition of step time: each step's length, which steps count, and their median and mean.
 * All other code reads the result, from the trace or from the tables of schema/trace/steps.sql. */
#include "core/analysis/gpu_time/gpu_time.h"
#include "core/analysis/passes.h"
#include "core/base/sort.h"

/* The device that finishes last sets both ends, so that consecutive windows do not overlap. */
static void measure_windows(struct trace *trace)
{
    struct step *steps = trace->steps.items;
    for (size_t id = 0; id < trace->steps.count; id++) {
        steps[id].window_start_ns = steps[id].start_ns;
        steps[id].length_ns = steps[id].end_ns - steps[id].start_ns;
    }
    for (size_t i = 0; i < trace->gpu_times.count; i++) {
        const struct gpu_time *time = &trace->gpu_times.items[i];
        if (time->step == NO_ID)
            continue;
        struct step *step = &steps[time->step];
        int64_t end_ns = max_i64(step_get_window_end_ns(step), time->start_ns + time->total_ns);
        step->window_start_ns = max_i64(step->window_start_ns, time->start_ns);
        step->length_ns = end_ns - step->window_start_ns;
    }
}

/* Only the steps with the highest priority in a trace count, so at least one does. */
static int get_role_priority(enum step_role role)
{
    if (role == STEP_TYPICAL || role == STEP_OUTLIER)
        return 2;
    return role == STEP_LOST_RECORDS ? 1 : 0;
}

static void measure_counted_steps(struct trace *trace)
{
    struct step *steps = trace->steps.items;
    int64_t max_priority = 0;
    for (size_t id = 0; id < trace->steps.count; id++)
        max_priority = max_i64(max_priority, get_role_priority(steps[id].role));

    SCOPED_FREE uint32_t *ids = id_column_new(trace->steps.count);
    SCOPED_FREE int64_t *lengths_ns = xcalloc(trace->steps.count, sizeof(*lengths_ns));
    size_t count = 0;
    double sum_ns = 0;
    for (uint32_t id = 0; id < trace->steps.count; id++) {
        lengths_ns[id] = steps[id].length_ns;
        steps[id].is_counted = get_role_priority(steps[id].role) == max_priority;
        if (steps[id].is_counted) {
            ids[count++] = id;
            sum_ns += (double)lengths_ns[id];
        }
    }
    sort_ids_by_i64(ids, count, lengths_ns);
    trace->step_statistics = (struct step_statistics){
        .counted_steps = count, .median_step = ids[count / 2], .mean_ns = sum_ns / (double)count};
}

void step_time_measure(struct trace *trace)
{
    measure_windows(trace);
    step_roles_assign(trace);
    measure_counted_steps(trace);
}
