/* The live allocations at one point, as a flame graph in bytes. */
#pragma once

#include "core/query/api/memory_sampling.h"
#include "core/query/flame/flame.h"

/* Fills a zeroed `flame`, which the caller frees even after a failure. */
[[nodiscard]] int memory_stacks_build_flame(sqlite3 *db, int64_t device,
                                            const struct sample *sample,
                                            const struct flame_options *options,
                                            struct flame *flame, struct error *err);
