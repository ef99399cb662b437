/* Operators that copy, fill, join or pick elements, with little or no arithmetic. */
#include "core/analysis/cost_model/families/families.h"

#include <math.h>

/* Such a copy runs at the interconnect's bandwidth, so the GPU's roofline does not apply. */
static bool is_interconnect_copy(const char *kernel_name)
{
    static const char *const substrings[] = {"HtoD",           "DtoH",          "PtoP",
                                             "HtoH",           "HostToDevice",  "DeviceToHost",
                                             "HOST_TO_DEVICE", "DEVICE_TO_HOST"};
    for (size_t i = 0; kernel_name != nullptr && i < COUNT_OF(substrings); i++) {
        if (strstr(kernel_name, substrings[i]) != nullptr)
            return true;
    }
    return false;
}

static bool compute_copy(const struct operands *operands, struct op_cost *cost)
{
    struct tensor out, input;
    if (!operands_read_tensor(operands, "out", &out) ||
        !operands_read_tensor(operands, "input", &input))
        return false;
    bool is_transfer = is_interconnect_copy(operands->call->kernel_name);
    cost->flops = out.count;
    cost->bytes = tensor_get_bytes(&input) + out.count * dtype_get_size_bytes(out.type);
    cost->peak_name = is_transfer ? nullptr : select_vector_peak(out.type);
    /* TraceLens's columns list the two in the order of the arguments. */
    cost_set_input(cost, &out, &input);

    if (is_transfer)
        cost_set_flag(cost, "transfer", true);
    return true;
}

const struct formula copy_formula = {
    .family = "UnaryElementwise",
    .category = "elementwise",
    .compute = compute_copy,
    .required_roles = "out input",
    .inputs = READS_KERNEL,
};

static bool compute_fill(const struct operands *operands, struct op_cost *cost)
{
    struct tensor out;
    if (!operands_read_tensor(operands, "out", &out))
        return false;
    if (operands_is_passed(operands, "step")) {
        /* A range's tensor is still empty when the call is recorded. */
        double span =
            operands_get_number(operands, "end", NAN) - operands_get_number(operands, "start", 0);
        double step = operands_get_number(operands, "step", 1);
        out.rank = 1;
        out.count = step != 0 ? ceil(span / step) : NAN;
        out.dims[0] = out.count;
    }
    cost->flops = out.count * operands_get_number(operands, "flops", 0);
    cost->bytes = out.count * dtype_get_size_bytes(out.type);
    cost->peak_name = select_vector_peak(out.type);
    cost_set_input(cost, &out, &out);
    return true;
}

const struct formula fill_formula = {
    .family = "UnaryElementwise",
    .category = "elementwise",
    .compute = compute_fill,
    .required_roles = "out",
    .optional_roles = "flops start end step",
};

/* `size` replaces the last extents; `padding` has two numbers an axis, the last axis first. */
static bool compute_resized_shape(const struct operands *operands, struct tensor *shape)
{
    struct axis_values size, padding;
    if (!operands_read_numbers(operands, "size", &size) ||
        !operands_read_numbers(operands, "padding", &padding) || size.count + padding.count == 0 ||
        size.count > shape->rank || padding.count > 2 * shape->rank)
        return false;
    for (int i = 0; i < size.count; i++)
        shape->dims[shape->rank - size.count + i] = size.items[i];
    for (int i = 0; i < padding.count; i++)
        shape->dims[shape->rank - 1 - i / 2] += padding.items[i];
    shape->count = 1;
    for (int axis = 0; axis < shape->rank; axis++)
        shape->count *= shape->dims[axis] >= 0 ? shape->dims[axis] : NAN;
    return true;
}

static bool compute_resize(const struct operands *operands, struct op_cost *cost)
{
    struct tensor input;
    if (!operands_read_tensor(operands, "input", &input))
        return false;
    struct tensor output = input;
    if (!compute_resized_shape(operands, &output))
        return false;
    /* A gradient works once for each element that the forward pass made. */
    double positions =
        operands_get_number(operands, "backward", 0) == 1 ? input.count : output.count;
    cost->flops = positions * operands_get_number(operands, "flops", 1);
    cost->bytes = tensor_get_bytes(&input) + output.count * dtype_get_size_bytes(input.type);
    cost->peak_name = select_vector_peak(input.type);
    cost_set_input(cost, &output, &output);
    cost_set_text(cost, "stride_output", nullptr);
    cost_set_shape(cost, "input_shape", &input);
    cost_set_shape(cost, "output_shape", &output);
    return true;
}

const struct formula resize_formula = {
    .family = "UnaryElementwise",
    .category = "elementwise",
    .compute = compute_resize,
    .required_roles = "input",
    .optional_roles = "size padding flops backward",
};

static bool describe_movement(struct op_cost *cost, double elements, const struct dtype *type)
{
    cost->peak_name = select_vector_peak(type);
    cost_set_number(cost, "num_elements", elements);
    cost_set_number(cost, "bytes_per_element", dtype_get_size_bytes(type));
    return !isnan(cost->bytes);
}

/* A tensor list records no type, but the kernel's name has it. */
static bool compute_concatenate(const struct operands *operands, struct op_cost *cost)
{
    const char *kernel_name = operands->call->kernel_name;
    size_t position = signature_find(operands->signature, "inputs")->position;
    double elements = operands_count_list_elements_at(operands, position);
    if (!(elements > 0) || kernel_name == nullptr || strstr(kernel_name, "CatArray") == nullptr)
        return false;
    const struct dtype *type = dtype_find_in_kernel_name(kernel_name, 0);
    cost->flops = 0;
    cost->bytes = 2 * elements * dtype_get_size_bytes(type);
    return describe_movement(cost, elements, type);
}

#define MOVEMENT(function, required, optional, call_inputs) \
    {                                                       \
        .family = "DataMovement",                           \
        .category = "data_movement",                        \
        .compute = function,                                \
        .required_roles = required,                         \
        .optional_roles = optional,                         \
        .inputs = call_inputs,                              \
    }

const struct formula concatenate_formula =
    MOVEMENT(compute_concatenate, "inputs", "", READS_KERNEL);

/* Complete slices of a table, selected by index. With `bags`, runs of them are summed. */
static bool compute_lookup(const struct operands *operands, struct op_cost *cost)
{
    struct tensor table, index, bags;
    if (!operands_read_tensor(operands, "table", &table) ||
        !operands_read_tensor(operands, "index", &index))
        return false;
    int axis =
        table.rank == 1 ? 0 : tensor_resolve_axis(&table, operands_get_number(operands, "dim", 0));
    if (axis < 0 || table.count == 0)
        return false;
    double slice = table.count / table.dims[axis];
    double picked = index.count * slice;
    bool has_bags = operands_read_tensor(operands, "bags", &bags);
    double read = fmin(picked, table.count);
    double written = has_bags ? bags.count * slice : picked;
    cost->flops = has_bags ? picked : 0;
    cost->bytes = (read + written) * dtype_get_size_bytes(table.type) + tensor_get_bytes(&index);
    return describe_movement(cost, picked, table.type);
}

const struct formula lookup_formula = MOVEMENT(compute_lookup, "table index", "dim bags", 0);

/* Adds the rows of a gradient into a new table. */
static bool compute_lookup_backward(const struct operands *operands, struct op_cost *cost)
{
    struct tensor grad, index;
    if (!operands_read_tensor(operands, "grad", &grad) ||
        !operands_read_tensor(operands, "index", &index))
        return false;
    double table = operands_get_number(operands, "rows", NAN) * tensor_get_dim(&grad, -1);
    cost->flops = grad.count;
    cost->bytes = tensor_get_bytes(&grad) + tensor_get_bytes(&index) +
                  table * dtype_get_size_bytes(grad.type);
    return describe_movement(cost, grad.count, grad.type);
}

const struct formula lookup_backward_formula =
    MOVEMENT(compute_lookup_backward, "grad index rows", "", 0);

static bool compute_gather(const struct operands *operands, struct op_cost *cost)
{
    struct tensor table, index;
    if (!operands_read_tensor(operands, "table", &table) ||
        !operands_read_tensor(operands, "index", &index))
        return false;
    double read = fmin(index.count, table.stored_count);
    cost->flops = 0;
    cost->bytes =
        (read + index.count) * dtype_get_size_bytes(table.type) + tensor_get_bytes(&index);
    return describe_movement(cost, index.count, table.type);
}

const struct formula gather_formula = MOVEMENT(compute_gather, "table index", "", 0);

/* Writes elements, or with `slices` complete slices, into a table. Adding reads the table too. */
static bool compute_scatter(const struct operands *operands, struct op_cost *cost)
{
    struct tensor table, index, source;
    if (!operands_read_tensor(operands, "table", &table) ||
        !operands_read_tensor(operands, "index", &index))
        return false;
    operands_read_tensor(operands, "source", &source);
    double moved = operands_get_number(operands, "slices", 0) == 1 ? source.count : index.count;
    double adds = operands_get_number(operands, "adds", 0);
    double elements = fmin(moved, source.stored_count) + (1 + adds) * fmin(moved, table.count);
    cost->flops = adds * moved;
    cost->bytes = elements * dtype_get_size_bytes(table.type) + tensor_get_bytes(&index);
    return describe_movement(cost, moved, table.type);
}

const struct formula scatter_formula =
    MOVEMENT(compute_scatter, "table index", "source slices adds", 0);
