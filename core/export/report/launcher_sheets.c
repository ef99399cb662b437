/* GPU time by the innermost operator: by category, by name, and by name and inputs. */
#include "core/base/id_map.h"
#include "core/export/report/call_cells.h"
#include "core/export/report/sheets.h"

enum launcher_key {
    BY_CATEGORY,
    BY_NAME,
    BY_ARGUMENTS,
};

static const struct report_call *get_first_call(const struct report_input *input,
                                                const struct group *group)
{
    return &input->launchers.items[group->members[0]];
}

static void put_category_row(struct sheet *sheet, const struct report_input *input,
                             const struct group *group)
{
    const struct report_call *first = get_first_call(input, group);
    sheet_put_text(sheet, "op category",
                   report_input_get_text(input, report_input_get_shape(input, first)->category));
    put_recompute(sheet, input, first);
    sheet_put_number(sheet, "Count", group->count);
    sheet_put_number(sheet, "total_direct_kernel_time_ms", group->total / 1e6);
}

static void put_categories(struct sheet *sheet, const struct report_input *input,
                           const struct group *group)
{
    SCOPED(id_map_free) struct id_map seen = {};
    SCOPED_JSON json_t *names = json_array();
    for (size_t i = 0; i < group->count; i++) {
        uint32_t category =
            report_input_get_shape(input, &input->launchers.items[group->members[i]])->category;
        if (id_map_get(&seen, category) == NO_ID) {
            id_map_put(&seen, category, 0);
            json_array_append_new(names, json_text(report_input_get_text(input, category)));
        }
    }
    SCOPED(buffer_free) struct buffer literal = {};
    append_literal(&literal, names, AS_LISTS);
    sheet_put_text(sheet, "Categories", buffer_text(&literal));
}

static void put_name_row(struct sheet *sheet, const struct report_input *input,
                         const struct group *group)
{
    const struct report_call *first = get_first_call(input, group);
    double subtree_ns = 0;
    for (size_t i = 0; i < group->count; i++)
        subtree_ns += input->subtree_ns.items[group->members[i]];
    sheet_put_text(sheet, "name",
                   report_input_get_text(input, report_input_get_shape(input, first)->name));
    put_recompute(sheet, input, first);
    sheet_put_number(sheet, "total_direct_kernel_time_sum", group->total / 1e3);
    sheet_put_number(sheet, "total_subtree_kernel_time_sum", subtree_ns / 1e3);
    sheet_put_number(sheet, "total_direct_kernel_time_ms", group->total / 1e6);
    sheet_put_number(sheet, "total_subtree_kernel_time_ms", subtree_ns / 1e6);
    sheet_put_number(sheet, "Count", group->count);
    put_categories(sheet, input, group);
}

static void put_arguments_row(struct sheet *sheet, const struct report_input *input,
                              const struct group *group)
{
    const struct report_call *first = get_first_call(input, group);
    const struct report_shape *shape = report_input_get_shape(input, first);
    sheet_put_text(sheet, "name", report_input_get_text(input, shape->name));
    sheet_put_text(sheet, "op category", report_input_get_text(input, shape->category));
    put_thread(sheet, input, first, "");
    put_inputs(sheet, input, shape, &PLAIN_INPUT_COLUMNS);
    put_recompute(sheet, input, first);
    sheet_put_number(sheet, "operation_count", group->count);

    SCOPED_FREE sample direct_us = {};
    SCOPED_FREE sample subtree_us = {};
    for (size_t i = 0; i < group->count; i++) {
        sample_add(&direct_us, input->launchers.items[group->members[i]].gpu_ns / 1e3);
        sample_add(&subtree_us, input->subtree_ns.items[group->members[i]] / 1e3);
    }
    put_statistics(sheet, "total_direct_kernel_time", &direct_us, STAT_SPREAD | STAT_SUM);
    put_statistics(sheet, "total_subtree_kernel_time", &subtree_us, STAT_SPREAD | STAT_SUM);

    sheet_put_number(sheet, "ex_UID", first->owner.node);
    put_kernel_details(sheet, "kernel_details_summary", input, &input->launchers, group);
}

static void
add_sheet(struct sheet *sheet, const struct report_input *input, enum launcher_key key_type,
          void (*put_row)(struct sheet *, const struct report_input *, const struct group *))
{
    SCOPED(groups_free) struct group_set set = {};
    for (uint32_t i = 0; i < input->launchers.count; i++) {
        const struct report_call *call = &input->launchers.items[i];
        const struct report_shape *shape = report_input_get_shape(input, call);
        const uint32_t ids[] = {[BY_CATEGORY] = shape->category,
                                [BY_NAME] = shape->name,
                                [BY_ARGUMENTS] = call->owner.shape};
        uint32_t key[] = {ids[key_type], key_type == BY_ARGUMENTS ? call->owner.track : NO_ID,
                          get_recompute_key(input, call)};
        groups_add(&set, i, key, sizeof(key), call->gpu_ns);
    }
    groups_sort(&set);

    double cumulative_total = 0;
    for (size_t i = 0; i < set.groups.count; i++) {
        sheet_start_row(sheet);
        put_row(sheet, input, &set.groups.items[i]);
        put_percentages(sheet, &set, &set.groups.items[i], &cumulative_total);
    }
}

void add_launcher_sheets(struct report *report, const struct report_input *input)
{
    add_sheet(report_get_sheet(report, "ops_summary_by_category"), input, BY_CATEGORY,
              put_category_row);
    add_sheet(report_get_sheet(report, "ops_summary"), input, BY_NAME, put_name_row);
    add_sheet(report_get_sheet(report, "ops_unique_args"), input, BY_ARGUMENTS, put_arguments_row);
}
