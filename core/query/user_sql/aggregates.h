/* The statistics that SQLite lacks: median(x), percentile(x, 0 to 100) and stddev(x). They skip
 * NULL, and are defined as in core/base/statistics.h. */
#pragma once

#include "core/db/db.h"

[[nodiscard]] int sql_register_aggregates(sqlite3 *db, struct error *err);
