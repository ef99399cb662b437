#include "core/import/chrome/async_spans.h"

#include "core/base/algorithms.h"
#include "core/import/common/activities.h"
#include "core/import/common/span_pairs.h"

/* Further concurrent spans are dropped. */
constexpr int MAX_LANES = 256;
constexpr int MAX_LABEL_BYTES = 200;

struct lane {
    uint32_t row;
    int64_t end_ns;
};

typedef ARRAY(struct lane) lanes;

struct lane_allocator {
    struct chrome_rows *rows;
    struct trace *trace;
    struct id_map group_of_key; /* by process and category */
    ARRAY(lanes) groups;
};

/* For each beginning its end, and NO_ID for all other events. The caller frees them. */
static uint32_t *find_ends(const async_events *events, const uint32_t *order,
                           const struct chrome_rows *rows)
{
    uint32_t *ends = id_column_new(events->count);
    SCOPED_FREE uint32_t *outer = id_column_new(events->count);
    SCOPED_FREE uint32_t *innermost = id_column_new(events->count); /* by key */
    SCOPED(string_pool_free) struct string_pool keys = {};
    for (size_t i = 0; i < events->count; i++) {
        const struct async_event *event = &events->items[order[i]];
        int64_t key[] = {rows->rows.items[event->row].pid.text, event->category, event->name,
                         event->id};
        uint32_t *open = &innermost[string_pool_intern(&keys, key, sizeof(key))];
        if (!event->is_end) {
            outer[order[i]] = *open;
            *open = order[i];
        } else if (*open != NO_ID) {
            ends[*open] = order[i];
            *open = outer[*open];
        }
    }
    return ends;
}

static uint32_t add_row(struct lane_allocator *allocator, uint32_t process, uint32_t category,
                        size_t number)
{
    const char *label = trace_string(allocator->trace, category);
    if (string_pool_length(&allocator->trace->strings, category) > MAX_LABEL_BYTES)
        label = "";
    SCOPED_FREE char *pid = xstrdup(string_pool_text(&allocator->rows->texts, process));
    SCOPED_FREE char *tid = xasprintf("%s%sasync %zu", label, label[0] != '\0' ? " " : "", number);
    return chrome_rows_find(allocator->rows, pid, tid);
}

/* The first row that is free when the span begins, or NO_ID. */
static uint32_t allocate_row(struct lane_allocator *allocator, const struct async_event *begin,
                             int64_t end_ns)
{
    uint32_t process = allocator->rows->rows.items[begin->row].pid.text;
    uint64_t key = id_pair(process, begin->category);
    uint32_t id = ARRAY_GET_OR_ADD(allocator->groups, &allocator->group_of_key, key, (lanes){});
    lanes *group = &allocator->groups.items[id];
    size_t lane = 0;
    while (lane < group->count && group->items[lane].end_ns > begin->time_ns)
        lane++;
    if (lane == MAX_LANES)
        return NO_ID;
    if (lane == group->count)
        ARRAY_PUSH(*group,
                   (struct lane){.row = add_row(allocator, process, begin->category, lane + 1)});
    group->items[lane].end_ns = end_ns;
    return group->items[lane].row;
}

static bool add_span(struct lane_allocator *allocator, const struct async_event *begin,
                     const struct async_event *end)
{
    int64_t duration_ns = end->time_ns - begin->time_ns;
    uint32_t row =
        duration_ns < MAX_DURATION_NS ? allocate_row(allocator, begin, end->time_ns) : NO_ID;
    if (row == NO_ID)
        return false;
    struct span span = {
        .kind = NODE_OTHER,
        .name = begin->name,
        .category = begin->category,
        .args = args_merge(allocator->trace, begin->args, end->args),
        .track = row,
        .start_ns = begin->time_ns,
        .duration_ns = duration_ns,
        .link = NO_LINK,
        .external_id = NO_LINK,
    };
    trace_add_span(allocator->trace, &span);
    return true;
}

size_t async_spans_add(const async_events *events, struct chrome_rows *rows, struct trace *trace)
{
    if (events->count == 0)
        return 0;
    SCOPED_FREE uint32_t *order = SORT_BY_TIME(*events);
    SCOPED_FREE uint32_t *ends = find_ends(events, order, rows);
    struct lane_allocator allocator = {.rows = rows, .trace = trace};
    size_t added_count = 0;
    for (size_t i = 0; i < events->count; i++) {
        uint32_t end = ends[order[i]];
        if (end != NO_ID)
            added_count += add_span(&allocator, &events->items[order[i]], &events->items[end]);
    }
    for (size_t i = 0; i < allocator.groups.count; i++)
        ARRAY_FREE(allocator.groups.items[i]);
    ARRAY_FREE(allocator.groups);
    id_map_free(&allocator.group_of_key);
    return added_count;
}
