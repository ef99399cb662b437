/* Reductions over some or all axes, and running sums along one. */
#include "core/analysis/cost_model/families/families.h"

#include "core/base/text.h"

#include <math.h>

/* NAN if the axes went unrecorded or do not exist. */
static double count_outputs(const struct operands *operands, const struct tensor *input)
{
    struct axis_values axes;
    if (input->rank == 0)
        return 1;
    if (!operands_read_numbers(operands, "dim", &axes))
        return NAN;
    if (axes.count == 0)
        return 1;
    struct tensor output = *input;
    for (int i = 0; i < axes.count; i++) {
        int axis = tensor_resolve_axis(input, axes.items[i]);
        if (axis < 0)
            return NAN;
        output.dims[axis] = operands_get_number(operands, "keeps", 1);
    }
    double count = 1;
    for (int axis = 0; axis < output.rank; axis++)
        count *= output.dims[axis];
    return count;
}

/* The bytes of one result, with its index or its second statistic. */
static double get_output_element_bytes(const struct operands *operands, const struct tensor *input)
{
    const char *result = operands_get_setting(operands, "result");
    const struct dtype *requested_type =
        dtype_find_by_code(operands_get_number(operands, "dtype", NAN));
    const struct dtype *index = dtype_find_by_name("long int");
    double size = dtype_get_size_bytes(requested_type != nullptr ? requested_type : input->type);
    if (text_equals(result, "bool"))
        return 1;
    if (text_equals(result, "index"))
        return dtype_get_size_bytes(index);
    if (text_equals(result, "value_and_index"))
        return size + dtype_get_size_bytes(index);
    if (text_equals(result, "pair"))
        return 2 * size;
    bool is_integer =
        requested_type == nullptr && input->type != nullptr && input->type->kind < DTYPE_FLOAT;
    return text_equals(result, "total") && is_integer ? dtype_get_size_bytes(index) : size;
}

static void set_flops_and_bytes(const struct operands *operands, const struct tensor *input,
                                double outputs, struct op_cost *cost)
{
    static const struct tensor no_output;
    cost->flops = input->count;
    cost->bytes = tensor_get_bytes(input) +
                  (isnan(outputs) ? 0 : outputs * get_output_element_bytes(operands, input));
    cost->peak_name = select_vector_peak(input->type);
    cost_set_number(cost, "num_input_elems", input->count);
    cost_set_number(cost, "num_output_elems", outputs);
    cost_set_types(cost, "dtype_in_out", input, &no_output, nullptr);
    cost_set_text(cost, "reduce_type", operands_get_setting(operands, "type"));
    if (isnan(outputs))
        cost_set_estimate(cost, "The axes are not recorded: the output's bytes are left out.");
}

static bool compute_reduction(const struct operands *operands, struct op_cost *cost)
{
    struct tensor input, second;
    /* max(a, b) and its like are elementwise, and call the operator that is. */
    if (!operands_read_tensor(operands, "input", &input) ||
        operands_read_tensor(operands, "dim", &second))
        return false;
    set_flops_and_bytes(operands, &input, count_outputs(operands, &input), cost);
    return true;
}

const struct formula reduction_formula = {
    .family = "Reduce_fwd",
    .category = "reduce",
    .compute = compute_reduction,
    .required_roles = "input",
    .optional_roles = "dim dtype keeps result type",
};

static bool compute_scan(const struct operands *operands, struct op_cost *cost)
{
    struct tensor input;
    if (!operands_read_tensor(operands, "input", &input))
        return false;
    set_flops_and_bytes(operands, &input, input.count, cost);
    return true;
}

const struct formula scan_formula = {
    .family = "Reduce_fwd",
    .category = "reduce",
    .compute = compute_scan,
    .required_roles = "input",
    .optional_roles = "dtype result type",
};
