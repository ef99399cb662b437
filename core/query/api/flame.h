/* Parameter parsing and JSON output for all flame graph routes. */
#pragma once

#include "core/query/flame/flame.h"
#include "core/query/query.h"

/* Parses metric, direction, python, instances, step and node, and sets the options to prune frames
 * that are too narrow to see. */
[[nodiscard]] int flame_read_options(const struct query *query, struct flame_options *options,
                                     struct error *err);
json_t *flame_to_json(const struct flame *flame);
