/* A companion is a file of a run that is not a trace, such as a memory snapshot, a key_averages()
 * table, or the kernel names of another file. It is shown by itself, joined to traces, or both.
 *
 * Its importer sets `companion_type` and `companion` in the trace, and adds no spans. It may set
 * info.rank and info.join_key, and add diagnostics. core/analysis/companions stores and joins it.
 */
#pragma once

struct companion_type {
    const char *kind; /* stored, and returned by the API; such as "memory_snapshot" */
    void (*free)(void *companion);
};
