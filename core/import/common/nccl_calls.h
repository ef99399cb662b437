/* Gives NCCL's and RCCL's kernels the operation, size and group of the calls that launched them,
 * under Kineto's argument names. A kernel's own name often contains none of them. */
#pragma once

#include "core/trace/trace.h"

/* Unknown numbers are -1. */
struct nccl_call {
    uint32_t node; /* named as the function is: ncclAllReduce, ncclGroupEnd */
    bool has_communicator;
    uint64_t communicator;
    int64_t group_size;
    int64_t size_bytes; /* NCCL's count: one rank's part of an all-gather or a reduce-scatter */
    int64_t peer;       /* its rank in the group */
};

typedef ARRAY(struct nccl_call) nccl_call_list;

/* Call it once all spans are in the trace. */
void nccl_calls_describe_kernels(const nccl_call_list *calls, struct trace *trace);
