/* Maps xpu_timer's calls to Kineto's names and arguments.
 *
 * A call's name may arrive later than the call, in the rank's .meta file. So the call's details go
 * into its arguments first, and all else is derived from those and from the name, if there is one.
 */
#pragma once

#include "core/import/xpu_timer/record.h"
#include "core/trace/trace.h"

/* The argument that contains the code. */
#define XPU_ARG_CODE "code"
/* Begins the name of a collective's kernel, so that it counts as NCCL's. */
#define XPU_COLLECTIVE_PREFIX "nccl_"
/* A timeline has this note until its names are joined. */
#define XPU_MISSING_NAMES_NOTE                                                                   \
    "Add this rank's .timeline.meta to get the names of its calls. Without them, attention has " \
    "no FLOPs and most collectives have no operation or size. Another rank's file cannot be "    \
    "used, "                                                                                     \
    "since each rank numbers the names differently."

/* Ids in the trace's pools. */
struct xpu_normalized_call {
    uint32_t name;
    uint32_t args;
    uint32_t launch_args; /* the operator, see core/trace/scope_args.h */
};

/* The caller releases them. */
json_t *xpu_build_args(const struct xpu_details *details);
/* `name` is bare, or nullptr. It adds to `args`. */
struct xpu_normalized_call xpu_normalize_call(struct trace *trace, json_t *args, const char *name);
/* Most names repeat the call's shape or size, so another rank's rarely match. */
bool xpu_name_matches(const json_t *args, const char *name);
/* What xpu_timer multiplies a collective's bytes by for its bus bandwidth. */
double xpu_get_bus_factor(const char *name, uint32_t ranks);
/* Takes over `args`. */
uint32_t xpu_intern_args(struct trace *trace, json_t *args);

/* Until the analysis, a GPU event directly follows its launch. */
static inline uint32_t xpu_get_launch(uint32_t gpu_event)
{
    return gpu_event - 1;
}
