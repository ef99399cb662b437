/* The recorded arguments of one call, read by the roles that a signature gives them.
 *
 * Extents and counts are doubles, so that no shape overflows, and NAN carries "unknown" through a
 * formula. Everything here borrows from the call. */
#pragma once

#include "core/analysis/cost_model/dtype.h"
#include "core/analysis/cost_model/model.h"
#include "core/analysis/cost_model/signature.h"

constexpr int MAX_RANK = 25; /* PyTorch's own limit for GPU kernels */

struct operands {
    const struct op_call *call;
    const struct signature *signature;
    size_t count;
    const json_t *dims;
    const json_t *types;
    const json_t *strides; /* nullptr in older traces */
    const json_t *values;  /* nullptr in older traces */
};

struct tensor {
    int rank;
    double dims[MAX_RANK];
    double count;        /* of elements */
    double stored_count; /* the same, but an expanded (stride 0) axis counts once */
    const struct dtype *type;
    const json_t *recorded_dims;
    const json_t *recorded_type;
    const json_t *recorded_strides;
};

struct axis_values {
    int count;
    double items[MAX_RANK];
};

/* False if `args` has no shapes, or breaks a condition of the signature. */
bool operands_bind(struct operands *operands, const struct op_call *call, const json_t *args,
                   const struct signature *signature);

/* False, with `tensor` zeroed, unless the argument is a tensor with a valid shape. */
bool operands_read_tensor_at(const struct operands *operands, size_t position,
                             struct tensor *tensor);
bool operands_read_tensor(const struct operands *operands, const char *role, struct tensor *tensor);
/* The gradient of the first output; false, with `tensor` zeroed, if it is not recorded. */
bool operands_read_gradient(const struct operands *operands, struct tensor *tensor);
/* The bytes of an optional tensor: 0 if it is absent. */
double operands_get_bytes(const struct operands *operands, const char *role);
/* True for a number that was passed in place of a tensor, whether or not its value is recorded. */
bool operands_is_scalar_at(const struct operands *operands, size_t position);
/* The elements of a tensor list: 0 for an empty or unrecorded list, NAN for anything else. */
double operands_count_list_elements_at(const struct operands *operands, size_t position);

/* A number; True is 1. `if_absent` for None or no such argument, NAN if it went unrecorded. */
double operands_get_number(const struct operands *operands, const char *role, double if_absent);
/* A list of numbers, or one number; empty for None or no such argument. False if unrecorded. */
bool operands_read_numbers(const struct operands *operands, const char *role,
                           struct axis_values *list);
/* The same with an item for each axis: one number serves for all, and `if_absent` for none. */
bool operands_read_per_axis(const struct operands *operands, const char *role, int axes,
                            double if_absent, struct axis_values *list);
/* The fixed value of a role, or "". */
const char *operands_get_setting(const struct operands *operands, const char *role);
/* True if the call has an argument at the role's position, even None. */
bool operands_is_passed(const struct operands *operands, const char *role);

/* The bytes that reading it transfers; NAN for an unknown type. */
double tensor_get_bytes(const struct tensor *tensor);
/* A negative axis counts from the end. NAN if there is no such axis. */
double tensor_get_dim(const struct tensor *tensor, int axis);
/* The index in `dims` of a recorded axis, which may be negative; -1 if there is none. */
int tensor_resolve_axis(const struct tensor *tensor, double axis);
double axis_values_multiply(const struct axis_values *list);
