/* Kernels that torch.compile generates. The name lists the operators that were fused, and the
 * arguments are the buffers, outputs among them, followed by the numbers of elements. */
#include "core/analysis/cost_model/families/families.h"

#include "core/base/buffer.h"
#include "core/base/text.h"

#include <math.h>

static const struct {
    const char *name;
    double flops;
} weights[] = {
    {"add", 1},  {"sub", 1},  {"mul", 1},  {"div", 1},     {"relu", 1},       {"mean", 1},
    {"sum", 1},  {"abs", 1},  {"neg", 1},  {"ne", 1},      {"eq", 1},         {"lt", 1},
    {"gt", 1},   {"pow", 2},  {"sqrt", 2}, {"rsqrt", 2},   {"reciprocal", 2}, {"var", 2},
    {"exp", 4},  {"log", 4},  {"silu", 4}, {"sigmoid", 4}, {"tanh", 4},       {"softmax", 5},
    {"norm", 5}, {"gelu", 8},
};

/* A buffer more than this many times larger than the kernel's range is a table that it picks from.
 * Pooling reads several elements for each result. A slice is read once, or twice for a gate. */
static double get_table_ratio(const char *name)
{
    static const char *const slicing_substrings[] = {"_slice", "_select", "_split"};
    for (size_t i = 0; i < COUNT_OF(slicing_substrings); i++) {
        if (strstr(name, slicing_substrings[i]) != nullptr)
            return 2;
    }
    return 16;
}

static double get_operator_flops(const char *token, size_t length)
{
    for (size_t i = 0; i < COUNT_OF(weights); i++) {
        if (strlen(weights[i].name) == length && memcmp(weights[i].name, token, length) == 0)
            return weights[i].flops;
    }
    return 0;
}

static double count_flops_per_element(const char *name, struct op_cost *cost)
{
    SCOPED(buffer_free) struct buffer counted = {};
    double flops = 0;
    const char *token = strstr(name, "fused_");
    while (token != nullptr && *token != '\0') {
        size_t length = strcspn(token, "_");
        double weight = get_operator_flops(token, length);
        if (weight > 0)
            buffer_printf(&counted, "%saten.%.*s", flops > 0 ? ", " : "", (int)length, token);
        flops += weight;
        token += length + strspn(token + length, "_");
    }
    cost_set_text(cost, "fused_ops", buffer_text(&counted));
    return flops;
}

/* The argument `from_end` positions before the last, if it is a count; otherwise NAN. */
static double read_trailing_count(const struct operands *operands, size_t from_end)
{
    int64_t count = 0;
    size_t position = operands->count - 1 - from_end;
    const char *text = json_string_value(json_array_get(operands->values, position));
    bool is_count = text != nullptr && operands_is_scalar_at(operands, position) &&
                    text_to_int64(text, &count) && count >= 0;
    return is_count ? (double)count : NAN;
}

static bool has_buffer_of(const struct operands *operands, double elements)
{
    struct tensor tensor;
    for (size_t position = 0; position < operands->count; position++) {
        if (operands_read_tensor_at(operands, position, &tensor) && tensor.count == elements)
            return true;
    }
    return false;
}

struct buffers {
    size_t count;
    struct tensor first, last;
};

/* A buffer that is updated in place comes first, and a new output last. Arithmetic has no new
 * output if it has one buffer, or if the last is too small for one, as a bias is. Nor if the last
 * is the first flattened to a matrix: that is the result of a GEMM, so it is an input. */
static bool updates_in_place(const struct buffers *buffers, double elements)
{
    const struct tensor *first = &buffers->first;
    const struct tensor *last = &buffers->last;
    return buffers->count == 1 || (first->count == elements && last->count < elements) ||
           (first->rank > 2 && last->rank == 2 && first->count == last->count &&
            first->type == last->type && tensor_get_dim(first, -1) == tensor_get_dim(last, -1));
}

/* Sets the bytes and the peak. */
static struct buffers count_buffers(const struct operands *operands, double elements,
                                    struct op_cost *cost)
{
    struct buffers buffers = {};
    double largest = -1;
    cost->bytes = 0;
    for (size_t position = 0; position < operands->count; position++) {
        struct tensor tensor;
        if (!operands_read_tensor_at(operands, position, &tensor))
            continue;
        bool is_table = tensor.stored_count > get_table_ratio(operands->call->name) * elements;
        double touched = is_table ? elements : tensor.stored_count;
        cost->bytes += touched * dtype_get_size_bytes(tensor.type);
        if (touched > largest)
            cost->peak_name = select_vector_peak(tensor.type);
        largest = fmax(largest, touched);
        if (buffers.count++ == 0)
            buffers.first = tensor;
        buffers.last = tensor;
    }
    return buffers;
}

static bool compute_triton(const struct operands *operands, struct op_cost *cost)
{
    bool reduces = operands_get_number(operands, "reduces", 0) == 1;
    double last = read_trailing_count(operands, 0);
    double before_last = read_trailing_count(operands, 1);
    /* A pointwise kernel that is tiled in two dimensions also ends with two counts. */
    bool is_tiled = !has_buffer_of(operands, last) && has_buffer_of(operands, before_last * last);
    double elements = reduces || is_tiled ? before_last * last : last;
    if (isnan(elements))
        return false;

    cost->flops = elements * count_flops_per_element(operands->call->name, cost);
    struct buffers buffers = count_buffers(operands, elements, cost);
    if (!reduces && cost->flops > 0 && updates_in_place(&buffers, elements))
        cost->bytes +=
            fmin(elements, buffers.first.count) * dtype_get_size_bytes(buffers.first.type);
    cost_set_number(cost, "xnumel", reduces ? before_last : elements);
    cost_set_number(cost, "rnumel", reduces ? last : 1);
    cost_set_estimate(cost, "FLOPs come from the operators in the kernel's name. The trace does "
                            "not record which buffers are both read and written.");
    return buffers.count > 0;
}

const struct formula triton_formula = {
    .family = "Triton",
    .category = "triton",
    .compute = compute_triton,
    .optional_roles = "reduces",
};
