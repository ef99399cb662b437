#include "core/export/report/comparison_sheets.h"

#include "core/base/text.h"
#include "core/export/xlsx.h"

/* Takes ownership of `object`. Omits objects, arrays and ids, which only the daemon can resolve. */
static void add_row(struct sheet *sheet, json_t *object)
{
    static const char *const ids[] = {"id",        "parent",   "trace",   "typical_step",
                                      "base_node", "new_node", "base_id", "new_id"};
    sheet_start_row(sheet);
    const char *key;
    json_t *value;
    json_object_foreach(object, key, value) {
        bool is_omitted = json_is_array(value) || json_is_object(value);
        for (size_t i = 0; i < COUNT_OF(ids); i++)
            is_omitted |= text_equals(key, ids[i]);
        if (!is_omitted)
            sheet_put_json(sheet, key, value);
    }
    json_decref(object);
}

static void add_changes(struct report *report, const char *name, const change_row_list *rows)
{
    struct sheet *sheet = report_get_sheet(report, name);
    for (size_t i = 0; i < rows->count; i++)
        add_row(sheet, json_from_struct(&change_row_layout, &rows->items[i]));
}

static void add_divergence(struct sheet *sheet, const struct call_change *row)
{
    add_row(sheet, json_from_struct(&divergence_layout, row));
    SCOPED(buffer_free) struct buffer path = {};
    for (size_t i = 0; i < row->path.count; i++) {
        const char *name = row->path.items[i];
        buffer_printf(&path, "%s%s", i > 0 ? " / " : "", name != nullptr ? name : "");
    }
    sheet_put_text(sheet, "path", buffer_text(&path));
}

static void add_notes(struct report *report, const text_array *messages, const char *about)
{
    for (size_t i = 0; i < messages->count; i++) {
        struct sheet *sheet = report_get_sheet(report, "notes");
        sheet_start_row(sheet);
        sheet_put_text(sheet, "about", about);
        sheet_put_text(sheet, "message", messages->items[i]);
    }
}

static void add_summary(struct report *report, const struct comparison_result *result)
{
    add_row(report_get_sheet(report, "summary"),
            json_from_struct(&comparison_summary_layout, result));
    for (enum operand operand = 0; operand < OPERAND_COUNT; operand++) {
        const struct input_summary *input = &result->inputs[operand];
        json_t *fields = json_pack("{s:s}", "side", operand_keys[operand]);
        json_object_update_new(fields, json_from_struct(&input_summary_layout, input));
        json_object_update_missing_new(fields,
                                       json_from_struct(&summary_metrics_layout, &input->metrics));
        add_row(report_get_sheet(report, "sides"), fields);
        add_notes(report, &input->warnings, operand_keys[operand]);
    }
    add_notes(report, &result->notes, "comparison");
    for (size_t i = 0; i < result->omissions.count; i++)
        add_row(report_get_sheet(report, "omissions"),
                json_from_struct(&omission_layout, &result->omissions.items[i]));
}

int comparison_write_xlsx(const struct comparison_result *result, const struct sink *sink,
                          struct error *err)
{
    SCOPED(report_free) struct report report = {};
    report_begin_part(&report, (struct sheet_origin){-1, -1});
    add_summary(&report, result);
    add_changes(&report, dimension_names[BY_TIME], &result->time);
    for (enum measure measure = 0; measure < MEASURE_COUNT; measure++) {
        for (enum dimension dimension = BY_RANK; dimension < DIMENSION_COUNT; dimension++)
            add_changes(&report, comparison_result_get_table_key(measure, dimension).text,
                        &result->tables[measure][dimension].rows);
    }
    for (size_t i = 0; i < result->divergences.count; i++)
        add_divergence(report_get_sheet(&report, "divergences"), &result->divergences.items[i]);
    report_stack_parts(&report);
    return xlsx_write(&report, sink, err) < 0 ? -1 : 0;
}
