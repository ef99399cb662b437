/* A formula turns operands into a cost. Bytes are the minimum memory traffic: each
 * input read once and each output written once. */
#pragma once

#include "core/analysis/cost_model/operands.h"

struct formula {
    const char *family;
    const char *category; /* nullptr if it is `family` */
    /* Fills in `cost`, which arrives with NAN flops and bytes and empty parameters. False if the
     * operands do not fit. nullptr for operators that have only a category. */
    bool (*compute)(const struct operands *operands, struct op_cost *cost);
    const char *required_roles; /* separated by spaces; nullptr for none */
    const char *optional_roles;
    unsigned inputs; /* enum call_input */
};

/* Parameters. A number that is NAN, and whatever went unrecorded, becomes null. */
void cost_set_number(struct op_cost *cost, const char *name, double value);
void cost_set_flag(struct op_cost *cost, const char *name, double value);
void cost_set_text(struct op_cost *cost, const char *name, const char *text);
void cost_set_numbers(struct op_cost *cost, const char *name, const double *items, int count);
void cost_set_flags(struct op_cost *cost, const char *name, const double *items, int count);
void cost_set_shape(struct op_cost *cost, const char *name, const struct tensor *tensor);
void cost_set_strides(struct op_cost *cost, const char *name, const struct tensor *tensor);
/* A list of the tensors' types. The arguments end with nullptr. */
__attribute__((sentinel)) void cost_set_types(struct op_cost *cost, const char *name, ...);
/* The shape, types and strides that most families share. `output` may be zeroed. */
void cost_set_input(struct op_cost *cost, const struct tensor *input, const struct tensor *output);
/* States the assumption behind `flops` and `bytes`. */
void cost_set_estimate(struct op_cost *cost, const char *sentence);

/* The peak for matrix instructions on the type, or on the precision that the kernel's name shows.
 */
const char *select_matrix_peak(const struct operands *operands, const struct dtype *type);
const char *select_vector_peak(const struct dtype *type);
