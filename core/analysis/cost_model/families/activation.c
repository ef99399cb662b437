/* Elementwise operators of transformer layers whose shapes do not simply broadcast. */
#include "core/analysis/cost_model/families/families.h"

/* act(gate) * value, where the input is their concatenation. */
static bool compute_gated(const struct operands *operands, struct op_cost *cost)
{
    struct tensor input, out;
    if (!operands_read_tensor(operands, "input", &input) || input.rank == 0)
        return false;
    bool has_out = operands_read_tensor(operands, "out", &out);
    double outputs = input.count / 2;
    cost->flops = outputs * operands_get_number(operands, "flops", 5);
    cost->bytes =
        tensor_get_bytes(&input) + outputs * dtype_get_size_bytes(has_out ? out.type : input.type);
    cost->peak_name = select_vector_peak(input.type);
    cost_set_input(cost, &input, &out);

    if (has_out)
        cost_set_shape(cost, "op_shape", &out);
    return true;
}

const struct formula gated_activation_formula = {
    .family = "UnaryElementwise",
    .category = "elementwise",
    .compute = compute_gated,
    .required_roles = "input",
    .optional_roles = "out flops",
};

/* Turning a pair of elements takes four products and two sums. */
static bool compute_rotary(const struct operands *operands, struct op_cost *cost)
{
    struct tensor q, k;
    if (!operands_read_tensor(operands, "q", &q))
        return false;
    operands_read_tensor(operands, "k", &k);
    double elements = q.count + k.count;
    cost->flops = 3 * elements;
    cost->bytes = 2 * elements * dtype_get_size_bytes(q.type);
    cost->peak_name = select_vector_peak(q.type);
    cost_set_number(cost, "num_elements", elements);
    return true;
}

const struct formula rotary_embedding_formula = {
    .family = "RoPE_fwd",
    .compute = compute_rotary,
    .required_roles = "q",
    .optional_roles = "k",
};
