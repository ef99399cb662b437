/* The kinds of timeline row, and the lanes of an activity row. */
#pragma once

#include "core/db/encoding/node.h"

/* In the order in which a track's rows are drawn. */
enum row_kind {
    ROW_STREAM,
    ROW_GPU_ANNOTATIONS,
    ROW_ANNOTATIONS,
    ROW_MODULES,
    ROW_OPERATORS,
    ROW_PYTHON,
    ROW_OTHER,
    ROW_ACTIVITY, /* belongs to no track */
    ROW_KIND_COUNT,
};

/* As timeline_rows.kind spells them. */
extern const char *const row_kind_names[ROW_KIND_COUNT];

/* The row of its track on which a span is drawn. Kinds nest separately, because annotations
 * partially overlap Python frames, and operators are easier to read without the frames above them.
 */
enum row_kind row_kind_from_node_kind(enum node_kind kind);

/* Kernels in the lanes of a stream are concurrent, and do not call each other. */
static inline bool row_kind_nests(enum row_kind kind)
{
    return kind != ROW_STREAM;
}

/* The first three never overlap, and the rest of the time is idle. */
enum activity_lane {
    ACTIVITY_COMPUTATION,
    ACTIVITY_EXPOSED_COMM,
    ACTIVITY_EXPOSED_COPY,
    ACTIVITY_HIDDEN_COMM, /* communication during computation */
    ACTIVITY_LANE_COUNT,
};

/* The API's field names, without the unit suffix. */
extern const char *const activity_lane_names[ACTIVITY_LANE_COUNT];
