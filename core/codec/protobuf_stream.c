#include "core/codec/protobuf_stream.h"

#include <inttypes.h>

static int reject_malformed(struct protobuf_stream *stream, struct error *err)
{
    stream->has_failed = true;
    return error_set(err, ERROR_BAD_INPUT, "the protobuf data is corrupt at byte %" PRId64,
                     stream->offset);
}

/* The size of the field that starts at `bytes`, header included; 0 while its header is incomplete.
 */
static int measure_field(struct protobuf_stream *stream, const char *bytes, size_t length,
                         struct protobuf_field *field, size_t *size_bytes, struct error *err)
{
    const char *at = bytes;
    *size_bytes = 0;
    enum protobuf_status status = protobuf_read_header(&at, bytes + length, field);
    if (status == PROTOBUF_TRUNCATED)
        return 0;
    if (status == PROTOBUF_MALFORMED || field->length > INT64_MAX)
        return reject_malformed(stream, err);
    if (field->length > stream->max_field_bytes) {
        stream->has_failed = true;
        return error_set(err, ERROR_BAD_INPUT,
                         "the record at byte %" PRId64 " has %zu bytes, above the limit of %zu",
                         stream->offset, field->length, stream->max_field_bytes);
    }
    *size_bytes = (size_t)(at - bytes) + field->length;
    return 0;
}

static int deliver_field(struct protobuf_stream *stream, const struct protobuf_field *field,
                         size_t size_bytes, struct error *err)
{
    if (stream->receive(stream->state, field, err) != 0)
        return -1;
    stream->offset += (int64_t)size_bytes;
    return 0;
}

/* Moves bytes from `*at` to the pending field until that is complete, and then delivers it. */
static int complete_pending(struct protobuf_stream *stream, const char **at, const char *end,
                            struct error *err)
{
    struct buffer *pending = &stream->pending;
    while (pending->length > 0) {
        struct protobuf_field field;
        size_t size_bytes;
        if (measure_field(stream, pending->bytes, pending->length, &field, &size_bytes, err) != 0)
            return -1;
        if (size_bytes == pending->length) {
            pending->length = 0;
            return deliver_field(stream, &field, size_bytes, err);
        }
        if (*at == end)
            break;
        size_t missing_bytes = size_bytes > 0 ? size_bytes - pending->length : 1;
        size_t copied_bytes =
            missing_bytes < (size_t)(end - *at) ? missing_bytes : (size_t)(end - *at);
        buffer_append(pending, *at, copied_bytes);
        *at += copied_bytes;
    }
    return 0;
}

int protobuf_stream_write(struct protobuf_stream *stream, const void *bytes, size_t length,
                          struct error *err)
{
    if (stream->has_failed)
        return reject_malformed(stream, err);
    if (length == 0)
        return 0;
    const char *at = bytes;
    const char *end = at + length;
    if (complete_pending(stream, &at, end, err) != 0)
        return -1;
    while (at < end) {
        struct protobuf_field field;
        size_t available = (size_t)(end - at);
        size_t size_bytes;
        if (measure_field(stream, at, available, &field, &size_bytes, err) != 0)
            return -1;
        if (size_bytes == 0 || size_bytes > available) {
            buffer_append(&stream->pending, at, available);
            break;
        }
        if (deliver_field(stream, &field, size_bytes, err) != 0)
            return -1;
        at += size_bytes;
    }
    return 0;
}

void protobuf_stream_free(struct protobuf_stream *stream)
{
    buffer_free(&stream->pending);
}
