/* What changed in a step, as tables with the largest change first. */
#pragma once

#include "core/query/compare/dimensions.h"

enum row_status : uint8_t {
    ROW_IN_BOTH,
    ROW_ADDED,
    ROW_REMOVED
};

/* Means per step. An unknown value is NAN or -1. */
struct change_row {
    char *name;
    char *detail; /* may be nullptr */
    enum row_status status;
    double time_us[OPERAND_COUNT];
    struct change change;
    double calls[OPERAND_COUNT];
    int64_t ids[OPERAND_COUNT]; /* of a trace, module or shape, for links */
    size_t position;            /* before sorting; breaks ties */
};

typedef ARRAY(struct change_row) change_row_list;

extern const struct json_layout change_row_layout;

/* The names of the rows of BY_TIME, by enum step_metric. */
extern const char *const time_part_names[STEP_IDLE_NS + 1];

/* Fills an empty `rows`, or leaves it empty if `breakdown` is unavailable. */
[[nodiscard]] int changes_compute(change_row_list *rows, const struct comparison *comparison,
                                  struct breakdown breakdown, struct error *err);
/* Returns {"rows", "total", "unavailable"} for the parameters by, measure, submodules, limit and
 * offset. */
[[nodiscard]] json_t *changes_query(const struct comparison *comparison, struct error *err);
