/* The calls of which xpu_timer records too little for the other formulas. They count as it does. */
#include "core/analysis/cost_model/families/families.h"

#include <math.h>

/* Both tensors are [batch, length, heads times head size]. */
static bool count_attention(const struct operands *operands, struct op_cost *cost, double products)
{
    struct tensor q, k;
    if (!operands_read_tensor(operands, "q", &q) || !operands_read_tensor(operands, "k", &k) ||
        q.rank != 3 || k.rank != 3)
        return false;
    cost->flops = products * 2 * q.count * k.dims[1];
    cost_set_number(cost, "B", q.dims[0]);
    cost_set_number(cost, "N_Q", q.dims[1]);
    cost_set_number(cost, "N_KV", k.dims[1]);
    cost_set_number(cost, "hidden_size", q.dims[2]);
    cost_set_estimate(cost, "xpu_timer does not record the mask: assumes none, and sequences of "
                            "the longest length. Causal attention does half as many FLOPs.");
    return true;
}

static bool compute_forward(const struct operands *operands, struct op_cost *cost)
{
    return count_attention(operands, cost, 2);
}

static bool compute_backward(const struct operands *operands, struct op_cost *cost)
{
    return count_attention(operands, cost, 4);
}

static bool compute_counted(const struct operands *operands, struct op_cost *cost)
{
    cost->flops = operands_get_number(operands, "count", NAN);
    return true;
}

const struct formula unmasked_attention_formula = {
    .family = "SDPA_fwd",
    .compute = compute_forward,
    .required_roles = "q k",
};

const struct formula unmasked_attention_backward_formula = {
    .family = "SDPA_bwd",
    .compute = compute_backward,
    .required_roles = "q k",
};

const struct formula counted_grouped_gemm_formula = {
    .family = "GroupedGEMM_fwd",
    .compute = compute_counted,
    .required_roles = "count",
};
