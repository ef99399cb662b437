/* The built-in operators. A new one is one row of a file in tables/. */
#pragma once

#include "core/analysis/cost_model/formula.h"

struct operator_row {
    const char *name;
    const struct formula *formula;
    const char *signature;
};

/* The rows of all the tables, one after another. nullptr past the last. */
const struct operator_row *operator_table_get_row(size_t index);
size_t operator_table_count_rows();
