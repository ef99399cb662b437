/* Sums the rows of one table of changes. */
#pragma once

#include "core/base/string_pool.h"
#include "core/query/compare/comparison.h"

struct accumulator_sum {
    bool is_present;
    int64_t id; /* of an example in the input's trace, for links; -1 without one */
    double calls;
    double sum_ns;
    double squares; /* of the sums of the steps before `step` */
    uint32_t step;
    double step_ns;
};

struct accumulator_row {
    uint32_t name;   /* in `texts` */
    uint32_t detail; /* "" for none */
    struct accumulator_sum sums[OPERAND_COUNT];
};

/* A zeroed accumulator is empty. */
struct accumulator {
    ARRAY(struct accumulator_row) rows;
    struct string_pool keys; /* a key's id is the index of its row */
    struct string_pool texts;
};

/* Returns the index of the row for `key`, which is added if it is new. Overwrites its `name` and
 * `detail`. */
uint32_t accumulator_get_row(struct accumulator *accumulator, const void *key, size_t key_length,
                             const char *name, const char *detail);
/* `step` must not decrease between calls for one `sum`. */
void accumulator_add(struct accumulator_sum *sum, uint32_t step, double calls, double time_ns);
/* The mean and noise over `step_count` steps. A step that was never added counts as 0. */
struct estimate accumulator_get_mean(const struct accumulator_sum *sum, size_t step_count);
void accumulator_free(struct accumulator *accumulator);
