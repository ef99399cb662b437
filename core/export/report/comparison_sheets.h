/* A comparison as a workbook: a sheet for each table, whose columns are the API's fields. */
#pragma once

#include "core/base/sink.h"
#include "core/query/compare/result.h"

[[nodiscard]] int comparison_write_xlsx(const struct comparison_result *result,
                                        const struct sink *sink, struct error *err);
