#include "core/import/common/span_pairs.h"

#include "core/base/text.h"
#include "core/import/common/activities.h"
#include "core/import/common/occurrences.h"
#include "core/import/common/span_stack.h"

#include <stdckdint.h>

/* A duration that marks a span to drop. */
constexpr int64_t UNUSABLE = INT64_MIN;

struct pairing {
    const struct pair_event *events;
    struct trace *trace;
    struct span_stack stack;
    int64_t last_time_ns;
    size_t extended_count;
    size_t dropped_count;
    size_t unmatched_end_count;
};

/* The file's order is the better guide where it makes sense: it breaks timestamp ties. */
static bool is_nested_in_file_order(const struct pairing *pairing, const uint32_t *ids,
                                    size_t count, id_array *open)
{
    open->count = 0;
    for (size_t i = 0; i < count; i++) {
        const struct pair_event *event = &pairing->events[ids[i]];
        if (open->count > 0 && event->time_ns < pairing->events[ARRAY_LAST(*open)].time_ns)
            return false;
        if (!event->is_end)
            ARRAY_PUSH(*open, ids[i]);
        else if (open->count > 0)
            open->count--;
        else
            return false;
    }
    return true;
}

static bool end_span(struct pairing *pairing, uint32_t node, int64_t end_ns)
{
    struct nodes *nodes = &pairing->trace->nodes;
    int64_t duration_ns;
    if (ckd_sub(&duration_ns, end_ns, nodes->start_ns[node]) || duration_ns > MAX_DURATION_NS)
        return false;
    nodes->duration_ns[node] = duration_ns;
    return true;
}

static void drop_span(struct pairing *pairing, uint32_t node)
{
    pairing->trace->nodes.duration_ns[node] = UNUSABLE;
    pairing->dropped_count++;
}

static void close_span(struct pairing *pairing, const struct pair_event *end)
{
    struct trace *trace = pairing->trace;
    uint32_t node = span_stack_pop(&pairing->stack, end)->node;
    if (node == NO_ID)
        return;
    trace->nodes.args[node] = args_merge(trace, trace->nodes.args[node], end->args);
    if (!end_span(pairing, node, end->time_ns))
        drop_span(pairing, node);
}

/* A host range still contains its children. A guessed GPU time would only be a wrong number. */
static void close_unfinished_span(struct pairing *pairing, uint32_t node)
{
    if (node == NO_ID)
        return;
    if (!node_kind_runs_on_gpu(pairing->trace->nodes.kind[node]) &&
        end_span(pairing, node, pairing->last_time_ns))
        pairing->extended_count++;
    else
        drop_span(pairing, node);
}

static bool is_time_ordered(const struct pairing *pairing, const uint32_t *ids, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        if (pairing->events[ids[i]].time_ns < pairing->events[ids[i - 1]].time_ns)
            return false;
    }
    return true;
}

static void pair_row(struct pairing *pairing, const uint32_t *ids, size_t count)
{
    struct span_stack *stack = &pairing->stack;
    span_stack_start_row(stack, is_time_ordered(pairing, ids, count));
    for (size_t i = 0; i < count; i++) {
        const struct pair_event *event = &pairing->events[ids[i]];
        if (!event->is_end)
            span_stack_push(stack, event);
        else if (stack->open.count > 0)
            close_span(pairing, event);
        else
            pairing->unmatched_end_count++;
    }
    for (size_t i = 0; i < stack->open.count; i++)
        close_unfinished_span(pairing, stack->open.items[i].begin->node);
    span_stack_finish_row(stack);
}

static int64_t find_last_time_ns(const struct span_pairs *pairs, const struct nodes *nodes)
{
    int64_t last_ns = INT64_MIN;
    for (size_t i = 0; i < pairs->events.count; i++)
        last_ns = max_i64(last_ns, pairs->events.items[i].time_ns);
    for (uint32_t node = 0; node < nodes->count; node++)
        last_ns = max_i64(last_ns, node_end_ns(nodes, node));
    return last_ns;
}

static void remove_dropped_spans(struct trace *trace)
{
    SCOPED_FREE uint32_t *retained = id_column_new(trace->nodes.count);
    size_t count = 0;
    for (uint32_t node = 0; node < trace->nodes.count; node++) {
        if (trace->nodes.duration_ns[node] != UNUSABLE)
            retained[count++] = node;
    }
    trace_reorder_nodes(trace, retained, count);
}

static void warn_unmatched_events(const struct pairing *pairing)
{
    REPORT_COUNT(trace_warn, pairing->trace, pairing->extended_count,
                 "Extended %zu span%s without an end event to the end of the trace; such "
                 "durations are estimates.");
    REPORT_COUNT(trace_warn, pairing->trace, pairing->dropped_count,
                 "Dropped %zu span%s without a usable end event; that time is missing from the "
                 "totals.");
    REPORT_COUNT(trace_warn, pairing->trace, pairing->unmatched_end_count,
                 "Ignored %zu end event%s without a beginning; such spans are missing.");
}

static void pair_rows(struct pairing *pairing, size_t count, size_t row_count)
{
    SCOPED_FREE uint32_t *ids = id_column_new(count);
    SCOPED_FREE uint32_t *rows = id_column_new(count);
    SCOPED_FREE int64_t *times_ns = xreallocarray(nullptr, count, sizeof(*times_ns));
    for (uint32_t id = 0; id < count; id++) {
        ids[id] = id;
        rows[id] = pairing->events[id].row;
        times_ns[id] = pairing->events[id].time_ns;
    }
    SCOPED_FREE id_array open = {};
    SCOPED_FREE uint32_t *offsets = sort_ids_by_group(ids, count, rows, row_count);
    for (size_t row = 0; row < row_count; row++) {
        uint32_t *row_ids = ids + offsets[row];
        size_t row_length = offsets[row + 1] - offsets[row];
        if (!is_nested_in_file_order(pairing, row_ids, row_length, &open))
            sort_ids_by_i64(row_ids, row_length, times_ns);
        pair_row(pairing, row_ids, row_length);
    }
}

void span_pairs_resolve(const struct span_pairs *pairs, struct trace *trace, size_t row_count)
{
    if (pairs->events.count == 0)
        return;
    struct pairing pairing = {
        .events = pairs->events.items,
        .trace = trace,
        .stack = span_stack_create(trace),
        .last_time_ns = find_last_time_ns(pairs, &trace->nodes),
    };
    pair_rows(&pairing, pairs->events.count, row_count);
    if (pairing.dropped_count > 0)
        remove_dropped_spans(trace);
    warn_unmatched_events(&pairing);
    span_stack_report_ambiguity(&pairing.stack, trace);
    span_stack_free(&pairing.stack);
}
