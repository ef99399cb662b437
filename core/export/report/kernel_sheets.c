/* Kernels, without copies and memsets, by their innermost operator and their name. */
#include "core/db/encoding/call_flags.h"
#include "core/export/report/call_cells.h"
#include "core/export/report/sheets.h"

constexpr int HISTOGRAM_BINS = 100;

static const struct report_shape *get_event_shape(const struct report_input *input, uint32_t event)
{
    return &input->shapes.items[input->shape_of_event.items[event]];
}

static bool is_short_kernel(const struct report_event *event)
{
    return event->is_kernel && event->duration_ns < SHORT_KERNEL_NS;
}

static const char *get_parent_category(const struct report_input *input, uint32_t id)
{
    const struct report_event *event = &input->events.items[id];
    const struct report_shape *shape = get_event_shape(input, id);
    if (shape->kernel == NO_ID || !event->is_linked)
        return report_input_get_text(input, shape->category);
    return event->is_replayed ? "graph" : "runtime";
}

static void put_kernel_row(struct sheet *sheet, const struct report_input *input,
                           const struct group *group)
{
    uint32_t id = group->members[0];
    const struct report_event *event = &input->events.items[id];
    sheet_put_text(sheet, "Parent op category", get_parent_category(input, id));
    sheet_put_text(sheet, "Parent cpu_op",
                   report_input_get_text(input, get_event_shape(input, id)->name));
    sheet_put_text(sheet, "Kernel name", report_input_get_text(input, event->name));
    sheet_put_number(sheet, "Kernel stream", input->tracks.items[event->track].thread);
    sheet_put_number(sheet, "Kernel duration (µs)_sum", group->total / 1e3);
    sheet_put_number(sheet, "Kernel duration (µs)_count", group->count);

    SCOPED_FREE sample durations_us = {};
    for (size_t i = 0; i < group->count; i++)
        sample_add(&durations_us, input->events.items[group->members[i]].duration_ns / 1e3);
    put_statistics(sheet, "Kernel duration (µs)", &durations_us, STAT_MEAN | STAT_MIN | STAT_MAX);
}

static void add_kernel_summary(struct sheet *sheet, const struct report_input *input,
                               int64_t total_time_ns)
{
    SCOPED(groups_free) struct group_set set = {};
    for (uint32_t id = 0; id < input->events.count; id++) {
        const struct report_event *event = &input->events.items[id];
        const struct report_shape *shape = get_event_shape(input, id);
        const double key[] = {shape->category, shape->name, event->name,
                              input->tracks.items[event->track].thread};
        if (event->is_kernel)
            groups_add(&set, id, key, sizeof(key), event->duration_ns);
    }
    groups_sort(&set);

    for (size_t i = 0; i < set.groups.count; i++) {
        const struct group *group = &set.groups.items[i];
        sheet_start_row(sheet);
        put_kernel_row(sheet, input, group);
        sheet_put_number(sheet, "Percent of kernels time (%)", 100 * group->total / set.total);
        sheet_put_number(sheet, "Percent of total time (%)", 100 * group->total / total_time_ns);
    }
}

static void add_short_histogram(struct sheet *sheet, const struct report_input *input)
{
    int64_t low_ns = INT64_MAX;
    int64_t high_ns = -1;
    for (size_t id = 0; id < input->events.count; id++) {
        if (is_short_kernel(&input->events.items[id])) {
            low_ns = min_i64(low_ns, input->events.items[id].duration_ns);
            high_ns = max_i64(high_ns, input->events.items[id].duration_ns);
        }
    }
    if (high_ns < 0)
        return;

    /* Equal durations get one bin. The last bin includes its end. */
    int64_t range_ns = high_ns - low_ns;
    int64_t bin_count = range_ns > 0 ? HISTOGRAM_BINS : 1;
    size_t counts[HISTOGRAM_BINS] = {};
    for (size_t id = 0; id < input->events.count; id++) {
        const struct report_event *event = &input->events.items[id];
        if (is_short_kernel(event))
            counts[min_i64((event->duration_ns - low_ns) * bin_count / max_i64(range_ns, 1),
                           bin_count - 1)]++;
    }
    double width_ns = (double)range_ns / bin_count;
    for (int64_t bin = 0; bin < bin_count; bin++) {
        sheet_start_row(sheet);
        sheet_put_number(sheet, "bin_start", (low_ns + bin * width_ns) / 1e3);
        sheet_put_number(sheet, "bin_end", (low_ns + (bin + 1) * width_ns) / 1e3);
        sheet_put_number(sheet, "count", counts[bin]);
    }
}

static void add_short_summary(struct sheet *sheet, const struct report_input *input,
                              int64_t total_time_ns)
{
    static const struct input_columns inputs = {
        {"Input dims", nullptr, "Input strides", "Concrete Inputs"}, AS_TUPLES};
    SCOPED(groups_free) struct group_set set = {};
    for (uint32_t id = 0; id < input->events.count; id++) {
        const struct report_event *event = &input->events.items[id];
        uint32_t key[] = {input->shape_of_event.items[id], event->name};
        if (is_short_kernel(event))
            groups_add(&set, id, key, sizeof(key), event->duration_ns);
    }
    groups_sort(&set);

    for (size_t i = 0; i < set.groups.count; i++) {
        const struct group *group = &set.groups.items[i];
        const struct report_shape *shape = get_event_shape(input, group->members[0]);
        sheet_start_row(sheet);
        sheet_put_text(sheet, "Parent cpu_op", report_input_get_text(input, shape->name));
        put_inputs(sheet, input, shape, &inputs);
        sheet_put_text(sheet, "Kernel name",
                       report_input_get_text(input, input->events.items[group->members[0]].name));
        sheet_put_number(sheet, "Short Kernel duration (µs) sum", group->total / 1e3);
        sheet_put_number(sheet, "Short Kernel count", group->count);
        sheet_put_number(sheet, "Short Kernel duration (µs) mean",
                         group->total / 1e3 / group->count);
        sheet_put_number(sheet, "Short Kernel duration (µs) percent of total time",
                         100 * group->total / total_time_ns);
    }
}

void add_kernel_sheets(struct report *report, const struct report_input *input,
                       int64_t total_time_ns)
{
    add_kernel_summary(report_get_sheet(report, "kernel_summary"), input, total_time_ns);
    add_short_histogram(report_get_sheet(report, "short_kernel_histogram"), input);
    add_short_summary(report_get_sheet(report, "short_kernels_summary"), input, total_time_ns);
}
