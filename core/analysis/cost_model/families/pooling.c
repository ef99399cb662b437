/* Max and average pooling, with a fixed window or a fixed output size. */
#include "core/analysis/cost_model/families/families.h"

#include <math.h>

struct pooling {
    struct tensor input;
    int axes;
    double outputs;
    double window; /* elements that make one output; NAN if it is adaptive or unrecorded */
};

static double compute_pooled_extent(double extent, double reach, double stride, double padding,
                                    bool rounds_up)
{
    if (stride < 1)
        return NAN;
    double steps = (extent + 2 * padding - reach) / stride;
    double pooled = (rounds_up ? ceil(steps) : floor(steps)) + 1;
    /* A window may not start in the padding at the end. */
    if (rounds_up && (pooled - 1) * stride >= extent + padding)
        pooled--;
    return pooled >= 1 ? pooled : NAN;
}

static double count_outputs(const struct operands *operands, const struct pooling *pooling)
{
    struct axis_values size, kernel, stride, padding, dilation;
    int axes = pooling->axes;
    double ceil_mode = operands_get_number(operands, "ceil", 0);
    if (!operands_read_per_axis(operands, "size", axes, NAN, &size) ||
        !operands_read_per_axis(operands, "kernel", axes, NAN, &kernel) ||
        !operands_read_per_axis(operands, "stride", axes, NAN, &stride) ||
        !operands_read_per_axis(operands, "padding", axes, 0, &padding) ||
        !operands_read_per_axis(operands, "dilation", axes, 1, &dilation) || isnan(ceil_mode))
        return NAN;
    int first_axis = pooling->input.rank - axes;
    double count = 1;
    for (int axis = 0; axis < first_axis; axis++)
        count *= pooling->input.dims[axis];
    if (operands_is_passed(operands, "size"))
        return count * axis_values_multiply(&size);
    for (int i = 0; i < axes; i++) {
        double reach = dilation.items[i] * (kernel.items[i] - 1) + 1;
        double step = isnan(stride.items[i]) ? kernel.items[i] : stride.items[i];
        count *= compute_pooled_extent(pooling->input.dims[first_axis + i], reach, step,
                                       padding.items[i], ceil_mode != 0);
    }
    return count;
}

static bool read_pooling(const struct operands *operands, struct pooling *pooling)
{
    double axes = operands_get_number(operands, "axes", 2);
    if (!operands_read_tensor(operands, "input", &pooling->input) ||
        !(axes >= 1 && axes <= pooling->input.rank))
        return false;
    struct axis_values kernel;
    pooling->axes = (int)axes;
    pooling->window = operands_read_per_axis(operands, "kernel", pooling->axes, NAN, &kernel)
                          ? axis_values_multiply(&kernel)
                          : NAN;
    return true;
}

static void set_flops_and_bytes(const struct operands *operands, const struct pooling *pooling,
                                struct op_cost *cost)
{
    double size = dtype_get_size_bytes(pooling->input.type);
    double index_size = operands_get_number(operands, "indices", 0) *
                        dtype_get_size_bytes(dtype_find_by_name("long int"));
    /* Adaptive windows cover the input about once. */
    bool is_adaptive = signature_find(operands->signature, "kernel") == nullptr;
    cost->flops = is_adaptive ? pooling->input.count : pooling->outputs * pooling->window;
    cost->bytes = pooling->input.count * size + pooling->outputs * (size + index_size);
    cost->peak_name = select_vector_peak(pooling->input.type);
    cost_set_shape(cost, "input_shape", &pooling->input);
    cost_set_number(cost, "num_output_elems", pooling->outputs);
    cost_set_number(cost, "window_elems", pooling->window);
    cost_set_text(cost, "dtype", json_string_value(pooling->input.recorded_type));
}

static bool compute_forward(const struct operands *operands, struct op_cost *cost)
{
    struct pooling pooling;
    if (!read_pooling(operands, &pooling))
        return false;
    pooling.outputs = count_outputs(operands, &pooling);
    set_flops_and_bytes(operands, &pooling, cost);
    return pooling.outputs >= 0;
}

const struct formula pooling_formula = {
    .family = "Pooling_fwd",
    .category = "pooling",
    .compute = compute_forward,
    .required_roles = "input",
    .optional_roles = "axes kernel stride padding dilation ceil size indices",
};

static bool compute_backward(const struct operands *operands, struct op_cost *cost)
{
    struct pooling pooling;
    struct tensor grad;
    if (!read_pooling(operands, &pooling) || !operands_read_tensor(operands, "grad", &grad))
        return false;
    pooling.outputs = grad.count;
    set_flops_and_bytes(operands, &pooling, cost);
    /* The gradient of a maximum goes to one element. */
    if (operands_get_number(operands, "indices", 0) == 1)
        cost->flops = grad.count;
    return true;
}

const struct formula pooling_backward_formula = {
    .family = "Pooling_bwd",
    .category = "pooling",
    .compute = compute_backward,
    .required_roles = "grad input",
    .optional_roles = "axes kernel indices",
};
