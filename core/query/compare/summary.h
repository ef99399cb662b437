/* Computes the result of an open comparison. */
#pragma once

#include "core/query/compare/result.h"

/* Both fill a zeroed `result`, which must be freed after a failure too. The first omits the tables
 * and the divergences. */
[[nodiscard]] int comparison_summarize(struct comparison_result *result,
                                       const struct comparison *comparison, struct error *err);
[[nodiscard]] int comparison_compute_all(struct comparison_result *result,
                                         const struct comparison *comparison, struct error *err);
