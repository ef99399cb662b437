/* Where `tracedeck compare` gets its result from. */
#pragma once

#include "core/query/compare/result.h"

struct compare_request {
    char *const *operands;           /* by enum operand */
    int64_t captures[OPERAND_COUNT]; /* from 0 in time order; -1 for the last */
    const json_t *params;   /* the comparison's other parameters, as the routes name them */
    const json_t *settings; /* the command's */
};

/* Both fill a zeroed `result`, which must be freed after a failure too. */

/* The operands are files or directories. */
[[nodiscard]] int compare_local_runs(struct comparison_result *result,
                                     const struct compare_request *request, struct error *err);
/* The operands are names of runs. Waits until their analysis has finished. */
[[nodiscard]] int compare_remote_runs(struct comparison_result *result,
                                      const struct compare_request *request, struct error *err);
