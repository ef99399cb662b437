/* Operators that make each output element from the matching elements of their inputs, and those
 * that move the same bytes. Each role `x` is an input: a tensor, a number or None. */
#include "core/analysis/cost_model/families/families.h"

#include "core/base/text.h"

#include <math.h>

constexpr int MAX_INPUTS = 4;

struct elementwise {
    struct tensor inputs[MAX_INPUTS]; /* zeroed where the argument is no tensor */
    int input_count;
    struct tensor shape; /* of the result */
    struct tensor out;   /* zeroed unless the caller gave one */
    double input_bytes;
};

static bool is_tensor(const struct tensor *tensor)
{
    return tensor->recorded_dims != nullptr;
}

/* Shapes align at their last axis, and an extent of 1 is broadcast. */
static bool broadcast_shape(struct tensor *shape, const struct tensor *input)
{
    struct tensor longer = shape->rank >= input->rank ? *shape : *input;
    const struct tensor *shorter = shape->rank >= input->rank ? input : shape;
    longer.count = 1;
    for (int axis = 0; axis < longer.rank; axis++) {
        int other_axis = axis - (longer.rank - shorter->rank);
        double other = other_axis >= 0 ? shorter->dims[other_axis] : 1;
        if (longer.dims[axis] == 1)
            longer.dims[axis] = other;
        else if (other != 1 && other != longer.dims[axis])
            return false;
        longer.count *= longer.dims[axis];
    }
    *shape = longer;
    return true;
}

/* The out= form adds one tensor at the end. Any other tensor means another overload. */
static bool read_out(const struct operands *operands, struct tensor *out)
{
    if (operands_read_tensor(operands, "out", out))
        return true;
    for (size_t at = operands->signature->argument_count; at < operands->count; at++) {
        if (operands_read_tensor_at(operands, at, out))
            return at == operands->count - 1;
    }
    return true;
}

static bool read_elementwise(const struct operands *operands, struct elementwise *op)
{
    *op = (struct elementwise){.shape.count = 1};
    bool has_tensor = false;
    for (size_t i = 0; i < operands->signature->tokens.count; i++) {
        const struct signature_token *token = &operands->signature->tokens.items[i];
        if (!text_equals(token->role, "x"))
            continue;
        if (token->position >= operands->count || op->input_count == MAX_INPUTS)
            return false;
        struct tensor *input = &op->inputs[op->input_count++];
        if (operands_read_tensor_at(operands, token->position, input)) {
            if (!broadcast_shape(&op->shape, input))
                return false;
            op->input_bytes += tensor_get_bytes(input);
            has_tensor = true;
        } else if (json_array_size(json_array_get(operands->dims, token->position)) > 0) {
            return false;
        }
    }
    return has_tensor && read_out(operands, &op->out);
}

/* PyTorch's rule: a tensor without dimensions counts only if it is of a higher kind. */
static const struct dtype *promote_input_types(const struct elementwise *op)
{
    const struct dtype *with_dims = nullptr;
    const struct dtype *without_dims = nullptr;
    for (int i = 0; i < op->input_count; i++) {
        const struct tensor *input = &op->inputs[i];
        if (is_tensor(input) && input->type == nullptr)
            return nullptr;
        const struct dtype **type = input->rank > 0 ? &with_dims : &without_dims;
        if (is_tensor(input))
            *type = *type != nullptr ? dtype_promote(*type, input->type) : input->type;
    }
    if (with_dims == nullptr || without_dims == nullptr)
        return with_dims != nullptr ? with_dims : without_dims;
    if (without_dims->kind <= with_dims->kind)
        return with_dims;
    /* A Python float arrives as a double without dimensions, and gives the default type. */
    return without_dims == dtype_find_by_name("double") ? dtype_find_by_name("float")
                                                        : without_dims;
}

static const struct dtype *infer_result_type(const struct operands *operands,
                                             const struct elementwise *op)
{
    if (is_tensor(&op->out))
        return op->out.type;
    if (text_ends_with(operands->call->name, "_"))
        return op->inputs[0].type;
    const char *result = operands_get_setting(operands, "result");
    if (text_equals(result, "bool"))
        return dtype_find_by_name("bool");
    if (operands_get_number(operands, "to_float", 0) == 1)
        return dtype_find_by_name("float");
    const struct dtype *type = promote_input_types(op);
    bool needs_float = text_equals(result, "float") && type != nullptr && type->kind < DTYPE_FLOAT;
    return needs_float ? dtype_find_by_name("float") : type;
}

static bool compute_flops_and_bytes(const struct operands *operands, struct op_cost *cost,
                                    struct elementwise *op)
{
    if (!read_elementwise(operands, op))
        return false;
    double count = op->shape.count;
    double output_element_bytes = dtype_get_size_bytes(infer_result_type(operands, op));
    /* A loss with a reduction writes one number. */
    double reduction = operands_get_number(operands, "reduction", 0);
    double outputs = reduction == 0 ? count : 1;
    cost->flops = count * operands_get_number(operands, "flops", 1);
    cost->bytes = op->input_bytes + outputs * output_element_bytes +
                  count * operands_get_number(operands, "mask_bytes", 0);
    cost->peak_name = select_vector_peak(promote_input_types(op));
    if (isnan(reduction))
        cost_set_estimate(cost, "The reduction is not recorded: assumes a mean or a sum.");
    return true;
}

static bool compute_unary(const struct operands *operands, struct op_cost *cost)
{
    struct elementwise op;
    if (!compute_flops_and_bytes(operands, cost, &op))
        return false;
    const struct tensor *input = is_tensor(&op.inputs[0]) ? &op.inputs[0] : &op.shape;
    cost_set_input(cost, input, &op.out);
    return true;
}

static bool compute_binary(const struct operands *operands, struct op_cost *cost)
{
    struct elementwise op;
    if (!compute_flops_and_bytes(operands, cost, &op))
        return false;
    cost_set_shape(cost, "shape_in1", &op.inputs[0]);
    cost_set_shape(cost, "shape_in2", &op.inputs[1]);
    cost_set_types(cost, "dtype_in1_in2_out", &op.inputs[0], &op.inputs[1], &op.out, nullptr);
    cost_set_strides(cost, "stride_input1", &op.inputs[0]);
    cost_set_strides(cost, "stride_input2", &op.inputs[1]);
    cost_set_strides(cost, "stride_output", &op.out);
    if (op.input_count > 2) {
        cost_set_shape(cost, "shape_in3", &op.inputs[2]);
        cost_set_types(cost, "dtype_in3", &op.inputs[2], nullptr);
    }
    return true;
}

#define ELEMENTWISE(family_name, category_name, function)                   \
    {                                                                       \
        .family = family_name,                                              \
        .category = category_name,                                          \
        .compute = function,                                                \
        .required_roles = "x",                                              \
        .optional_roles = "out flops result to_float reduction mask_bytes", \
    }

const struct formula unary_formula = ELEMENTWISE("UnaryElementwise", "elementwise", compute_unary);
const struct formula binary_formula =
    ELEMENTWISE("BinaryElementwise", "elementwise", compute_binary);
const struct formula ternary_formula =
    ELEMENTWISE("TernaryElementwise", "elementwise", compute_binary);
const struct formula softmax_formula = ELEMENTWISE("Softmax_fwd", "softmax", compute_unary);
const struct formula softmax_backward_formula =
    ELEMENTWISE("Softmax_bwd", "softmax", compute_unary);
const struct formula elementwise_loss_formula = ELEMENTWISE("Loss", "loss", compute_binary);
const struct formula quantize_formula = ELEMENTWISE("GroupQuant_fwd", "GroupQuant", compute_unary);
