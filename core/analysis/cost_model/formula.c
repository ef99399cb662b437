#include "core/analysis/cost_model/formula.h"

#include "core/base/json.h"
#include "core/base/text.h"

#include <math.h>

static json_t *number_to_json(double value)
{
    bool is_integer = value == floor(value) && fabs(value) < 0x1p63;
    return is_integer ? json_integer((json_int_t)value) : json_measure(value);
}

/* A copy, since reference counts would be changed in arguments that threads may share. */
static json_t *copy_recorded_json(const json_t *recorded)
{
    return recorded != nullptr ? json_deep_copy(recorded) : json_null();
}

void cost_set_number(struct op_cost *cost, const char *name, double value)
{
    json_object_set_new(cost->parameters, name, number_to_json(value));
}

void cost_set_flag(struct op_cost *cost, const char *name, double value)
{
    json_object_set_new(cost->parameters, name,
                        isnan(value) ? json_null() : json_boolean(value != 0));
}

void cost_set_text(struct op_cost *cost, const char *name, const char *text)
{
    json_object_set_new(cost->parameters, name, json_text(text));
}

void cost_set_numbers(struct op_cost *cost, const char *name, const double *items, int count)
{
    json_t *list = json_array();
    for (int i = 0; i < count; i++)
        json_array_append_new(list, number_to_json(items[i]));
    json_object_set_new(cost->parameters, name, list);
}

void cost_set_flags(struct op_cost *cost, const char *name, const double *items, int count)
{
    json_t *list = json_array();
    for (int i = 0; i < count; i++)
        json_array_append_new(list, json_boolean(items[i] != 0));
    json_object_set_new(cost->parameters, name, list);
}

void cost_set_shape(struct op_cost *cost, const char *name, const struct tensor *tensor)
{
    cost_set_numbers(cost, name, tensor->dims, tensor->rank);
}

void cost_set_strides(struct op_cost *cost, const char *name, const struct tensor *tensor)
{
    json_object_set_new(cost->parameters, name, copy_recorded_json(tensor->recorded_strides));
}

void cost_set_types(struct op_cost *cost, const char *name, ...)
{
    json_t *list = json_array();
    va_list tensors;
    va_start(tensors, name);
    const struct tensor *tensor = nullptr;
    while ((tensor = va_arg(tensors, const struct tensor *)) != nullptr)
        json_array_append_new(list, copy_recorded_json(tensor->recorded_type));
    va_end(tensors);
    json_object_set_new(cost->parameters, name, list);
}

void cost_set_input(struct op_cost *cost, const struct tensor *input, const struct tensor *output)
{
    cost_set_shape(cost, "op_shape", input);
    cost_set_types(cost, "dtype_in_out", input, output, nullptr);
    cost_set_strides(cost, "stride_input", input);
    cost_set_strides(cost, "stride_output", output);
}

void cost_set_estimate(struct op_cost *cost, const char *sentence)
{
    cost_set_text(cost, "estimate", sentence);
}

static bool contains_any(const char *text, const char *const *parts)
{
    for (; text != nullptr && *parts != nullptr; parts++) {
        if (strcasestr(text, *parts) != nullptr)
            return true;
    }
    return false;
}

const char *select_matrix_peak(const struct operands *operands, const struct dtype *type)
{
    /* How cuBLAS, cuDNN, CUTLASS, hipBLASLt and PyTorch name kernels that use the matrix units. */
    static const char *const tf32_substrings[] = {
        "tf32", "xf32", "tensorop", "s1688", "wmma", "nvjet", "fmha_cutlass", "_S_MX_", nullptr};
    static const char *const fp8_substrings[] = {"e4m3", "e5m2", "nvjet_q", "nvjet_r", "_qqt",
                                                 "_qrt", "_rqt", "_F8",     "_B8",     nullptr};
    if (type == nullptr || type->matrix_peak == nullptr)
        return nullptr;
    const char *kernel_name = operands->call->kernel_name;
    if (operands_get_number(operands, "may_cast", 0) == 1 &&
        contains_any(kernel_name, fp8_substrings))
        return "matrix_fp8";
    if (text_equals(type->matrix_peak, "matrix_fp32") && contains_any(kernel_name, tf32_substrings))
        return "matrix_tf32";
    return type->matrix_peak;
}

const char *select_vector_peak(const struct dtype *type)
{
    return type != nullptr ? type->vector_peak : nullptr;
}
