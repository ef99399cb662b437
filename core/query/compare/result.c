#include "core/query/compare/result.h"

#define TABLES_KEY "tables"
#define DIVERGENCES_KEY "divergences"

#define INPUT_FIELD(member) JSON_FIELD(struct input_summary, member)
const struct json_layout input_summary_layout = JSON_LAYOUT(
    struct input_summary, JSON_OPTIONAL_INT(struct input_summary, rank), INPUT_FIELD(gpu),
    INPUT_FIELD(typical_step), INPUT_FIELD(typical_step_name), INPUT_FIELD(run), INPUT_FIELD(trace),
    JSON_FIELD_AS(struct input_summary, rank_count, "ranks", FIELD_INT), INPUT_FIELD(is_one_trace),
    INPUT_FIELD(is_narrowed), INPUT_FIELD(counted_steps), INPUT_FIELD(summed_steps),
    JSON_FIELD_AS(struct input_summary, metrics, "headline", FIELD_OBJECT, &summary_metrics_layout),
    INPUT_FIELD(warnings));

const struct json_layout comparison_summary_layout =
    JSON_LAYOUT(struct comparison_result,
                JSON_FIELD_AS(struct comparison_result, inputs[BASE], "base", FIELD_OBJECT,
                              &input_summary_layout),
                JSON_FIELD_AS(struct comparison_result, inputs[NEW], "new", FIELD_OBJECT,
                              &input_summary_layout),
                JSON_LIST(struct comparison_result, omissions, omission_layout),
                JSON_LIST(struct comparison_result, time, change_row_layout),
                JSON_INLINED(struct comparison_result, change, change_layout),
                JSON_FIELD(struct comparison_result, mismatch),
                JSON_ENUM(struct comparison_result, measure, measure_names),
                JSON_FIELD(struct comparison_result, notes));

struct table_key comparison_result_get_table_key(enum measure measure, enum dimension dimension)
{
    struct table_key key;
    snprintf(key.text, sizeof(key.text), "%s%s", measure == HOST_TIME ? "host_" : "",
             dimension_names[dimension]);
    return key;
}

json_t *comparison_result_to_json(const struct comparison_result *result)
{
    json_t *document = json_from_struct(&comparison_summary_layout, result);
    if (!result->has_tables)
        return document;
    json_t *tables = json_object();
    for (enum measure measure = 0; measure < MEASURE_COUNT; measure++) {
        for (enum dimension dimension = 0; dimension < DIMENSION_COUNT; dimension++) {
            const struct change_table *table = &result->tables[measure][dimension];
            if (table->is_available)
                json_object_set_new(tables,
                                    comparison_result_get_table_key(measure, dimension).text,
                                    json_from_structs(&change_row_layout, &table->rows));
        }
    }
    json_object_set_new(document, TABLES_KEY, tables);
    json_object_set_new(document, DIVERGENCES_KEY,
                        json_from_structs(&divergence_layout, &result->divergences));
    return document;
}

bool comparison_result_from_json(struct comparison_result *result, const json_t *document)
{
    const json_t *tables = json_object_get(document, TABLES_KEY);
    result->has_tables = tables != nullptr;
    bool is_valid = json_to_struct(&comparison_summary_layout, document, result) &&
                    json_to_structs(&divergence_layout, json_object_get(document, DIVERGENCES_KEY),
                                    &result->divergences);
    for (enum measure measure = 0; measure < MEASURE_COUNT; measure++) {
        for (enum dimension dimension = 0; dimension < DIMENSION_COUNT; dimension++) {
            struct change_table *table = &result->tables[measure][dimension];
            const json_t *rows =
                json_object_get(tables, comparison_result_get_table_key(measure, dimension).text);
            table->is_available = rows != nullptr;
            is_valid &= json_to_structs(&change_row_layout, rows, &table->rows);
        }
    }
    return is_valid && result->inputs[NEW].metrics.rank_count > 0;
}

void comparison_result_free(struct comparison_result *result)
{
    json_struct_free(&comparison_summary_layout, result);
    for (enum measure measure = 0; measure < MEASURE_COUNT; measure++) {
        for (enum dimension dimension = 0; dimension < DIMENSION_COUNT; dimension++)
            json_structs_free(&change_row_layout, &result->tables[measure][dimension].rows);
    }
    json_structs_free(&divergence_layout, &result->divergences);
}
