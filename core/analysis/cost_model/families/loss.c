/* Cross-entropy. PyTorch runs it as a log-softmax, which is modelled as such, and an NLL loss. */
#include "core/analysis/cost_model/families/families.h"

static bool read_loss(const struct operands *operands, struct tensor *input, struct tensor *target,
                      struct op_cost *cost)
{
    if (!operands_read_tensor(operands, "input", input) ||
        !operands_read_tensor(operands, "target", target))
        return false;
    cost->peak_name = select_vector_peak(input->type);
    cost_set_shape(cost, "logits_shape", input);
    cost_set_shape(cost, "target_shape", target);
    cost_set_text(cost, "dtype", json_string_value(input->recorded_type));
    return true;
}

/* Reads one element for each target. */
static bool compute_nll(const struct operands *operands, struct op_cost *cost)
{
    struct tensor input, target;
    if (!read_loss(operands, &input, &target, cost))
        return false;
    double outputs = operands_get_number(operands, "reduction", 1) == 0 ? target.count : 1;
    cost->flops = target.count;
    cost->bytes =
        (target.count + outputs) * dtype_get_size_bytes(input.type) + tensor_get_bytes(&target);
    return true;
}

const struct formula nll_loss_formula = {
    .family = "CrossEntropy_fwd",
    .compute = compute_nll,
    .required_roles = "input target",
    .optional_roles = "reduction",
};

/* Writes a dense gradient, nearly all of it zeros. */
static bool compute_nll_backward(const struct operands *operands, struct op_cost *cost)
{
    struct tensor input, target;
    if (!read_loss(operands, &input, &target, cost))
        return false;
    cost->flops = target.count;
    cost->bytes = input.count * dtype_get_size_bytes(input.type) + tensor_get_bytes(&target);
    return true;
}

const struct formula nll_loss_backward_formula = {
    .family = "CrossEntropy_bwd",
    .compute = compute_nll_backward,
    .required_roles = "input target",
};

/* A fused kernel reads the logits and writes their gradient over them. */
static bool compute_fused(const struct operands *operands, struct op_cost *cost)
{
    struct tensor input, target;
    if (!read_loss(operands, &input, &target, cost))
        return false;
    cost->flops = 5 * input.count;
    cost->bytes = 2 * tensor_get_bytes(&input) + tensor_get_bytes(&target);
    return true;
}

const struct formula cross_entropy_formula = {
    .family = "CrossEntropy_fwd",
    .compute = compute_fused,
    .required_roles = "input target",
};
