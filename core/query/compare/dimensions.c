#include "core/query/compare/dimensions.h"

#include "core/query/compare/dimensions.sql.h"
#include "core/query/compare/labels.h"
#include "core/query/compare/module_rows.h"

#include <math.h>

const char *const dimension_names[] = {
    [BY_TIME] = "time",
    [BY_RANK] = "rank",
    [BY_MODULE_CLASS] = "module_class",
    [BY_MODULE] = "module",
    [BY_CATEGORY] = "category",
    [BY_OPERATOR] = "operator",
    [BY_SHAPE] = "shape",
    [BY_KERNEL] = "kernel",
    [BY_COLLECTIVE] = "collective",
    [BY_IDLE_CAUSE] = "idle_cause",
    [DIMENSION_COUNT] = nullptr,
};

static bool is_of_modules(enum dimension dimension)
{
    return dimension == BY_MODULE || dimension == BY_MODULE_CLASS;
}

const char *breakdown_check(const struct comparison *comparison, struct breakdown breakdown)
{
    const struct comparison_input *base = &comparison->inputs[BASE];
    const struct comparison_input *new = &comparison->inputs[NEW];
    enum dimension dimension = breakdown.dimension;
    if (dimension == BY_RANK) {
        bool has_ranks = base->capture->member_count > 1 && new->capture->member_count > 1;
        return has_ranks && !base->is_one_trace && !new->is_one_trace
                   ? nullptr
                   : "It requires two complete runs of several ranks.";
    }
    if (dimension == BY_COLLECTIVE)
        return nullptr;
    if (dimension == BY_IDLE_CAUSE)
        return isnan(timed_steps_get_mean(&base->steps, STEP_IDLE_NS).value +
                     timed_steps_get_mean(&new->steps, STEP_IDLE_NS).value)
                   ? "It requires GPU idle time in both runs."
                   : nullptr;
    if (dimension == BY_TIME || dimension == BY_KERNEL)
        return comparison_check_measure(comparison, GPU_TIME);
    if (is_of_modules(dimension) && !(base->has_modules && new->has_modules))
        return "It requires modules in both runs, which PyTorch records with with_stack=True.";
    if (dimension == BY_SHAPE && !(base->has_shapes && new->has_shapes))
        return "It requires shapes in both runs, which PyTorch records with record_shapes=True.";
    return comparison_check_measure(comparison, breakdown.measure);
}

/* Reads one input into the accumulator. */
struct reader {
    struct db_session *session;
    struct accumulator *accumulator;
    enum operand operand;
    enum dimension dimension;
    struct id_map *rows_by_id;
    struct buffer *key; /* scratch */
};

/* Sets `key` to `name`, a terminator and `detail`. */
static void set_label(struct buffer *key, const char *name, const char *detail)
{
    buffer_printf(key, "%s%c%s", name, '\0', detail != nullptr ? detail : "");
}

/* Leaves `reader->key` empty if `id` does not exist. Modules already have their rows. */
static void read_label(struct reader *reader, int64_t id)
{
    struct buffer *key = reader->key;
    key->length = 0;
    switch (reader->dimension) {
    case BY_CATEGORY:
    case BY_OPERATOR:
        DB_FOR_EACH(label, reader->session, operator_label, .id = id)
            set_label(key, reader->dimension == BY_CATEGORY ? label.category : label.name, "");
        break;
    case BY_SHAPE:
        DB_FOR_EACH(label, reader->session, shape_label, .id = id) {
            set_label(key, label.name, label.kernel);
            if (*label.kernel == '\0')
                label_append_inputs(key, label.dims, label.types);
        }
        break;
    case BY_KERNEL:
        DB_FOR_EACH(label, reader->session, kernel_label, .id = id)
            set_label(key, label.text, "");
        break;
    case BY_COLLECTIVE:
        DB_FOR_EACH(label, reader->session, collective_label, .id = id)
            set_label(key, label.op, label.detail);
        break;
    case BY_IDLE_CAUSE:
        DB_FOR_EACH(label, reader->session, idle_label, .id = id) {
            set_label(key, label.cause_name, "");
            label_append_host_call(key, label.host_call);
        }
        break;
    default:
        break;
    }
}

/* Two ids with the same label map to one row. */
static void add_time(struct reader *reader, int64_t step, int64_t id, double calls, double time_ns)
{
    uint32_t row = id_map_get(reader->rows_by_id, (uint64_t)id);
    if (row == NO_ID) {
        read_label(reader, id);
        if (reader->key->length == 0) {
            comparison_report_missing_row(reader->session);
            return;
        }
        const char *name = buffer_text(reader->key);
        row = accumulator_get_row(reader->accumulator, name, reader->key->length, name,
                                  name + strlen(name) + 1);
        id_map_put(reader->rows_by_id, (uint64_t)id, row);
    }
    struct accumulator_sum *sum = &reader->accumulator->rows.items[row].sums[reader->operand];
    if (sum->id < 0)
        sum->id = id;
    accumulator_add(sum, (uint32_t)step, calls, time_ns);
}

static void add_module_time(struct reader *reader, struct breakdown breakdown,
                            const struct module_step_times_row *row)
{
    int64_t gpu_ns = breakdown.with_submodules ? row->gpu_ns : row->self_ns;
    double time_ns = (double)(breakdown.measure == GPU_TIME ? gpu_ns : row->host_ns);
    add_time(reader, row->step, row->module, (double)row->calls, time_ns);
    /* Only inclusive host time is stored, so a module's time is subtracted from its parent's. */
    if (breakdown.measure == HOST_TIME && !breakdown.with_submodules && row->parent.is_known)
        add_time(reader, row->step, row->parent.value, 0, -time_ns);
}

/* `steps` is a JSON array of step ids. */
static void add_times(struct reader *reader, struct breakdown breakdown, const char *steps)
{
    if (is_of_modules(breakdown.dimension)) {
        DB_FOR_EACH(row, reader->session, module_step_times, .steps = steps)
            add_module_time(reader, breakdown, &row);
    } else if (breakdown.dimension == BY_KERNEL) {
        DB_FOR_EACH(row, reader->session, kernel_step_times, .steps = steps)
            add_time(reader, row.step, row.name, (double)row.count, (double)row.gpu_ns);
    } else if (breakdown.dimension == BY_COLLECTIVE) {
        DB_FOR_EACH(row, reader->session, collective_step_times, .steps = steps)
            add_time(reader, row.step.value, row.message, 1, (double)row.duration_ns);
    } else if (breakdown.dimension == BY_IDLE_CAUSE) {
        DB_FOR_EACH(row, reader->session, idle_step_times, .steps = steps)
            add_time(reader, row.step.value, row.source, NAN, row.idle_ns);
    } else {
        DB_FOR_EACH(row, reader->session, shape_step_times, .steps = steps)
            add_time(reader, row.step, row.shape, (double)row.count,
                     (double)(breakdown.measure == GPU_TIME ? row.gpu_ns : row.self_cpu_ns));
    }
}

static void free_row_maps(struct id_map (*maps)[OPERAND_COUNT])
{
    id_map_free(&(*maps)[BASE]);
    id_map_free(&(*maps)[NEW]);
}

int breakdown_accumulate(struct accumulator *accumulator, const struct comparison *comparison,
                         struct breakdown breakdown, struct error *err)
{
    SCOPED(free_row_maps) struct id_map rows_by_id[OPERAND_COUNT] = {};
    if (is_of_modules(breakdown.dimension) &&
        module_rows_add(accumulator, comparison, breakdown.dimension == BY_MODULE_CLASS, rows_by_id,
                        err) != 0)
        return -1;
    SCOPED(buffer_free) struct buffer key = {};
    for (enum operand operand = 0; operand < OPERAND_COUNT; operand++) {
        const struct comparison_input *input = &comparison->inputs[operand];
        SCOPED(buffer_free) struct buffer steps = {};
        for (size_t i = 0; i < input->summed_steps.count; i++)
            buffer_printf(&steps, "%c%u", i == 0 ? '[' : ',', input->summed_steps.items[i]);
        buffer_append_char(&steps, ']');

        DB_SESSION(session, input->db, err);
        struct reader reader = {
            &session, accumulator, operand, breakdown.dimension, &rows_by_id[operand], &key};
        add_times(&reader, breakdown, buffer_text(&steps));
        if (db_session_get_status(&session) != 0)
            return -1;
    }
    return 0;
}
