/* The user's file that gives their own operators a formula. docs/reference/model.md describes it.
 */
#pragma once

#include "core/analysis/cost_model/rules.h"

/* Adds a rule for each entry. An error names the entry, but not the file. */
[[nodiscard]] int operator_map_read(struct rules *rules, const json_t *map, struct error *err);
