#include "core/analysis/operators/operators.h"

#include "core/analysis/operators/attribution.h"
#include "core/base/json.h"
#include "core/base/sort.h"
#include "core/db/bulk_table.h"
#include "schema/trace/tables.h"

#include <math.h>

static const char *explain_exceeded_roofline(const struct shape *shape)
{
    if (!shape->exceeds_roofline)
        return nullptr;
    if (shape->roofline.is_compute_bound)
        return "Measured throughput exceeds the compute peak: its kernels do fewer FLOPs than the "
               "formula counts, as Winograd and FFT convolutions do, or use a faster precision.";
    return "Measured throughput exceeds the memory bandwidth: its data was in the GPU's cache, or "
           "its kernels move fewer bytes than the formula counts.";
}

static void write_shapes(const struct shape_set *set, struct db_writer *writer)
{
    static const char *const kind_names[OP_KIND_COUNT] = {"operator", "graph", "launch",
                                                          "unattributed"};
    for (uint32_t id = 0; id < set->names.count; id++)
        DB_INSERT(writer, trace_op_names, .id = id, .text = set->names.items[id].text,
                  .kind = kind_names[set->names.items[id].kind]);
    for (uint32_t id = 0; id < set->shapes.count; id++) {
        const struct shape *shape = &set->shapes.items[id];
        bool is_lower_bound = shape->has_roofline && !shape->exceeds_roofline;
        DB_INSERT(writer, trace_shapes, .id = id, .name = shape->name, .category = shape->category,
                  .args = db_id(shape->args), .kernel = db_id(shape->kernel),
                  .family = shape->cost.family, .has_cost = shape->has_cost,
                  .flops = db_real(shape->cost.flops), .bytes = db_real(shape->cost.bytes),
                  .parameters = shape->parameters, .compute_spec = shape->cost.peak_name,
                  .peak = shape->has_roofline ? shape->roofline.peak_name : shape->cost.peak_name,
                  .roofline_ns = db_real(is_lower_bound ? shape->roofline.time_ns : NAN),
                  .is_compute_bound =
                      db_int_if(shape->has_roofline, shape->roofline.is_compute_bound),
                  .no_roofline_reason = explain_exceeded_roofline(shape));
    }
}

struct sorted_calls {
    const struct call *calls;
    const uint32_t *order; /* that of the table's key */
    size_t count;
    const struct nodes *nodes;
};

/* Inlined, or GCC would drop the call as one without effect. */
[[gnu::always_inline]] static inline void prefetch_calls(const struct sorted_calls *sorted,
                                                         size_t row)
{
    if (row + 2 * (size_t)PREFETCH_ROWS >= sorted->count)
        return;
    const struct call *far = &sorted->calls[sorted->order[row + 2 * (size_t)PREFETCH_ROWS]];
    __builtin_prefetch(&far->node);
    __builtin_prefetch(&far->self_cpu_ns);
    uint32_t node = sorted->calls[sorted->order[row + PREFETCH_ROWS]].node;
    __builtin_prefetch(&sorted->nodes->step[node]);
    __builtin_prefetch(&sorted->nodes->module[node]);
    __builtin_prefetch(&sorted->nodes->gpu_ns[node]);
}

static size_t fill_call(const void *source, uint32_t row, int64_t *values)
{
    const struct sorted_calls *sorted = source;
    const struct nodes *nodes = sorted->nodes;
    const struct call *call = &sorted->calls[sorted->order[row]];
    prefetch_calls(sorted, row);
    values[TRACE_CALLS_SHAPE] = call->shape;
    values[TRACE_CALLS_NODE] = call->node;
    values[TRACE_CALLS_STEP] = btree_value_from_id(nodes->step[call->node]);
    values[TRACE_CALLS_MODULE] = nodes->module[call->node];
    values[TRACE_CALLS_FLAGS] = call->flags;
    values[TRACE_CALLS_GPU_NS] = call->gpu_ns;
    values[TRACE_CALLS_SUBTREE_NS] = nodes->gpu_ns[call->node];
    values[TRACE_CALLS_CPU_NS] = btree_value_if_nonnegative(call->cpu_ns);
    values[TRACE_CALLS_SELF_CPU_NS] = btree_value_if_nonnegative(call->self_cpu_ns);
    return TRACE_CALLS_COLUMN_COUNT;
}

static void write_calls(const struct attribution *attribution, const struct nodes *nodes,
                        struct db_writer *writer)
{
    size_t count = attribution->calls.count;
    SCOPED_FREE uint32_t *order = id_column_new(count);
    uint32_t *shapes = id_column_new(count);
    for (uint32_t i = 0; i < count; i++) {
        order[i] = i;
        shapes[i] = attribution->calls.items[i].shape;
    }
    free(sort_ids_by_group(order, count, shapes, attribution->shapes.shapes.count));
    free(shapes);

    struct sorted_calls sorted = {attribution->calls.items, order, count, nodes};
    struct bulk_table table = {"calls", .is_keyed = true, count, fill_call, &sorted};
    db_writer_write_bulk(writer, &table);
}

/* The operator queries in core/query/api compute the same sums for one step or module. */
static void add_to_total(struct trace_shape_totals_row *total, const struct call *call,
                         int64_t subtree_ns, bool is_folded)
{
    bool absorbs = is_folded && call->flags & CALL_ABSORBS;
    int64_t gpu_ns = absorbs ? subtree_ns : call->gpu_ns;
    total->gpu_ns += gpu_ns;
    total->recompute_ns += call->flags & CALL_RECOMPUTE ? gpu_ns : 0;
    add_known_ns(&total->self_cpu_ns.value, absorbs ? call->cpu_ns : call->self_cpu_ns);
    if (subtree_ns > total->longest_ns) {
        total->longest_ns = subtree_ns;
        total->node = call->node;
    }
    if (call->flags & CALL_CONTINUATION)
        return;

    bool is_nested = call->flags & CALL_NESTED;
    bool repeats = call->flags & CALL_REPEATS;
    bool is_counted = !(is_folded && call->flags & CALL_WRAPS);
    total->count += is_counted;
    total->nested += is_nested;
    total->gpu_calls += is_counted && subtree_ns > 0;
    if (!(is_nested && repeats)) {
        total->costed++;
        total->timed += subtree_ns > 0;
        total->timed_ns += subtree_ns;
    }
    if (!repeats) {
        total->subtree_ns += subtree_ns;
        add_known_ns(&total->cpu_ns.value, call->cpu_ns);
    }
}

static void write_totals(const struct attribution *attribution, const struct nodes *nodes,
                         bool is_folded, struct db_writer *writer)
{
    size_t shape_count = attribution->shapes.shapes.count;
    SCOPED_FREE struct trace_shape_totals_row *totals = xcalloc(shape_count, sizeof(*totals));
    for (size_t shape = 0; shape < shape_count; shape++)
        totals[shape] = (struct trace_shape_totals_row){.folded = is_folded,
                                                        .shape = (int64_t)shape,
                                                        .cpu_ns.value = -1,
                                                        .self_cpu_ns.value = -1,
                                                        .longest_ns = -1};
    for (size_t i = 0; i < attribution->calls.count; i++) {
        const struct call *call = &attribution->calls.items[i];
        if (!is_folded || !(call->flags & CALL_NESTED))
            add_to_total(&totals[call->shape], call, nodes->gpu_ns[call->node], is_folded);
    }

    for (size_t shape = 0; shape < shape_count; shape++) {
        struct trace_shape_totals_row *total = &totals[shape];
        total->cpu_ns = db_nonnegative(total->cpu_ns.value);
        total->self_cpu_ns = db_nonnegative(total->self_cpu_ns.value);
        if (total->longest_ns >= 0)
            DB_INSERT_ROW(writer, trace_shape_totals, total);
    }
}

static size_t fill_owner(const void *owners, uint32_t kernel, int64_t *values)
{
    const struct kernel_owner *owner = (const struct kernel_owner *)owners + kernel;
    values[TRACE_KERNEL_OWNERS_KERNEL] = kernel;
    values[TRACE_KERNEL_OWNERS_SHAPE] = owner->shape;
    values[TRACE_KERNEL_OWNERS_FOLDED_SHAPE] = owner->folded_shape;
    values[TRACE_KERNEL_OWNERS_FOLDED_OP] = btree_value_from_id(owner->folded_op);
    values[TRACE_KERNEL_OWNERS_GRAPH_LAUNCH] = btree_value_from_id(owner->graph_launch);
    return TRACE_KERNEL_OWNERS_COLUMN_COUNT;
}

static void write_peaks(const struct gpu_peaks *peaks, struct db_writer *writer)
{
    if (peaks == nullptr)
        return;
    SCOPED_JSON json_t *json = gpu_peaks_to_json(peaks);
    SCOPED_FREE char *text = json_dumps(json, JSON_DUMP_FLAGS);
    DB_INSERT(writer, trace_gpu_peaks, .json = text);
}

void operators_note_unknown_gpu(struct trace *trace, const struct model *model)
{
    if (model_find_gpu(model, trace->info.device) != nullptr || trace->gpu_events.count == 0 ||
        !trace->info.has_shapes)
        return;
    const char *name = json_get_text(trace->info.device, "name");
    trace_note(trace,
               "The peak FLOP/s and memory bandwidth of %s are unknown, so there is no roofline. "
               "Provide them with --gpu-peaks.",
               name != nullptr && *name != '\0' ? name : "this GPU");
}

void operators_write(const struct attribution *attribution, const struct trace *trace,
                     struct db_writer *writer)
{
    struct bulk_table owners = {"kernel_owners", .row_count = trace->gpu_events.count, fill_owner,
                                attribution->owners};
    write_calls(attribution, &trace->nodes, writer);
    db_writer_write_bulk(writer, &owners);
    write_shapes(&attribution->shapes, writer);
    write_totals(attribution, &trace->nodes, false, writer);
    write_totals(attribution, &trace->nodes, true, writer);
    write_peaks(attribution->shapes.peaks, writer);
    scope_costs_write(attribution, trace, writer);
}
