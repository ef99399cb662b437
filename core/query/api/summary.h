/* The summary of a trace or companion, for lists and page headers. C code reads the typed
 * statements of summary.sql. */
#pragma once

#include "core/query/query.h"

/* An object with format, part_name, rank, world_size, host, gpu, origin_ns (a string), duration_us,
 * text_bytes, nodes, kernels, steps, step_us, mean_step_us, gpu_us, unattributed_us, has_shapes,
 * has_stacks, captures_graphs, replays_graphs, omits_gpu_work, versions, devices, mean_step,
 * warnings and notes. */
[[nodiscard]] json_t *trace_summary_to_json(sqlite3 *trace_db, struct error *err);
/* An object with kind, rank, warnings and notes. */
[[nodiscard]] json_t *companion_summary_to_json(sqlite3 *companion_db, struct error *err);
