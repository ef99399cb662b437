/* The profiler drops GPU records when its buffers fill. A launch without a kernel reveals this, and
 * the resulting gap must not count as idle time. */
#include "core/analysis/passes.h"
#include "core/analysis/tree/names.h"
#include "core/base/sort.h"

struct launch_count {
    size_t all;
    size_t lost;
};

/* A few launches lose their kernels in any trace, as when the recording stops before they run. */
static bool exceeds_tolerance(struct launch_count count)
{
    constexpr int TOLERATED_PERCENT = 10;
    return 100 * count.lost > TOLERATED_PERCENT * count.all;
}

static bool has_gpu_events(const struct nodes *nodes, uint32_t call)
{
    /* gpu_ns misses a kernel of zero duration, which is then the call's last descendant. */
    return nodes->gpu_ns[call] > 0 || node_kind_runs_on_gpu(nodes->kind[nodes->last[call]]);
}

/* A runtime call and the driver call inside it are one launch; either may own the kernel. */
static id_array list_outer_calls(const struct nodes *nodes)
{
    id_array calls = {};
    for (uint32_t node = 0; node < nodes->count; node++) {
        if (kind_is_api_call(nodes->kind[node]) &&
            !kind_is_api_call(nodes->kind[nodes->parent[node]]))
            ARRAY_PUSH(calls, node);
    }
    sort_ids_by_i64(calls.items, calls.count, nodes->start_ns);
    return calls;
}

static struct launch_count count_launches(struct trace *trace, struct launch_count *by_step)
{
    const struct nodes *nodes = &trace->nodes;
    struct launch_count total = {};
    SCOPED(id_map_free) struct id_map roles = {};
    SCOPED_FREE id_array calls = list_outer_calls(nodes);
    bool is_capturing = false;
    for (size_t i = 0; i < calls.count; i++) {
        uint32_t call = calls.items[i];
        enum name_role role = node_get_role(&roles, trace, call);
        if (role == ROLE_BEGIN_GRAPH_CAPTURE || role == ROLE_END_GRAPH_CAPTURE)
            is_capturing = role == ROLE_BEGIN_GRAPH_CAPTURE;
        if (role != ROLE_KERNEL_LAUNCH && role != ROLE_GRAPH_LAUNCH)
            continue;

        bool is_lost = !has_gpu_events(nodes, call);
        trace->info.replays_graphs |= role == ROLE_GRAPH_LAUNCH && !is_lost;
        /* A launch during a graph capture does not run. */
        trace->info.captures_graphs |= is_capturing && is_lost;
        if (is_capturing || nodes->link[call] <= 0)
            continue;
        total.all++;
        total.lost += is_lost;
        if (nodes->step[call] != NO_ID) {
            by_step[nodes->step[call]].all++;
            by_step[nodes->step[call]].lost += is_lost;
        }
    }
    return total;
}

void lost_records_find(struct trace *trace)
{
    /* Fewer launches without a kernel are not evidence of lost records. */
    constexpr int MIN_LOST_LAUNCHES = 10;
    SCOPED_FREE struct launch_count *by_step = xcalloc(trace->steps.count, sizeof(*by_step));
    struct launch_count total = count_launches(trace, by_step);

    size_t affected_step_count = 0;
    size_t empty_step_count = 0;
    for (size_t id = 0; id < trace->steps.count; id++) {
        struct launch_count count = by_step[id];
        bool is_empty = count.all > 0 && count.lost == count.all;
        trace->steps.items[id].lost_gpu_records =
            is_empty || (exceeds_tolerance(count) && count.lost >= MIN_LOST_LAUNCHES);
        affected_step_count += trace->steps.items[id].lost_gpu_records;
        empty_step_count += is_empty;
    }

    trace->info.lost_gpu_records =
        affected_step_count > 0 || (exceeds_tolerance(total) && total.lost >= MIN_LOST_LAUNCHES);

    if (total.lost > 0 && trace->gpu_events.count == 0)
        trace_warn(
            trace,
            "GPU records are missing: none of the %zu kernel launches has a recorded kernel, "
            "so there are no GPU times.",
            total.all);
    else if (empty_step_count > 0)
        trace_warn(
            trace,
            "GPU records were lost: no GPU events in %zu of %zu steps, and %zu of %zu launches "
            "have no kernel. GPU times are underestimated, and idle time is unknown.",
            empty_step_count, trace->steps.count, total.lost, total.all);
    else if (trace->info.lost_gpu_records)
        trace_warn(trace,
                   "GPU records were lost: %zu of %zu launches have no kernel. GPU times are "
                   "underestimated, and idle time is unknown.",
                   total.lost, total.all);
    else if (total.lost > 0)
        trace_note(trace, "No kernel was recorded for %zu of the %zu launches.", total.lost,
                   total.all);
}
