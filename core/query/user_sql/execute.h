/* Executes a request in this process, so without its time and memory limits. See process.h. */
#pragma once

#include "core/query/user_sql/request.h"

/* The caller frees `result->text`, after a failure too. */
[[nodiscard]] int sql_execute(const struct sql_request *request, struct sql_result *result,
                              struct error *err);
