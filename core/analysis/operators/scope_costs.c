/* Sums the modelled FLOPs and bytes by module and by step. */
#include "core/analysis/operators/attribution.h"
#include "schema/trace/tables.h"

#include <math.h>

/* Integer index arithmetic has no peak. So few FLOPs must not make a step's peak_ns unknown. */
constexpr double NEGLIGIBLE_FLOPS_FRACTION = 0.01;

struct cost_sum {
    double flops; /* NAN until a call has some, as is bytes */
    double bytes;
    int64_t modelled_ns;
    double peak_ns;
    double flops_without_peak;
};

constexpr struct cost_sum NO_COST = {.flops = NAN, .bytes = NAN};

/* One module in one step, or in the entire trace. */
struct cell {
    uint32_t step;
    uint32_t next; /* of the same module */
    struct cost_sum sum;
};

struct module_cells {
    ARRAY(struct cell) cells;
    struct id_map cell_ids;
    uint32_t *first_cell; /* of each module */
};

static double add_known(double a, double b)
{
    if (isnan(a))
        return b;
    return isnan(b) ? a : a + b;
}

static void add_cost(struct cost_sum *sum, struct cost_sum part)
{
    sum->flops = add_known(sum->flops, part.flops);
    sum->bytes = add_known(sum->bytes, part.bytes);
    sum->modelled_ns += part.modelled_ns;
    sum->peak_ns += part.peak_ns;
    sum->flops_without_peak += part.flops_without_peak;
}

static struct cost_sum get_call_cost(const struct shape *shape, int64_t gpu_ns)
{
    struct cost_sum cost = {.flops = shape->cost.flops,
                            .bytes = shape->cost.bytes,
                            .modelled_ns = isnan(shape->cost.flops) ? 0 : gpu_ns};
    if (cost.flops > 0 && shape->roofline.peak_flops_per_s > 0 && gpu_ns > 0)
        cost.peak_ns = cost.flops / shape->roofline.peak_flops_per_s * 1e9;
    else if (cost.flops > 0)
        cost.flops_without_peak = cost.flops;
    return cost;
}

static void add_to_module(struct module_cells *set, uint32_t module, uint32_t step,
                          struct cost_sum cost)
{
    uint32_t id = id_map_get(&set->cell_ids, id_pair(module, step));
    if (id >= set->cells.count) {
        id = (uint32_t)set->cells.count;
        ARRAY_PUSH(set->cells, (struct cell){step, set->first_cell[module], NO_COST});
        set->first_cell[module] = id;
        id_map_put(&set->cell_ids, id_pair(module, step), id);
    }
    add_cost(&set->cells.items[id].sum, cost);
}

static struct optional_real get_peak_ns(const struct cost_sum *sum)
{
    /* A time at the peak above the measured time means that the kernels did fewer FLOPs. */
    bool is_valid = sum->peak_ns > 0 && sum->peak_ns <= (double)sum->modelled_ns &&
                    sum->flops_without_peak <= NEGLIGIBLE_FLOPS_FRACTION * sum->flops;
    return db_real(is_valid ? sum->peak_ns : NAN);
}

/* Submodules follow their parent, so going backwards each module is complete when it is reached. */
static void write_modules(struct module_cells *set, const struct trace *trace,
                          struct db_writer *writer)
{
    for (uint32_t module = (uint32_t)trace->modules.count; module-- > 0;) {
        uint32_t parent = trace->modules.items[module].parent;
        for (uint32_t id = set->first_cell[module]; id < set->cells.count;) {
            struct cell cell = set->cells.items[id];
            id = cell.next;
            DB_INSERT(writer, trace_module_costs, .module = module, .step = db_id(cell.step),
                      .flops = db_real(cell.sum.flops), .bytes = db_real(cell.sum.bytes),
                      .modelled_ns = cell.sum.modelled_ns, .peak_ns = get_peak_ns(&cell.sum));
            if (parent != NO_ID)
                add_to_module(set, parent, cell.step, cell.sum);
        }
    }
}

void scope_costs_write(const struct attribution *attribution, const struct trace *trace,
                       struct db_writer *writer)
{
    const struct nodes *nodes = &trace->nodes;
    struct module_cells modules = {.first_cell = id_column_new(trace->modules.count)};
    SCOPED_FREE struct cost_sum *steps = xcalloc(trace->steps.count, sizeof(*steps));
    for (size_t step = 0; step < trace->steps.count; step++)
        steps[step] = NO_COST;

    for (size_t i = 0; i < attribution->calls.count; i++) {
        const struct call *call = &attribution->calls.items[i];
        const struct shape *shape = call_get_shape(attribution, call);
        bool has_run = nodes->gpu_ns[call->node] > 0 || trace->gpu_events.count == 0;
        if (!(call->flags & CALL_ABSORBS) || !shape->has_cost || !has_run)
            continue;
        struct cost_sum cost = get_call_cost(shape, nodes->gpu_ns[call->node]);
        add_to_module(&modules, nodes->module[call->node], NO_ID, cost);
        uint32_t step = nodes->step[call->node];
        if (step != NO_ID) {
            add_to_module(&modules, nodes->module[call->node], step, cost);
            add_cost(&steps[step], cost);
        }
    }

    write_modules(&modules, trace, writer);
    for (uint32_t step = 0; step < trace->steps.count; step++)
        DB_INSERT(writer, trace_step_costs, .step = step, .flops = db_real(steps[step].flops),
                  .bytes = db_real(steps[step].bytes), .modelled_ns = steps[step].modelled_ns,
                  .peak_ns = get_peak_ns(&steps[step]));
    ARRAY_FREE(modules.cells);
    id_map_free(&modules.cell_ids);
    free(modules.first_cell);
}
