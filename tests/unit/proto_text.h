/* Writes protobuf for tests from a short text, without a schema:
 *
 *     1 { 2:'name' 3:-5 4:1.5 5:#7 6:[1 2 3] }
 *
 * is a message in field 1 with a string, a varint, a double, a fixed64 and packed varints.
 * A mistake in the text fails the test. */
#pragma once

#include "core/base/buffer.h"

/* Appends complete fields: braces must balance within one call. */
void proto_append(struct buffer *out, const char *format, ...) PRINTF_LIKE(2);
