/* Executes the API's queries for reports, so that reports and the dashboard always agree. */
#pragma once

#include "core/query/query.h"

/* Executes the summary, operator or kernel query `name` with the step and module of `trace` and
 * with `options`, an object of strings. Takes ownership of `options`. */
[[nodiscard]] json_t *execute_trace_query(const struct query *trace, const char *name,
                                          json_t *options, struct error *err);
