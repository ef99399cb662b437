#include "core/query/compare/changes.h"

#include "core/query/json_rows.h"

#include <inttypes.h>

static const char *const status_names[] = {"both", "added", "removed", nullptr};

const struct json_layout change_row_layout = JSON_LAYOUT(
    struct change_row, JSON_FIELD(struct change_row, name), JSON_FIELD(struct change_row, detail),
    JSON_ENUM(struct change_row, status, status_names),
    JSON_FIELD_AS(struct change_row, time_us[BASE], "base_us", FIELD_NUMBER),
    JSON_FIELD_AS(struct change_row, time_us[NEW], "new_us", FIELD_NUMBER),
    JSON_INLINED(struct change_row, change, change_layout),
    JSON_FIELD_AS(struct change_row, calls[BASE], "base_calls", FIELD_NUMBER),
    JSON_FIELD_AS(struct change_row, calls[NEW], "new_calls", FIELD_NUMBER),
    JSON_FIELD_AS(struct change_row, ids[BASE], "base_id", FIELD_OPTIONAL_INT),
    JSON_FIELD_AS(struct change_row, ids[NEW], "new_id", FIELD_OPTIONAL_INT));

const char *const time_part_names[] = {
    [STEP_COMPUTATION_NS] = "Compute",
    [STEP_EXPOSED_COMM_NS] = "Exposed communication",
    [STEP_EXPOSED_MEMCPY_NS] = "Exposed copies",
    [STEP_IDLE_NS] = "Idle",
};

struct table_builder {
    const struct comparison_input *inputs;
    change_row_list *rows;
};

static struct estimate divide_estimate(struct estimate estimate, double divisor)
{
    return (struct estimate){estimate.value / divisor, estimate.noise / divisor,
                             estimate.step_count};
}

static struct change_row *add_row(const struct table_builder *table, const char *name,
                                  struct estimate base_ns, struct estimate new_ns,
                                  struct change (*compare)(struct estimate, struct estimate))
{
    struct change_row row = {
        .name = xstrdup(name),
        .time_us = {base_ns.value / 1e3, new_ns.value / 1e3},
        .change = compare(divide_estimate(base_ns, 1e3), divide_estimate(new_ns, 1e3)),
        .calls = {NAN, NAN},
        .ids = {-1, -1},
        .position = table->rows->count,
    };
    ARRAY_PUSH(*table->rows, row);
    return &ARRAY_LAST(*table->rows);
}

static void add_rank(void *state, const struct rank_time *base, const struct rank_time *new)
{
    const struct table_builder *table = state;
    SCOPED_FREE char *name = xasprintf("Rank %" PRId64, base->rank);
    struct change_row *row = add_row(
        table, name,
        divide_estimate(base->time_ns, fmax(1, (double)table->inputs[BASE].steps.device_count)),
        divide_estimate(new->time_ns, fmax(1, (double)table->inputs[NEW].steps.device_count)),
        noise_compare_medians);
    row->ids[BASE] = base->trace;
    row->ids[NEW] = new->trace;
}

static void add_accumulated_row(const struct table_builder *table, const struct string_pool *texts,
                                const struct accumulator_row *source, bool has_links)
{
    const struct comparison_input *inputs = table->inputs;
    const struct accumulator_sum *sums = source->sums;
    struct change_row *row = add_row(
        table, string_pool_text(texts, source->name),
        accumulator_get_mean(&sums[BASE], inputs[BASE].summed_steps.count),
        accumulator_get_mean(&sums[NEW], inputs[NEW].summed_steps.count), noise_compare_means);
    const char *detail = string_pool_text(texts, source->detail);
    row->detail = *detail != '\0' ? xstrdup(detail) : nullptr;
    row->status = !sums[BASE].is_present  ? ROW_ADDED
                  : !sums[NEW].is_present ? ROW_REMOVED
                                          : ROW_IN_BOTH;
    for (enum operand operand = 0; operand < OPERAND_COUNT; operand++) {
        row->ids[operand] = has_links ? sums[operand].id : -1;
        row->calls[operand] = sums[operand].calls / (double)inputs[operand].summed_steps.count;
    }
    /* Idle time has no call count, so it is unknown rather than 0 for an input that lacks a cause.
     */
    if (isnan(row->calls[BASE] + row->calls[NEW])) {
        row->calls[BASE] = row->calls[NEW] = NAN;
    } else if (row->change.significance == CHANGE_WITHIN_NOISE && row->status != ROW_IN_BOTH) {
        /* A call that only one input makes is significant, however noisy its time. */
        row->change.significance = CHANGE_BEYOND_NOISE;
        row->change.margin = 0;
    }
}

static int fill_table(change_row_list *rows, const struct comparison *comparison,
                      struct breakdown breakdown, struct error *err)
{
    struct table_builder table = {comparison->inputs, rows};
    enum dimension dimension = breakdown.dimension;
    if (dimension == BY_TIME) {
        for (enum step_metric part = 0; part <= STEP_IDLE_NS; part++)
            add_row(&table, time_part_names[part],
                    timed_steps_get_mean(&table.inputs[BASE].steps, part),
                    timed_steps_get_mean(&table.inputs[NEW].steps, part), noise_compare_means);
        return 0;
    }
    if (dimension == BY_RANK)
        return comparison_visit_shared_ranks(comparison, add_rank, &table, err);

    SCOPED(accumulator_free) struct accumulator accumulator = {};
    if (breakdown_accumulate(&accumulator, comparison, breakdown, err) != 0)
        return -1;
    bool has_links =
        dimension == BY_MODULE || dimension == BY_MODULE_CLASS || dimension == BY_SHAPE;
    for (size_t i = 0; i < accumulator.rows.count; i++) {
        const struct accumulator_row *row = &accumulator.rows.items[i];
        if (row->sums[BASE].sum_ns != 0 || row->sums[NEW].sum_ns != 0)
            add_accumulated_row(&table, &accumulator.texts, row, has_links);
    }
    return 0;
}

/* Unknown changes come last. */
static int compare_change_sizes(const void *left, const void *right)
{
    const struct change_row *a = left;
    const struct change_row *b = right;
    double size_a = fmax(fabs(a->change.difference), -1);
    double size_b = fmax(fabs(b->change.difference), -1);
    return size_a != size_b ? (size_a < size_b) - (size_a > size_b)
                            : compare_i64((int64_t)a->position, (int64_t)b->position);
}

int changes_compute(change_row_list *rows, const struct comparison *comparison,
                    struct breakdown breakdown, struct error *err)
{
    if (breakdown_check(comparison, breakdown) != nullptr)
        return 0;
    int status = fill_table(rows, comparison, breakdown, err);
    if (rows->count > 0)
        qsort(rows->items, rows->count, sizeof(*rows->items), compare_change_sizes);
    return status;
}

static void free_rows(change_row_list *rows)
{
    json_structs_free(&change_row_layout, rows);
}

json_t *changes_query(const struct comparison *comparison, struct error *err)
{
    struct query query = {.params = comparison->params};
    struct breakdown breakdown = {};
    size_t dimension = BY_OPERATOR;
    struct page page;
    if (query_parse_choice(&query, "by", dimension_names, &dimension, err) != 0 ||
        comparison_parse_measure(comparison, &breakdown.measure, err) != 0 ||
        query_parse_flag(&query, "submodules", &breakdown.with_submodules, err) != 0 ||
        query_parse_page(&query, &page, err) != 0)
        return nullptr;
    breakdown.dimension = dimension;
    SCOPED(free_rows) change_row_list rows = {};
    if (changes_compute(&rows, comparison, breakdown, err) != 0)
        return nullptr;
    json_t *items = json_array();
    for (size_t i = (size_t)page.offset;
         i < rows.count && (int64_t)json_array_size(items) < page.limit; i++)
        json_array_append_new(items, json_from_struct(&change_row_layout, &rows.items[i]));
    json_t *list = json_make_list(items, (int64_t)rows.count);
    json_object_set_new(list, "unavailable", json_text(breakdown_check(comparison, breakdown)));
    return list;
}
