/* Evaluates a run against a baseline by the gate's rule, and flags what makes them incomparable. */
#pragma once

#include "core/base/json.h"

/* The API's row for `point` (see catalogue/trends.h). `baseline` is a point too, or nullptr. */
json_t *trend_row_build(const json_t *point, const json_t *baseline, double tolerance_percent);
