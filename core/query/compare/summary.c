#include "core/query/compare/summary.h"

#include "core/query/compare/comparison.sql.h"
#include "core/query/compare/gate.h"
#include "core/query/compare/notes.h"

static int add_warnings(text_array *warnings, sqlite3 *db, struct error *err)
{
    DB_SESSION(session, db, err);
    DB_FOR_EACH(warning, &session, input_warnings)
        ARRAY_PUSH(*warnings, xstrdup(warning.message));
    return db_session_get_status(&session);
}

static int summarize_input(struct input_summary *summary, const struct comparison_input *input,
                           struct error *err)
{
    *summary = (struct input_summary){
        .rank = -1,
        .typical_step = input->typical_step,
        .run = copy_optional_text(input->run),
        .trace = input->member->id,
        .rank_count = (int64_t)input->capture->member_count,
        .is_one_trace = input->is_one_trace,
        .is_narrowed = input->is_narrowed,
        .counted_steps = (int64_t)input->steps.counted_count,
        .summed_steps = (int64_t)input->summed_steps.count,
    };
    DB_SESSION(session, input->db, err);
    DB_FOR_EACH(description, &session, input_description, .step = input->typical_step) {
        summary->rank = db_int_or(description.rank, -1);
        summary->gpu = copy_optional_text(description.gpu);
        summary->typical_step_name = xstrdup(description.step_name);
    }
    struct query capture = *input->capture;
    if (input->is_one_trace) {
        capture.members = input->member;
        capture.member_count = 1;
    }
    if (db_session_get_status(&session) != 0 ||
        summary_metrics_compute(&summary->metrics, &capture, err) != 0)
        return -1;
    if (input->is_narrowed)
        summary_metrics_narrow(&summary->metrics, &input->steps);
    if (!input->is_one_trace && add_warnings(&summary->warnings, capture.db, err) != 0)
        return -1;
    return add_warnings(&summary->warnings, input->db, err);
}

static bool selects_trace(const struct query *capture)
{
    return query_get_text(capture, "trace") || query_get_text(capture, "rank") ||
           query_get_text(capture, "step");
}

static int list_omissions(omission_list *omissions, const struct comparison *comparison,
                          struct error *err)
{
    const struct query *base = comparison->inputs[BASE].capture;
    const struct query *new = comparison->inputs[NEW].capture;
    bool has_selected_traces = selects_trace(base) || selects_trace(new);
    bool is_one_capture = strcmp(base->members[0].path, new->members[0].path) == 0;
    SCOPED(coverage_free) struct coverage base_coverage = {};
    SCOPED(coverage_free) struct coverage new_coverage = {};
    for (enum operand operand = 0; operand < OPERAND_COUNT; operand++) {
        const struct comparison_input *input = &comparison->inputs[operand];
        struct capture_context context = input->context;
        context.is_selected |= is_one_capture;
        if (coverage_measure(operand == BASE ? &base_coverage : &new_coverage, input->capture,
                             &context, has_selected_traces ? input->member : nullptr, err) != 0)
            return -1;
    }
    *omissions = coverage_take_omissions(&base_coverage, &new_coverage);
    return 0;
}

int comparison_summarize(struct comparison_result *result, const struct comparison *comparison,
                         struct error *err)
{
    if (summarize_input(&result->inputs[BASE], &comparison->inputs[BASE], err) != 0 ||
        summarize_input(&result->inputs[NEW], &comparison->inputs[NEW], err) != 0 ||
        list_omissions(&result->omissions, comparison, err) != 0 ||
        changes_compute(&result->time, comparison, (struct breakdown){.dimension = BY_TIME}, err) !=
            0)
        return -1;
    const struct summary_metrics *base = &result->inputs[BASE].metrics;
    const struct summary_metrics *new = &result->inputs[NEW].metrics;
    struct change change = slowdown_get_change(base, new);
    bool is_slower = change.percent > 0 && change.significance != CHANGE_WITHIN_NOISE;
    result->mismatch = copy_optional_text(gate_find_mismatch(result, is_slower));
    result->change = result->mismatch == nullptr ? change : UNKNOWN_CHANGE;
    result->measure = comparison_get_default_measure(comparison);
    notes_collect(&result->notes, comparison, base, new);
    return 0;
}

static int add_table(struct comparison_result *result, const struct comparison *comparison,
                     enum measure measure, enum dimension dimension, struct error *err)
{
    struct breakdown breakdown = {.dimension = dimension, .measure = measure};
    struct change_table *table = &result->tables[measure][dimension];
    table->is_available = breakdown_check(comparison, breakdown) == nullptr;
    return changes_compute(&table->rows, comparison, breakdown, err);
}

int comparison_compute_all(struct comparison_result *result, const struct comparison *comparison,
                           struct error *err)
{
    if (comparison_summarize(result, comparison, err) != 0)
        return -1;
    result->has_tables = true;
    for (enum dimension dimension = BY_RANK; dimension < DIMENSION_COUNT; dimension++) {
        bool has_host_table = dimension >= BY_MODULE_CLASS && dimension <= BY_SHAPE;
        if (add_table(result, comparison, GPU_TIME, dimension, err) != 0 ||
            (has_host_table && add_table(result, comparison, HOST_TIME, dimension, err) != 0))
            return -1;
    }
    return tree_changes_list_divergences(&result->divergences, comparison, result->measure, err);
}
