#include "core/codec/protobuf_writer.h"

#include "core/base/leb128.h"
#include "core/codec/protobuf_reader.h"

static void append_varint(struct buffer *out, uint64_t value)
{
    uint8_t *first = (uint8_t *)buffer_reserve(out, LEB128_MAX_BYTES);
    out->length += (size_t)(leb128_write(first, value) - first);
}

static void append_tag(struct buffer *out, uint32_t field, enum protobuf_type type)
{
    append_varint(out, (uint64_t)field << 3 | type);
}

void protobuf_put_varint(struct buffer *out, uint32_t field, uint64_t value)
{
    append_tag(out, field, PROTOBUF_VARINT);
    append_varint(out, value);
}

void protobuf_put_fixed64(struct buffer *out, uint32_t field, uint64_t value)
{
    append_tag(out, field, PROTOBUF_FIXED64);
    for (unsigned shift = 0; shift < 64; shift += 8)
        buffer_append_char(out, (char)(value >> shift));
}

void protobuf_put_double(struct buffer *out, uint32_t field, double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof(bits));
    protobuf_put_fixed64(out, field, bits);
}

void protobuf_put_bytes(struct buffer *out, uint32_t field, const void *bytes, size_t length)
{
    append_tag(out, field, PROTOBUF_BYTES);
    append_varint(out, length);
    buffer_append(out, bytes, length);
}

void protobuf_put_text(struct buffer *out, uint32_t field, const char *text)
{
    protobuf_put_bytes(out, field, text, strlen(text));
}

size_t protobuf_begin_message(struct buffer *out, uint32_t field)
{
    append_tag(out, field, PROTOBUF_BYTES);
    /* One byte for the length is enough for most messages. Longer ones are moved. */
    buffer_append_char(out, 0);
    return out->length;
}

void protobuf_end_message(struct buffer *out, size_t message_start)
{
    size_t message_bytes = out->length - message_start;
    uint8_t prefix[LEB128_MAX_BYTES];
    size_t extra_bytes = (size_t)(leb128_write(prefix, message_bytes) - prefix) - 1;
    if (extra_bytes > 0) {
        buffer_reserve(out, extra_bytes);
        char *message = out->bytes + message_start;
        memmove(message + extra_bytes, message, message_bytes);
        out->length += extra_bytes;
    }
    memcpy(out->bytes + message_start - 1, prefix, extra_bytes + 1);
}
