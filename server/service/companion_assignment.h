/* Assigns a companion to a capture and a trace, by its name and rank. */
#pragma once

#include "core/base/string_pool.h"
#include "server/service/run_layout.h"

/* Each id is 0 if it is unknown or ambiguous. */
struct companion_assignment {
    int64_t capture;
    int64_t trace;
};

/* An index of a layout's traces. A zeroed one is empty. */
struct companion_index {
    struct string_pool directories;
    ARRAY(int64_t) directory_captures; /* by directory: the capture of all traces under it, or 0 */
    struct id_map trace_of_rank;       /* by capture and rank: an index into the layout's traces */
    const struct run_layout *layout;
};

/* Borrows the layout. */
void companion_index_build(struct companion_index *index, const struct run_layout *layout);
void companion_index_free(struct companion_index *index);

/* The capture is that of the traces in the companion's nearest ancestor directory that has any, if
 * they all share it. The trace is that capture's only trace of `rank`. */
struct companion_assignment companion_index_assign(const struct companion_index *index,
                                                   const char *name, int64_t rank);
