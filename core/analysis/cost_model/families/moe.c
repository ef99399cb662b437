/* A mixture of experts: each token goes through the MLPs of a few of them. One operator does both
 * of their GEMMs, or one of the two. */
#include "core/analysis/cost_model/families/families.h"

#include "core/base/text.h"

#include <math.h>

#define EVEN_ROUTING "The routing is not recorded: assumes that tokens pick evenly among "

struct experts {
    double count; /* on this GPU */
    double top_k;
    double hidden;
    double inner;
    double up_rows; /* twice `inner` if the MLP is gated */
    double bytes;   /* of all their weights */
    const struct dtype *type;
};

/* The fraction of the experts to which at least one token is routed. */
static double estimate_used_fraction(double tokens, double top_k, double experts)
{
    return 1 - pow(1 - fmin(top_k / experts, 1), tokens);
}

/* Routed rows are sorted into slots, with capacity to pad each expert's to a full block. More
 * capacity than this GPU's experts need shows that other GPUs take some of the rows. */
static bool has_remote_experts(const struct operands *operands, double rows, double experts)
{
    struct tensor slots, blocks;
    if (!operands_read_tensor(operands, "slots", &slots) ||
        !operands_read_tensor(operands, "blocks", &blocks))
        return false;
    double block_size = exp2(ceil(log2(slots.count / blocks.count)));
    return slots.count > rows + experts * block_size;
}

/* Narrower weights are widened to the input's type, unless the matrix units take them. */
static const char *select_expert_peak(const struct operands *operands, const struct dtype *input,
                                      const struct dtype *weights)
{
    bool computes_in_weight_type = weights != nullptr && weights->matrix_peak != nullptr;
    return select_matrix_peak(operands, computes_in_weight_type ? weights : input);
}

/* From up [E, U, H] and down [E, H, I] weights, whose last axis may be packed. */
static bool read_weights(const struct operands *operands, const struct tensor *input,
                         struct experts *experts)
{
    struct tensor up, down, routes;
    if (!operands_read_tensor(operands, "up", &up) ||
        !operands_read_tensor(operands, "down", &down) || up.rank != 3 || down.rank != 3 ||
        up.count == 0)
        return false;
    double hidden = down.dims[1];
    double packing = hidden / up.dims[2];
    bool has_routes = operands_read_tensor(operands, "routes", &routes);
    *experts = (struct experts){
        .count = up.dims[0],
        .top_k =
            has_routes ? tensor_get_dim(&routes, -1) : operands_get_number(operands, "top_k", NAN),
        .hidden = hidden,
        .inner = down.dims[2] * packing,
        .up_rows = up.dims[1],
        .bytes = tensor_get_bytes(&up) + tensor_get_bytes(&down),
        .type = up.type,
    };
    /* The input may be packed like the weights. */
    bool input_fits =
        tensor_get_dim(input, -1) == hidden || tensor_get_dim(input, -1) == up.dims[2];
    return input_fits && packing >= 1 && packing == floor(packing);
}

/* An operator that finds its weights by the layer's name needs their sizes from the user. */
static bool read_settings(const struct operands *operands, const struct tensor *input,
                          struct experts *experts)
{
    struct tensor router;
    if (!operands_read_tensor(operands, "router", &router) || router.count == 0)
        return false;
    double count = operands_get_number(operands, "local_experts", tensor_get_dim(&router, -1));
    double inner = operands_get_number(operands, "inner", NAN);
    double up_rows = inner * (1 + operands_get_number(operands, "gated", 1));
    double size =
        operands_get_number(operands, "weight_bits", 8 * dtype_get_size_bytes(input->type)) / 8;
    *experts = (struct experts){
        .count = count,
        .top_k = operands_get_number(operands, "top_k", NAN),
        .hidden = tensor_get_dim(input, -1),
        .inner = inner,
        .up_rows = up_rows,
        .bytes = count * tensor_get_dim(input, -1) * (up_rows + inner) * size,
    };
    return true;
}

/* The experts of all GPUs: the router's logits, and the map to local ones, have one entry each. */
static double count_all_experts(const struct operands *operands, const struct experts *experts)
{
    struct tensor entries;
    bool is_recorded = operands_read_tensor(operands, "router", &entries) ||
                       operands_read_tensor(operands, "expert_map", &entries);
    return is_recorded ? fmax(tensor_get_dim(&entries, -1), experts->count) : experts->count;
}

static void describe_experts(struct op_cost *cost, double tokens, const struct experts *experts,
                             const struct tensor *input)
{
    cost_set_number(cost, "num_tokens", tokens);
    cost_set_number(cost, "hidden_dim", experts->hidden);
    cost_set_number(cost, "inter_dim", experts->inner);
    cost_set_number(cost, "num_experts", experts->count);
    cost_set_number(cost, "topk", experts->top_k);
    cost_set_flag(cost, "gated", experts->up_rows == 2 * experts->inner);
    cost_set_text(cost, "input_dtype", json_string_value(input->recorded_type));
    cost_set_text(cost, "weight_dtype", experts->type != nullptr ? experts->type->name : nullptr);
}

static bool compute_moe(const struct operands *operands, struct op_cost *cost)
{
    struct tensor input, out, used_tokens;
    struct experts experts;
    /* Tokens dispatched from other GPUs fill an unknown part of the input. */
    if (!operands_read_tensor(operands, "input", &input) || input.count == 0 ||
        operands_read_tensor(operands, "used_tokens", &used_tokens))
        return false;
    if (!read_weights(operands, &input, &experts) && !read_settings(operands, &input, &experts))
        return false;
    double tokens = input.count / tensor_get_dim(&input, -1);
    if (has_remote_experts(operands, tokens * experts.top_k, experts.count))
        return false;
    double all_experts = count_all_experts(operands, &experts);
    double rows = tokens * experts.top_k * experts.count / all_experts;
    bool has_out = operands_read_tensor(operands, "out", &out);

    cost->flops = 2 * rows * experts.hidden * (experts.up_rows + experts.inner);
    cost->bytes = tensor_get_bytes(&input) + tensor_get_bytes(has_out ? &out : &input) +
                  estimate_used_fraction(tokens, experts.top_k, all_experts) * experts.bytes;
    cost->peak_name = select_expert_peak(operands, input.type, experts.type);
    describe_experts(cost, tokens, &experts, &input);
    cost_set_estimate(cost, all_experts > experts.count
                                ? EVEN_ROUTING "all experts, and counts this GPU's fraction."
                                : EVEN_ROUTING "experts that are all on this GPU.");
    return !isnan(cost->flops);
}

const struct formula fused_moe_formula = {
    .family = "MoE_fused_fwd",
    .category = "MoE_fused",
    .compute = compute_moe,
    .required_roles = "input",
    .optional_roles = "out up down routes router expert_map top_k inner gated weight_bits "
                      "local_experts may_cast slots blocks used_tokens",
    .inputs = READS_KERNEL,
};

/* N of weights [E, N, K], whose last axis may be packed, or of those that only their scales
 * [E, groups, N] describe. NAN unless that leaves a weight 4 to 32 bits. */
static double count_expert_columns(const struct operands *operands, const struct tensor *weights,
                                   double k)
{
    struct tensor scales;
    double n = weights->dims[1];
    if (operands_is_passed(operands, "scales"))
        n = operands_read_tensor(operands, "scales", &scales) && scales.rank == 3 ? scales.dims[2]
                                                                                  : NAN;
    double bits = 8 * tensor_get_bytes(weights) / (weights->dims[0] * n * k);
    return bits == 4 || bits == 8 || bits == 16 || bits == 32 ? n : NAN;
}

/* NAN for plain bytes, which contain FP4 in some releases and FP8 in others. */
static double count_last_axis_values(const struct tensor *input)
{
    if (input->type == nullptr || input->type == dtype_find_by_name("unsigned char"))
        return NAN;
    return tensor_get_dim(input, -1) *
           (text_equals(input->type->vector_peak, "vector_fp4") ? 2 : 1);
}

/* The input has a row for each token [T, K], or for each expert that it picked [T, k, K]. */
static bool compute_expert_gemm(const struct operands *operands, struct op_cost *cost)
{
    struct tensor input, weights, out;
    if (!operands_read_tensor(operands, "input", &input) ||
        !operands_read_tensor(operands, "weights", &weights) || input.rank < 2 || input.rank > 3 ||
        weights.rank != 3)
        return false;
    bool has_out = operands_read_tensor(operands, "out", &out);
    double top_k = operands_get_number(operands, "top_k", out.rank == 3 ? out.dims[1] : NAN);
    double tokens = input.dims[0];
    double rows = tokens * top_k;
    double stored_k = count_last_axis_values(&input);
    double stored_n = count_expert_columns(operands, &weights, stored_k);
    double n = stored_n - operands_get_number(operands, "n_padding", 0);
    double k = stored_k - operands_get_number(operands, "k_padding", 0);
    if (!(rows > 0 && n > 0 && k > 0) || (input.rank == 3 && input.dims[1] != top_k) ||
        has_remote_experts(operands, rows, weights.dims[0]))
        return false;
    double weight_bytes = tensor_get_bytes(&weights) * (n * k) / (stored_n * stored_k);
    /* An activation, or the sum over a token's experts, makes the output smaller. */
    double out_bytes =
        has_out ? fmin(out.count, rows * n) * dtype_get_size_bytes(out.type) : rows * n * 2;

    cost->flops = 2 * rows * n * k;
    cost->bytes = tensor_get_bytes(&input) + out_bytes +
                  estimate_used_fraction(tokens, top_k, weights.dims[0]) * weight_bytes;
    cost->peak_name = select_matrix_peak(operands, input.type);
    cost_set_number(cost, "M", rows);
    cost_set_number(cost, "N", n);
    cost_set_number(cost, "K", k);
    cost_set_number(cost, "num_experts", weights.dims[0]);
    cost_set_number(cost, "topk", top_k);
    cost_set_text(cost, "input_dtype", json_string_value(input.recorded_type));
    cost_set_text(cost, "weight_dtype", json_string_value(weights.recorded_type));
    cost_set_estimate(cost, EVEN_ROUTING "experts that are all on this GPU.");
    return true;
}

const struct formula expert_gemm_formula = {
    .family = "MoE_unfused_fwd",
    .category = "MoE_unfused",
    .compute = compute_expert_gemm,
    .required_roles = "input weights",
    .optional_roles = "out scales top_k n_padding k_padding slots blocks",
    .inputs = READS_KERNEL,
};
