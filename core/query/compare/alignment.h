/* Aligns two trees of calls. Linear in their size, and not recursive.
 *
 * The children of two matched calls are matched in passes, each on what the ones before have left:
 *   1. from both ends, for as long as entire subtrees are the same;
 *   2. in order, those whose name is equally frequent in both inputs;
 *   3. in order, those with the same subtree, then name and inputs, then name;
 *   4. as replaced: kernels, if both inputs have equally many left; and a single call with one
 *      of its kind between the same neighbours.
 * So one more GEMM among many does not shift the others, and a call that moved is still
 * found. Kernel names do not affect whether subtrees are the same. */
#pragma once

#include "core/query/compare/step_calls.h"

enum pairing : uint8_t {
    PAIRING_SAME,
    PAIRING_OTHER_INPUTS,
    PAIRING_REPLACED,
    PAIRING_ADDED,
    PAIRING_REMOVED,
};

struct call_pair {
    uint32_t parent;               /* an earlier pair; NO_ID for the first */
    uint32_t calls[OPERAND_COUNT]; /* NO_ID for the input that lacks it */
    enum pairing pairing;
};

typedef ARRAY(struct call_pair) call_pair_list;

/* Siblings come in the order of their calls. A call that only wraps others and that the other input
 * lacks entirely, such as an annotation or DistributedDataParallel, gets no pair: its children
 * replace it. `no_inputs` is the text of inputs that were not recorded. */
call_pair_list alignment_pair_calls(const step_call_list calls[OPERAND_COUNT], uint32_t no_inputs);
