/* GEMMs: plain, batched, quantised and grouped, and the layers made of them. */
#include "core/analysis/cost_model/families/families.h"

#include "core/base/text.h"

#include <math.h>

struct gemm {
    double batch, m, n, k;
};

static bool is_fp4(const struct operands *operands, const struct tensor *a)
{
    return operands_get_number(operands, "fp4", 0) == 1 ||
           (a->type != nullptr && text_equals(a->type->vector_peak, "vector_fp4"));
}

/* FP4 tensors pack two values in each element, along K. */
static double count_values_per_element(const struct operands *operands, const struct tensor *a)
{
    return is_fp4(operands, a) ? 2 : 1;
}

static const char *select_gemm_peak(const struct operands *operands, const struct tensor *a)
{
    return is_fp4(operands, a) ? "matrix_fp4" : select_matrix_peak(operands, a->type);
}

static double get_output_element_bytes(const struct operands *operands, const struct tensor *a)
{
    struct tensor out;
    if (operands_read_tensor(operands, "out", &out))
        return dtype_get_size_bytes(out.type);
    const struct dtype *requested_type =
        dtype_find_by_code(operands_get_number(operands, "out_dtype", NAN));
    if (requested_type != nullptr)
        return dtype_get_size_bytes(requested_type);
    /* An 8-bit GEMM has a 16-bit output unless `out_dtype` is given. */
    return dtype_get_size_bytes(a->type) == 1 ? 2 : dtype_get_size_bytes(a->type);
}

static double multiply_leading_dims(const struct tensor *tensor, int trailing_axes)
{
    double product = 1;
    for (int axis = 0; axis < tensor->rank - trailing_axes; axis++)
        product *= tensor->dims[axis];
    return product;
}

/* N of integer weights packed along K: the last extent of their scales, or else of themselves.
 * NAN unless that leaves a weight 2, 3, 4 or 8 bits, which distinguishes the releases' signatures.
 */
static double count_packed_columns(const struct operands *operands, const struct tensor *b,
                                   double k)
{
    struct tensor scales = *b;
    if (operands_is_passed(operands, "scales"))
        operands_read_tensor(operands, "scales", &scales);
    if (b->rank != 2 || scales.rank != 2 || b->type == nullptr || b->type->kind != DTYPE_INTEGER)
        return NAN;
    double bits = 8 * tensor_get_bytes(b) / (k * scales.dims[1]);
    return bits == 2 || bits == 3 || bits == 4 || bits == 8 ? scales.dims[1] : NAN;
}

/* N, or NAN if `b` does not go with an `a` whose last extent is `a_width`. */
static double count_columns(const struct operands *operands, const struct tensor *b, double a_width,
                            const struct gemm *product)
{
    if (text_equals(operands_get_setting(operands, "layout"), "packed"))
        return count_packed_columns(operands, b, product->k);
    double weight_bits = operands_get_number(operands, "weight_bits", 0);
    if (weight_bits > 0)
        return b->count * dtype_get_size_bytes(b->type) * 8 / weight_bits / product->k /
               product->batch;
    if (b->rank == 1)
        return b->dims[0] == a_width ? 1 : NAN;
    bool is_transposed = text_equals(operands_get_setting(operands, "layout"), "nk");
    if (tensor_get_dim(b, is_transposed ? -1 : -2) != a_width)
        return NAN;
    return tensor_get_dim(b, is_transposed ? -2 : -1);
}

static bool read_gemm(const struct operands *operands, const struct tensor *a,
                      const struct tensor *b, struct gemm *product)
{
    /* Packed weights have axes of their own, so only `a` can show that they are batched. */
    bool is_batched = a->rank > 2 && b->rank == a->rank;
    product->batch = is_batched ? multiply_leading_dims(a, 2) : 1;
    product->m = is_batched ? tensor_get_dim(a, -2) : multiply_leading_dims(a, 1);
    product->k = tensor_get_dim(a, -1) * count_values_per_element(operands, a);
    product->n = count_columns(operands, b, tensor_get_dim(a, -1), product);
    if (is_batched && multiply_leading_dims(b, 2) != product->batch)
        return false;
    if (!is_batched && b->rank > 2 && operands_get_number(operands, "weight_bits", 0) == 0)
        return false;
    return product->k >= 0 && product->n >= 0;
}

/* BLAS stores matrices by columns, so its first operand is `b`, transposed if it has rows of K. */
static bool read_blas_gemm(const struct operands *operands, const struct tensor *a,
                           const struct tensor *b, struct gemm *product)
{
    double transposes_a = operands_get_number(operands, "transposes_a", NAN);
    double transposes_b = operands_get_number(operands, "transposes_b", NAN);
    if (a->rank != 2 || b->rank != 2 || isnan(transposes_a) || isnan(transposes_b))
        return false;
    int a_inner = transposes_a != 0 ? 0 : 1;
    int b_inner = transposes_b != 0 ? 1 : 0;
    *product = (struct gemm){1, a->dims[1 - a_inner], b->dims[1 - b_inner], a->dims[a_inner]};
    return b->dims[b_inner] == product->k;
}

static void describe_gemm(struct op_cost *cost, const struct gemm *product, bool has_bias,
                          const struct tensor *a, const struct tensor *b)
{
    cost_set_number(cost, "M", product->m);
    cost_set_number(cost, "N", product->n);
    cost_set_number(cost, "K", product->k);
    cost_set_flag(cost, "bias", has_bias);
    cost_set_strides(cost, "stride_A", a);
    cost_set_strides(cost, "stride_B", b);
    cost_set_types(cost, "dtype_A_B", a, b, nullptr);
    cost_set_number(cost, "B", product->batch);
}

/* As BLAS sees the call: whether `b`, and then `a`, is transposed. */
static void describe_transposes(const struct operands *operands, const struct tensor *a,
                                const struct tensor *b, struct op_cost *cost)
{
    const json_t *a_stride = json_array_get(a->recorded_strides, a->rank - 1);
    const json_t *b_stride = json_array_get(b->recorded_strides, b->rank - 1);
    bool has_rows_of_k = text_equals(operands_get_setting(operands, "layout"), "nk");
    double transposes[] = {(json_integer_value(b_stride) != 1) != has_rows_of_k,
                           json_integer_value(a_stride) != 1};
    if (a_stride != nullptr && b_stride != nullptr && !operands_is_passed(operands, "transposes_a"))
        cost_set_flags(cost, "transpose", transposes, 2);
}

static bool compute_gemm(const struct operands *operands, struct op_cost *cost)
{
    struct tensor a, b, bias;
    struct gemm product;
    if (!operands_read_tensor(operands, "a", &a) || !operands_read_tensor(operands, "b", &b))
        return false;
    bool is_blas = operands_is_passed(operands, "transposes_a");
    if (!(is_blas ? read_blas_gemm : read_gemm)(operands, &a, &b, &product))
        return false;
    bool has_bias = operands_read_tensor(operands, "bias", &bias) && bias.count > 0 &&
                    operands_get_number(operands, "beta", 1) != 0;
    double outputs = product.batch * product.m * product.n;
    bool is_complex = a.type != nullptr && a.type->kind == DTYPE_COMPLEX;

    cost->flops = outputs * ((is_complex ? 8 : 2) * product.k + has_bias);
    cost->bytes = tensor_get_bytes(&a) + tensor_get_bytes(&b) +
                  outputs * get_output_element_bytes(operands, &a) +
                  (has_bias ? tensor_get_bytes(&bias) : 0);
    cost->peak_name = select_gemm_peak(operands, &a);
    /* Transformer Engine passes FP8 values as bytes. */
    if (is_blas && dtype_get_size_bytes(a.type) == 1)
        cost->peak_name = "matrix_fp8";
    describe_gemm(cost, &product, has_bias, &a, &b);
    describe_transposes(operands, &a, &b, cost);
    return true;
}

const struct formula gemm_formula = {
    .family = "GEMM",
    .compute = compute_gemm,
    .required_roles = "a b",
    .optional_roles = "bias beta out out_dtype layout fp4 weight_bits scales "
                      "transposes_a transposes_b",
    .inputs = READS_KERNEL,
};

/* With sequence parallelism a layer gathers its input from other ranks. Only the gradient of its
 * output then shows how many rows it worked on. */
static double count_layer_rows(const struct operands *operands, const struct tensor *a,
                               const struct tensor *b)
{
    struct tensor gradient;
    bool has_gradient =
        operands_read_gradient(operands, &gradient) && tensor_get_dim(&gradient, -1) == b->dims[0];
    return fmax(multiply_leading_dims(a, 1),
                has_gradient ? multiply_leading_dims(&gradient, 1) : 0);
}

/* Transformer Engine's layers: one linear map, or the two of an MLP, in `passes` products each. */
static bool compute_layer(const struct operands *operands, struct op_cost *cost, double passes)
{
    struct tensor a, b, second, bias;
    if (!operands_read_tensor(operands, "a", &a) || !operands_read_tensor(operands, "b", &b) ||
        b.rank != 2 || b.dims[1] != tensor_get_dim(&a, -1))
        return false;
    struct gemm product = {1, count_layer_rows(operands, &a, &b), b.dims[0], b.dims[1]};
    /* These two checks distinguish the signatures of different releases. */
    operands_read_tensor(operands, "bias", &bias);
    operands_read_tensor(operands, "second_b", &second);
    if (bias.rank > 1 || (operands_is_passed(operands, "second_b") &&
                          (second.rank != 2 || second.dims[0] != product.k)))
        return false;

    double activations = product.m * (product.k + product.n + second.dims[0] + second.dims[1]);
    cost->flops = product.m * (passes * 2 * (b.count + second.count) + bias.count);
    cost->bytes = passes * (activations + b.count + second.count) * dtype_get_size_bytes(a.type);
    cost->peak_name = select_matrix_peak(operands, a.type);
    describe_gemm(cost, &product, bias.count > 0, &a, &b);
    cost_set_estimate(cost, "Counts the layer's matrix products, not its casts or normalisation. "
                            "Rows gathered from other ranks count only if a gradient shows them.");
    return true;
}

static bool compute_layer_forward(const struct operands *operands, struct op_cost *cost)
{
    return compute_layer(operands, cost, 1);
}

static bool compute_layer_backward(const struct operands *operands, struct op_cost *cost)
{
    if (!compute_layer(operands, cost, 2))
        return false;
    cost_set_estimate(cost, "Assumes gradients for both input and weight, and counts only the "
                            "matrix products.");
    return true;
}

const struct formula linear_layer_formula = {
    .family = "GEMM",
    .compute = compute_layer_forward,
    .required_roles = "a b",
    .optional_roles = "bias second_b may_cast",
    .inputs = READS_KERNEL | READS_BACKWARD,
};

const struct formula linear_layer_backward_formula = {
    .family = "GEMM",
    .compute = compute_layer_backward,
    .required_roles = "a b",
    .optional_roles = "bias second_b may_cast",
    .inputs = READS_KERNEL | READS_BACKWARD,
};

/* An operand with two axes concatenates its groups, and `offsets` gives their ends. */
static bool compute_grouped_gemm(const struct operands *operands, struct op_cost *cost)
{
    struct tensor a, b, offsets;
    if (!operands_read_tensor(operands, "a", &a) || !operands_read_tensor(operands, "b", &b) ||
        a.rank > 3 || b.rank > 3 || a.rank < 2 || b.rank < 2)
        return false;
    bool is_transposed = text_equals(operands_get_setting(operands, "layout"), "nk");
    if (tensor_get_dim(&b, is_transposed ? -1 : -2) != tensor_get_dim(&a, -1))
        return false;
    bool has_offsets = operands_read_tensor(operands, "offsets", &offsets);
    double groups = b.rank == 3 ? b.dims[0] : a.rank == 3 ? a.dims[0] : NAN;
    if (isnan(groups) && has_offsets)
        groups = offsets.count;
    bool is_batched = a.rank == 3 && b.rank == 3;
    struct gemm product = {is_batched ? groups : 1, tensor_get_dim(&a, -2),
                           tensor_get_dim(&b, is_transposed ? -2 : -1),
                           tensor_get_dim(&a, -1) * count_values_per_element(operands, &a)};
    double outputs = product.m * product.n * (a.rank == b.rank ? groups : 1);
    /* With fewer rows than groups, the weights of some groups are never read. */
    double used_fraction = a.rank < b.rank && product.m < groups ? product.m / groups : 1;

    cost->flops = 2 * product.batch * product.m * product.n * product.k;
    cost->bytes = tensor_get_bytes(&a) + used_fraction * tensor_get_bytes(&b) +
                  outputs * get_output_element_bytes(operands, &a);
    cost->peak_name = select_gemm_peak(operands, &a);
    describe_gemm(cost, &product, false, &a, &b);
    cost_set_number(cost, "G", groups);
    if (!is_batched)
        cost_set_estimate(cost, "The groups' sizes are not recorded: assumes that they leave no "
                                "padding, and that as few as possible are empty.");
    return true;
}

const struct formula grouped_gemm_formula = {
    .family = "GroupedGEMM_fwd",
    .compute = compute_grouped_gemm,
    .required_roles = "a b",
    .optional_roles = "offsets out out_dtype layout fp4",
    .inputs = READS_KERNEL,
};

/* Transformer Engine's experts. Their weights follow the settings, and only biases follow them. */
static bool compute_grouped_layer(const struct operands *operands, struct op_cost *cost,
                                  double passes)
{
    struct tensor a, other;
    struct tensor weight = {};
    double groups = 0;
    if (!operands_read_tensor(operands, "a", &a))
        return false;
    for (size_t position = operands->count - 1; position > 0; position--) {
        if (!operands_read_tensor_at(operands, position, &other) || other.rank != 2 ||
            other.dims[1] != tensor_get_dim(&a, -1))
            continue;
        if (groups == 0)
            weight = other;
        groups += other.count == weight.count;
    }
    struct gemm product = {1, multiply_leading_dims(&a, 1), weight.dims[0], weight.dims[1]};
    double elements = a.count + product.m * product.n + fmin(groups, product.m) * weight.count;
    cost->flops = passes * 2 * product.m * weight.count;
    cost->bytes = passes * elements * dtype_get_size_bytes(a.type);
    cost->peak_name = select_matrix_peak(operands, a.type);
    describe_gemm(cost, &product, false, &a, &weight);
    cost_set_number(cost, "G", groups);
    cost_set_estimate(cost, "Counts the matrix products, and backward those of both gradients. "
                            "Assumes that as few experts as possible get no rows.");
    return groups > 0;
}

static bool compute_grouped_layer_forward(const struct operands *operands, struct op_cost *cost)
{
    return compute_grouped_layer(operands, cost, 1);
}

static bool compute_grouped_layer_backward(const struct operands *operands, struct op_cost *cost)
{
    return compute_grouped_layer(operands, cost, 2);
}

const struct formula grouped_layer_formula = {
    .family = "GroupedGEMM_fwd",
    .compute = compute_grouped_layer_forward,
    .required_roles = "a",
    .optional_roles = "may_cast",
    .inputs = READS_KERNEL,
};

const struct formula grouped_layer_backward_formula = {
    .family = "GroupedGEMM_bwd",
    .compute = compute_grouped_layer_backward,
    .required_roles = "a",
    .optional_roles = "may_cast",
    .inputs = READS_KERNEL,
};
