#include "core/db/encoding/timeline_row.h"

const char *const row_kind_names[ROW_KIND_COUNT] = {
    [ROW_STREAM] = "stream",   [ROW_GPU_ANNOTATIONS] = "marks", [ROW_ANNOTATIONS] = "annotations",
    [ROW_MODULES] = "modules", [ROW_OPERATORS] = "operators",   [ROW_PYTHON] = "python",
    [ROW_OTHER] = "other",     [ROW_ACTIVITY] = "activity",
};

const char *const activity_lane_names[ACTIVITY_LANE_COUNT] = {
    [ACTIVITY_COMPUTATION] = "computation",
    [ACTIVITY_EXPOSED_COMM] = "exposed_comm",
    [ACTIVITY_EXPOSED_COPY] = "exposed_memcpy",
    [ACTIVITY_HIDDEN_COMM] = "hidden_comm",
};

enum row_kind row_kind_from_node_kind(enum node_kind kind)
{
    if (node_kind_runs_on_gpu(kind))
        return ROW_STREAM;
    switch (kind) {
    case NODE_GPU_ANNOTATION:
        return ROW_GPU_ANNOTATIONS;
    case NODE_ANNOTATION:
        return ROW_ANNOTATIONS;
    case NODE_MODULE:
        return ROW_MODULES;
    case NODE_PYTHON:
        return ROW_PYTHON;
    case NODE_OTHER:
        return ROW_OTHER;
    default:
        return ROW_OPERATORS;
    }
}
