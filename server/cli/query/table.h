/* Prints the result of a SQL query as an aligned table. */
#pragma once

#include "core/base/json.h"

#include <stdio.h>

/* With `truncates_cells`, long text is truncated and ends in an ellipsis. */
void query_print_table(FILE *out, const json_t *result, bool truncates_cells);
