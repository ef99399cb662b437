/* Rewrites the operands of an execution trace's node as the profiler would have recorded them. */
#pragma once

#include "core/codec/json_fields.h"

enum operand_list {
    OPERAND_SHAPES,
    OPERAND_TYPES,
    OPERAND_STRIDES,
    OPERAND_VALUES,
    OPERAND_LIST_COUNT,
};

/* Zero-initialise it; it is reusable. */
struct operand_writer {
    struct buffer lists[OPERAND_LIST_COUNT];
    struct buffer type;
    struct buffer value;
};

/* Replaces `out` by a JSON object. `lists` are the node's four parallel arrays, which `cursor` has
 * been through; any may be absent. */
void operands_write(struct operand_writer *writer, const struct json_cursor *cursor,
                    const struct json_token lists[OPERAND_LIST_COUNT], bool are_outputs,
                    struct buffer *out);
void operand_writer_free(struct operand_writer *writer);
