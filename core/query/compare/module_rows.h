/* Matches the modules of two traces.
 *
 * A module is identified by its class, its parent, and its index among that parent's children of
 * the class. A parent whose class only one input has is skipped, so that a wrapper or a renamed
 * class does not make all its descendants new. */
#pragma once

#include "core/base/id_map.h"
#include "core/query/compare/accumulator.h"

/* Adds a row for every module, and records it in `rows_by_id`. With `by_class`, the index among
 * siblings is ignored, so that all layers map to the same rows. */
[[nodiscard]] int module_rows_add(struct accumulator *accumulator,
                                  const struct comparison *comparison, bool by_class,
                                  struct id_map rows_by_id[OPERAND_COUNT], struct error *err);
