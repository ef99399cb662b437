/* A statement's rows as JSON or CSV. No value is rounded: what JSON's numbers cannot represent,
 * such as an integer beyond 2^53 or an infinity, is written as a string. */
#pragma once

#include "core/query/user_sql/request.h"

/* Steps through the page that `options` specifies. */
[[nodiscard]] int sql_write_result(sqlite3_stmt *statement, const struct sql_options *options,
                                   struct sql_result *result, struct error *err);
/* With the fewest digits that give the same number back, and never in the form of an integer. */
void sql_append_real(struct buffer *out, double value);
