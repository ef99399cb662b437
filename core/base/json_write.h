/* Writes compact JSON several times faster than json_dumps(), which uses printf to format every
 * number and to check every object for cycles. A response can contain 100,000 values. */
#pragma once

#include "core/base/buffer.h"
#include "core/base/json.h"

/* Numbers are formatted as with JSON_DUMP_FLAGS. `value` must not contain a cycle. */
void json_write(struct buffer *out, json_t *value);
