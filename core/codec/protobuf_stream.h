/* Takes the top-level fields of a protobuf message one at a time, from any split of its bytes.
 * Only a field that straddles two writes is copied, and memory grows with the bytes that arrive,
 * never with a length that the input claims. */
#pragma once

#include "core/codec/protobuf_reader.h"

/* Set the first three members and zero the rest. */
struct protobuf_stream {
    /* Borrows the field for the call. A failure ends the write. */
    int (*receive)(void *state, const struct protobuf_field *field, struct error *err);
    void *state;
    size_t max_field_bytes;

    int64_t offset;        /* of the field being received, or else of the next one */
    struct buffer pending; /* after the last write: the start of a field that is truncated */
    /* No field can be read at `offset`: there is a bad tag, or a length above the limit. Earlier
     * fields remain valid, and every later write fails. */
    bool has_failed;
};

/* Fails with ERROR_BAD_INPUT and the offset once `has_failed`, or as `receive` does. */
[[nodiscard]] int protobuf_stream_write(struct protobuf_stream *stream, const void *bytes,
                                        size_t length, struct error *err);
void protobuf_stream_free(struct protobuf_stream *stream);
