/* Which formula each operator has, and where its arguments are (see
 * core/analysis/cost_model/signature.h): a file for each origin.
 *
 * An operator that only calls others has a row only if its cost includes all its descendants, since
 * the outermost cost is the one that counts. */
#pragma once

#include "core/analysis/cost_model/families/families.h"
#include "core/analysis/cost_model/operator_table.h"

/* For an operator whose arguments do not determine its cost. */
#define CATEGORY_ONLY(name) &(const struct formula){.category = (name)}, ""

struct operator_rows {
    const struct operator_row *items;
    size_t count;
};

extern const struct operator_rows pytorch_operators;
extern const struct operator_rows flash_attention_operators;
extern const struct operator_rows transformer_engine_operators;
extern const struct operator_rows serving_operators;
extern const struct operator_rows aiter_operators;
extern const struct operator_rows xpu_timer_operators;
