/* Batch, layer, group, instance and RMS normalisation. */
#include "core/analysis/cost_model/families/families.h"

#include "core/base/text.h"

#include <math.h>

struct norm {
    struct tensor input;
    double elements;
    double channels; /* the size of the weight */
    double size_bytes;
    double needs_gradient[3]; /* 1 for each of the input, the weight and the bias that gets a
                                 gradient */
};

/* A layer or RMS norm has a `shape` or a `weight` for its last axes. The others have channels on
 * axis 1, and their weight has the role `scale`. */
static double count_channels(const struct operands *operands, const struct tensor *input,
                             struct op_cost *cost)
{
    if (signature_find(operands->signature, "shape") == nullptr &&
        signature_find(operands->signature, "weight") == nullptr)
        return tensor_get_dim(input, 1);
    struct axis_values shape;
    struct tensor weight;
    if (operands_read_numbers(operands, "shape", &shape) && shape.count > 0)
        return axis_values_multiply(&shape);
    if (operands_read_tensor(operands, "weight", &weight))
        return weight.count;
    if (operands_is_passed(operands, "shape"))
        cost_set_estimate(cost, "The normalised shape is not recorded: assumes the last axis.");
    return tensor_get_dim(input, -1);
}

static bool read_norm(const struct operands *operands, struct norm *norm, struct op_cost *cost)
{
    static const struct tensor no_output;
    if (!operands_read_tensor(operands, "input", &norm->input))
        return false;
    cost_set_input(cost, &norm->input, &no_output);
    norm->elements = norm->input.count;
    norm->channels = count_channels(operands, &norm->input, cost);
    norm->size_bytes = dtype_get_size_bytes(norm->input.type);
    cost->peak_name = select_vector_peak(norm->input.type);
    cost_set_number(cost, "num_channels", norm->channels);
    return norm->channels >= 1 && norm->channels <= norm->elements;
}

static void read_mask(const struct operands *operands, struct norm *norm, struct op_cost *cost)
{
    struct axis_values mask;
    if (!operands_read_numbers(operands, "mask", &mask))
        cost_set_estimate(cost, "The output mask is not recorded: assumes every gradient.");
    else if (mask.count > 0)
        cost_set_flags(cost, "output_mask", mask.items, mask.count);
    for (int i = 0; i < 3; i++)
        norm->needs_gradient[i] = i >= mask.count || mask.items[i] != 0;
}

static void describe_affine(const struct operands *operands, struct op_cost *cost,
                            double is_training)
{
    struct tensor tensor;
    bool is_affine = operands_read_tensor(operands, "weight", &tensor) ||
                     operands_read_tensor(operands, "scale", &tensor);
    cost_set_flag(cost, "has_bias", operands_read_tensor(operands, "bias", &tensor));
    cost_set_flag(cost, "is_affine", is_affine);
    cost_set_flag(cost, "is_training", is_training);
}

static bool compute_norm(const struct operands *operands, struct op_cost *cost)
{
    struct norm norm;
    if (!read_norm(operands, &norm, cost))
        return false;
    /* In evaluation the statistics are neither computed nor written. */
    double training = operands_get_number(operands, "training", 1);
    bool is_training = training != 0;
    cost->flops = (is_training ? 5 : 2) * norm.elements + 6 * norm.channels;
    cost->bytes = (2 * norm.elements + (is_training ? 6 : 4) * norm.channels) * norm.size_bytes;
    describe_affine(operands, cost, training);
    if (isnan(training))
        cost_set_estimate(cost, "The mode is not recorded: assumes training.");
    return true;
}

const struct formula norm_formula = {
    .family = "Normalization",
    .category = "NORM_fwd",
    .compute = compute_norm,
    .required_roles = "input",
    .optional_roles = "shape weight scale bias training",
};

static bool compute_norm_backward(const struct operands *operands, struct op_cost *cost)
{
    struct norm norm;
    if (!read_norm(operands, &norm, cost))
        return false;
    read_mask(operands, &norm, cost);
    const char *kind = operands_get_setting(operands, "kind");
    double elements = norm.elements;
    double channels = norm.channels;
    double moved = (2 + norm.needs_gradient[0]) * elements;
    cost->flops = (6 + 3 * norm.needs_gradient[0]) * elements;
    if (text_equals(kind, "batch")) {
        cost->flops = 9 * elements;
        moved = 3 * elements + 4 * channels;
    } else if (text_equals(kind, "group")) {
        double groups = operands_get_number(operands, "groups", 1);
        channels /= groups >= 1 ? groups : 1;
        moved += 4 * channels;
        cost_set_number(cost, "num_channels", channels);
    } else {
        moved += channels * (1 + norm.needs_gradient[1] * (2 + norm.needs_gradient[2]));
    }
    cost->bytes = moved * norm.size_bytes;
    describe_affine(operands, cost, operands_get_number(operands, "training", 1));
    /* Most backward operators are not given the bias, but compute its gradient. */
    if (!operands_is_passed(operands, "bias"))
        cost_set_flag(cost, "has_bias",
                      operands_is_passed(operands, "mask") ? norm.needs_gradient[2] : NAN);
    return true;
}

const struct formula norm_backward_formula = {
    .family = "Normalization",
    .category = "NORM_bwd",
    .compute = compute_norm_backward,
    .required_roles = "input",
    .optional_roles = "kind shape weight scale bias groups mask training",
};

/* Serving engines fuse the sum with a residual, which is also written back, and a cast. */
static bool compute_rms_norm(const struct operands *operands, struct op_cost *cost)
{
    struct norm norm;
    struct tensor out, residual;
    if (!read_norm(operands, &norm, cost))
        return false;
    bool has_residual = operands_read_tensor(operands, "residual", &residual);
    double out_size = operands_read_tensor(operands, "out", &out) ? dtype_get_size_bytes(out.type)
                                                                  : norm.size_bytes;
    cost->flops = (4 + has_residual) * norm.elements + 2 * norm.elements / norm.channels;
    cost->bytes = (norm.elements + norm.channels) * norm.size_bytes + norm.elements * out_size +
                  (has_residual ? 2 * tensor_get_bytes(&residual) : 0);
    describe_affine(operands, cost, false);
    return true;
}

const struct formula rms_norm_formula = {
    .family = "Normalization",
    .category = "NORM_fwd",
    .compute = compute_rms_norm,
    .required_roles = "input",
    .optional_roles = "shape weight residual out",
};

const struct formula serving_rms_norm_formula = {
    .family = "RMSNorm_fwd",
    .category = "RMSNorm",
    .compute = compute_rms_norm,
    .required_roles = "input weight",
    .optional_roles = "residual out",
};

static bool compute_rms_norm_backward(const struct operands *operands, struct op_cost *cost)
{
    struct norm norm;
    if (!read_norm(operands, &norm, cost))
        return false;
    read_mask(operands, &norm, cost);
    /* The weight's gradient is a product, and a sum if there are several rows. */
    double weight_flops = norm.elements > norm.channels ? 2 : 1;
    cost->flops =
        norm.elements * (2 + 6 * norm.needs_gradient[0] + weight_flops * norm.needs_gradient[1]);
    cost->bytes = (3 * norm.elements + 2 * norm.channels) * norm.size_bytes;
    describe_affine(operands, cost, false);
    return true;
}

const struct formula rms_norm_backward_formula = {
    .family = "Normalization",
    .category = "NORM_bwd",
    .compute = compute_rms_norm_backward,
    .required_roles = "input",
    .optional_roles = "shape weight mask",
};
