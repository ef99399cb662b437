/* The collective operations, and the properties that depend only on the operation. */
#pragma once

#include <stdint.h>

enum operation : uint8_t {
    OP_UNKNOWN,
    OP_ALL_REDUCE,
    OP_ALL_GATHER,
    OP_REDUCE_SCATTER,
    OP_ALL_TO_ALL,
    OP_ALL_TO_ALLV,
    OP_BARRIER,
    OP_BROADCAST,
    OP_REDUCE,
    OP_GATHER,
    OP_SCATTER,
    OP_SEND,
    OP_RECV,
    OP_SEND_RECV, /* a send with its receive; on one rank, a batch or a kernel of either kind */
    OP_DISPATCH,
    OP_COMBINE,
    OPERATION_COUNT,
};

const char *operation_get_name(enum operation op);
/* Accepts our names, PyTorch's, and the names of operators and kernel functions. */
enum operation operation_from_name(const char *name);

/* Whether no rank can exit before the last has entered. */
bool operation_is_synchronising(enum operation op);
/* Bus bandwidth over algorithm bandwidth, as in nccl-tests. NAN if unknown; `rank_count` may be
 * -1. */
double operation_get_bus_factor(enum operation op, int64_t rank_count);

static inline bool operation_is_all_to_all(enum operation op)
{
    return op == OP_ALL_TO_ALL || op == OP_ALL_TO_ALLV;
}

static inline bool operation_is_point_to_point(enum operation op)
{
    return op == OP_SEND || op == OP_RECV || op == OP_SEND_RECV;
}
