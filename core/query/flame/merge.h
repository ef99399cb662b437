/* The first half of flame_build(): reads the nodes and merges equal stacks. */
#pragma once

#include "core/query/flame/flame.h"

/* Leaves the frames top-down, each after its parent, with value not yet summed. */
[[nodiscard]] int flame_merge_stacks(sqlite3 *trace_db, const struct flame_options *options,
                                     struct flame *flame, struct error *err);
