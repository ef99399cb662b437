/* Operator calls for tests of the performance model, written as a line of arguments:
 *
 *   bf16[8,4]       a tensor; bf16[8,4]/[0,1] gives its strides, and f32[] has no dimensions
 *   list[[2],[3]]   a tensor list
 *   2  True  [1,1]  a number, a flag and a list, with their values
 *   ?               a number whose value is not recorded
 *   _               None
 *
 * A line that starts with "old " has no Concrete Inputs at all. */
#pragma once

#include "core/analysis/cost_model/model.h"
#include "core/base/array.h"

#include <math.h>

struct example {
    const char *name;
    const char *arguments;
    double flops; /* NAN for unknown; both NAN for no cost */
    double bytes;
    const char *kernel_name;
    const char *step_name;
    bool is_estimate;
};

#define COST(flop_count, byte_count) .flops = (flop_count), .bytes = (byte_count)
#define ESTIMATE(flop_count, byte_count) COST(flop_count, byte_count), .is_estimate = true
#define NO_COST COST(NAN, NAN)

/* Defines test_<examples>, which checks each of an array of them. */
#define EXAMPLES_TEST(examples)                         \
    START_TEST(test_##examples)                         \
    {                                                   \
        for (size_t i = 0; i < COUNT_OF(examples); i++) \
            check_example(&(examples)[i]);              \
    }                                                   \
    END_TEST

/* A fixture: the built-in model, which the functions below use. */
extern struct model *tested_model;
void load_model();
void free_model();

/* The caller releases it. */
json_t *recorded_arguments(const char *line);
/* The arguments stand for the forward operator's too. The caller releases the parameters. */
bool example_cost(const struct example *example, struct op_cost *cost);
/* Fails the test unless the model gives the example's FLOPs and bytes. */
void check_example(const struct example *example);
