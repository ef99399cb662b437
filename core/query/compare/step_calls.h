/* The calls of one step, as a tree that can be aligned with that of another trace.
 *
 * It omits what differs irrelevantly between vendors and releases: Python frames, launch calls and
 * threads. For GPU_TIME it contains only the calls with GPU events among their descendants. The
 * cost is proportional to the size of the step, not of the trace. */
#pragma once

#include "core/base/string_pool.h"
#include "core/db/encoding/node.h"
#include "core/query/compare/comparison.h"

struct step_call {
    uint32_t parent; /* an earlier call; NO_ID for the first, which represents the step */
    uint32_t node;   /* in the trace; NO_ID for the step and for "Backward pass" */
    enum node_kind kind;
    /* In `texts`. */
    uint32_t name;
    uint32_t key;    /* the name without instance or step numbers */
    uint32_t inputs; /* of an operator; "" where not recorded */
    int64_t time_ns; /* including its descendants */
};

typedef ARRAY(struct step_call) step_call_list;

static inline bool step_call_is_gpu_event(const struct step_call *call)
{
    return call->kind >= NODE_KERNEL && call->kind <= NODE_MEMSET;
}

/* Fills an empty `calls` from the typical step of `input`. Both inputs must use the same `texts`.
 * Free `calls` after a failure too. */
[[nodiscard]] int step_calls_load(step_call_list *calls, const struct comparison_input *input,
                                  enum measure measure, struct string_pool *texts,
                                  struct error *err);
