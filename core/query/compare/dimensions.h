/* The dimensions of a comparison's breakdowns, which are read from the traces' summary tables. */
#pragma once

#include "core/query/compare/accumulator.h"

enum dimension {
    BY_TIME,
    BY_RANK,
    BY_MODULE_CLASS,
    BY_MODULE,
    BY_CATEGORY,
    BY_OPERATOR,
    BY_SHAPE,
    BY_KERNEL,
    BY_COLLECTIVE,
    BY_IDLE_CAUSE,
    DIMENSION_COUNT
};

/* Ends with nullptr. */
extern const char *const dimension_names[];

struct breakdown {
    enum dimension dimension;
    enum measure measure;
    bool with_submodules; /* otherwise modules have their own time only, and add up */
};

/* Returns a sentence on why `breakdown` is unavailable, or nullptr if it is available. */
const char *breakdown_check(const struct comparison *comparison, struct breakdown breakdown);
/* For the dimensions from BY_MODULE_CLASS on. */
[[nodiscard]] int breakdown_accumulate(struct accumulator *accumulator,
                                       const struct comparison *comparison,
                                       struct breakdown breakdown, struct error *err);
