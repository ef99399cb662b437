/* Appends fields in protobuf's wire format to a buffer. */
#pragma once

#include "core/base/buffer.h"

#include <stdint.h>

/* For uint32, uint64, bool and enums; and for int32 and int64, cast to uint64_t. */
void protobuf_put_varint(struct buffer *out, uint32_t field, uint64_t value);
void protobuf_put_fixed64(struct buffer *out, uint32_t field, uint64_t value);
void protobuf_put_double(struct buffer *out, uint32_t field, double value);
void protobuf_put_bytes(struct buffer *out, uint32_t field, const void *bytes, size_t length);
void protobuf_put_text(struct buffer *out, uint32_t field, const char *text);

/* What is appended between these two becomes a nested message. Pass the result of the first to the
 * second, innermost message first. */
size_t protobuf_begin_message(struct buffer *out, uint32_t field);
void protobuf_end_message(struct buffer *out, size_t message_start);
