/* PyTorch records the GPU only while it records the CPU. A GPU event far outside that range is
 * corrupt, and one such event would dominate the trace's totals. */
#include "core/analysis/passes.h"
#include "core/analysis/tree/names.h"
#include "core/base/text.h"

/* The GPU may lag behind the CPU by the larger of MIN_MARGIN_NS and MARGIN_LENGTHS times the length
 * of the recording. */
constexpr int64_t MIN_MARGIN_NS = 60'000'000'000;

constexpr int MARGIN_LENGTHS = 10;

struct bounds {
    int64_t first_ns;
    int64_t last_ns;
};

static bool is_outside(struct bounds bounds, int64_t time_ns)
{
    return time_ns < bounds.first_ns || time_ns > bounds.last_ns;
}

/* False if nothing of the host was recorded. */
static bool find_bounds(const struct nodes *nodes, struct bounds *bounds)
{
    struct bounds host = {INT64_MAX, INT64_MIN};
    for (uint32_t node = 0; node < nodes->count; node++) {
        if (nodes->kind[node] != NODE_OPERATOR && !kind_is_api_call(nodes->kind[node]))
            continue;
        host.first_ns = min_i64(host.first_ns, nodes->start_ns[node]);
        host.last_ns = max_i64(host.last_ns, node_end_ns(nodes, node));
    }
    if (host.first_ns > host.last_ns)
        return false;
    int64_t margin_ns = max_i64(MIN_MARGIN_NS, MARGIN_LENGTHS * (host.last_ns - host.first_ns));
    *bounds = (struct bounds){host.first_ns - margin_ns, host.last_ns + margin_ns};
    return true;
}

/* If at least half are out of range, the CPU records are missing or use another clock. */
static bool has_few_out_of_range(const struct nodes *nodes, struct bounds bounds)
{
    size_t event_count = 0;
    size_t out_of_range_count = 0;
    for (uint32_t node = 0; node < nodes->count; node++) {
        if (!node_kind_runs_on_gpu(nodes->kind[node]))
            continue;
        event_count++;
        out_of_range_count += is_outside(bounds, nodes->start_ns[node]) ||
                              is_outside(bounds, node_end_ns(nodes, node));
    }
    return out_of_range_count > 0 && 2 * out_of_range_count < event_count;
}

void out_of_range_events_repair(struct trace *trace)
{
    struct nodes *nodes = &trace->nodes;
    struct bounds bounds;
    if (!is_pytorch_trace(trace) || !find_bounds(nodes, &bounds) ||
        !has_few_out_of_range(nodes, bounds))
        return;

    size_t count = nodes->count;
    SCOPED_FREE uint32_t *retained = id_column_new(count);
    size_t retained_count = 0;
    size_t zeroed_count = 0;
    for (uint32_t node = 0; node < nodes->count; node++) {
        bool is_gpu_event = node_kind_runs_on_gpu(nodes->kind[node]);
        if (is_gpu_event && is_outside(bounds, nodes->start_ns[node]))
            continue;
        if (is_gpu_event && is_outside(bounds, node_end_ns(nodes, node))) {
            nodes->duration_ns[node] = 0;
            zeroed_count++;
        }
        retained[retained_count++] = node;
    }
    trace_reorder_nodes(trace, retained, retained_count);
    if (retained_count < count)
        trace_warn(trace,
                   "Dropped %zu GPU event%s with an invalid timestamp, far outside the recorded "
                   "CPU activity. Their time is missing from every total.",
                   count - retained_count, get_plural_suffix(count - retained_count));
    if (zeroed_count > 0)
        trace_warn(trace,
                   "Set the duration of %zu GPU event%s to zero: the recorded end is far outside "
                   "the recorded CPU activity.",
                   zeroed_count, get_plural_suffix(zeroed_count));
}
