/* Convolutions of any number of axes: plain, grouped and transposed. */
#include "core/analysis/cost_model/families/families.h"

#include <math.h>
#include <stdio.h>

struct convolution {
    struct tensor input, weight;
    int axes;
    double transposed, groups;
    bool has_geometry; /* older traces do not record the lists below */
    struct axis_values stride, padding, dilation, output_padding;
};

static bool read_convolution(const struct operands *operands, struct convolution *conv)
{
    if (!operands_read_tensor(operands, "input", &conv->input) ||
        !operands_read_tensor(operands, "weight", &conv->weight) || conv->weight.rank < 3 ||
        conv->weight.count == 0 || conv->input.rank != conv->weight.rank)
        return false;
    int axes = conv->weight.rank - 2;
    conv->axes = axes;
    conv->transposed = operands_get_number(operands, "transposed", 0);
    conv->groups = operands_get_number(operands, "groups", 1);
    conv->has_geometry =
        operands_read_per_axis(operands, "stride", axes, 1, &conv->stride) &&
        operands_read_per_axis(operands, "padding", axes, 0, &conv->padding) &&
        operands_read_per_axis(operands, "dilation", axes, 1, &conv->dilation) &&
        operands_read_per_axis(operands, "output_padding", axes, 0, &conv->output_padding);
    return true;
}

/* NAN if the geometry is unknown or leaves no output. */
static double count_outputs(const struct convolution *conv)
{
    if (!conv->has_geometry || isnan(conv->transposed))
        return NAN;
    bool is_transposed = conv->transposed != 0;
    double channels = is_transposed ? conv->weight.dims[1] * conv->groups : conv->weight.dims[0];
    double count = conv->input.dims[0] * channels;
    for (int axis = 0; axis < conv->axes; axis++) {
        double extent = conv->input.dims[axis + 2];
        double stride = conv->stride.items[axis];
        double padding = 2 * conv->padding.items[axis];
        double reach = conv->dilation.items[axis] * (conv->weight.dims[axis + 2] - 1) + 1;
        if (stride < 1)
            return NAN;
        extent = is_transposed
                     ? (extent - 1) * stride - padding + reach + conv->output_padding.items[axis]
                     : floor((extent + padding - reach) / stride) + 1;
        count *= extent >= 1 ? extent : NAN;
    }
    return count;
}

/* The FLOPs of the forward pass, which each of the two gradients costs again. */
static double count_pass_flops(const struct convolution *conv, double outputs)
{
    double positions = conv->transposed == 1 ? conv->input.count : outputs;
    return 2 * positions * conv->weight.count / conv->weight.dims[0];
}

static void describe_list(struct op_cost *cost, const char *name, const struct convolution *conv,
                          const struct axis_values *list)
{
    if (conv->has_geometry)
        cost_set_numbers(cost, name, list->items, list->count);
    else
        cost_set_text(cost, name, nullptr);
}

static void describe_parameters(struct op_cost *cost, const struct convolution *conv,
                                double has_bias)
{
    char kind[32];
    snprintf(kind, sizeof(kind), "conv%dd", conv->axes);
    cost_set_text(cost, "convNd", kind);
    cost_set_shape(cost, "input_shape", &conv->input);
    cost_set_shape(cost, "filter_shape", &conv->weight);
    cost_set_types(cost, "dtype_input_weight", &conv->input, &conv->weight, nullptr);
    cost_set_strides(cost, "input_stride", &conv->input);
    cost_set_strides(cost, "weight_stride", &conv->weight);
    cost_set_flag(cost, "bias", has_bias);
    describe_list(cost, "stride", conv, &conv->stride);
    describe_list(cost, "padding", conv, &conv->padding);
    describe_list(cost, "dilation", conv, &conv->dilation);
    cost_set_flag(cost, "transposed_conv", conv->transposed);
    describe_list(cost, "output_padding", conv, &conv->output_padding);
    cost_set_number(cost, "groups", conv->groups);
}

/* Without the flag, the channel counts decide: a plain convolution has a filter for each output
 * channel. */
static double infer_transposed(const struct convolution *conv, const struct tensor *grad)
{
    if (conv->weight.dims[0] != grad->dims[1])
        return 1;
    bool is_larger = grad->count > conv->input.count;
    return conv->weight.dims[0] == conv->input.dims[1] && is_larger ? NAN : 0;
}

/* Older traces do not record the geometry, but the output's gradient has the output's shape. */
static double count_outputs_from_gradient(const struct operands *operands, struct convolution *conv)
{
    struct tensor grad;
    if (!operands_read_gradient(operands, &grad) || grad.rank != conv->input.rank ||
        grad.dims[0] != conv->input.dims[0])
        return NAN;
    if (isnan(conv->transposed))
        conv->transposed = infer_transposed(conv, &grad);
    return isnan(conv->transposed) ? NAN : grad.count;
}

static bool compute_forward(const struct operands *operands, struct op_cost *cost)
{
    struct convolution conv;
    struct tensor bias;
    if (!read_convolution(operands, &conv))
        return false;
    double outputs =
        conv.has_geometry ? count_outputs(&conv) : count_outputs_from_gradient(operands, &conv);
    bool has_bias = operands_read_tensor(operands, "bias", &bias) && bias.count > 0;
    cost->flops = count_pass_flops(&conv, outputs) + (has_bias ? outputs : 0);
    cost->bytes = tensor_get_bytes(&conv.input) + tensor_get_bytes(&conv.weight) +
                  outputs * dtype_get_size_bytes(conv.input.type) +
                  (has_bias ? tensor_get_bytes(&bias) : 0);
    cost->peak_name = select_matrix_peak(operands, conv.input.type);
    describe_parameters(cost, &conv, has_bias);
    return !isnan(outputs);
}

const struct formula convolution_formula = {
    .family = "CONV_fwd",
    .compute = compute_forward,
    .required_roles = "input weight",
    .optional_roles = "bias stride padding dilation transposed output_padding groups",
    .inputs = READS_KERNEL | READS_BACKWARD,
};

static bool compute_backward(const struct operands *operands, struct op_cost *cost)
{
    struct convolution conv;
    struct tensor grad;
    if (!read_convolution(operands, &conv) || !operands_read_tensor(operands, "grad", &grad) ||
        grad.rank != conv.input.rank)
        return false;
    if (isnan(conv.transposed))
        conv.transposed = infer_transposed(&conv, &grad);
    /* Which of the input, the weight and the bias get a gradient. */
    struct axis_values mask;
    bool has_mask = operands_read_numbers(operands, "mask", &mask) && mask.count >= 2;
    double passes = has_mask ? (mask.items[0] != 0) + (mask.items[1] != 0) : 2;
    bool has_bias = has_mask && mask.items[2] != 0;
    double size = dtype_get_size_bytes(conv.input.type);

    cost->flops = passes * count_pass_flops(&conv, grad.count) + (has_bias ? grad.count : 0);
    cost->bytes = passes * (conv.input.count * size + tensor_get_bytes(&conv.weight)) +
                  fmax(passes, 1) * grad.count * size + (has_bias ? grad.dims[1] * size : 0);
    cost->peak_name = select_matrix_peak(operands, conv.input.type);
    describe_parameters(cost, &conv, has_mask ? (double)has_bias : NAN);
    cost_set_number(cost, "gradients", passes);
    if (!has_mask)
        cost_set_estimate(cost, "The output mask is not recorded: assumes gradients for both "
                                "input and weight.");
    return !isnan(conv.transposed);
}

const struct formula convolution_backward_formula = {
    .family = "CONV_bwd",
    .compute = compute_backward,
    .required_roles = "grad input weight",
    .optional_roles = "mask stride padding dilation transposed output_padding groups",
    .inputs = READS_KERNEL,
};
