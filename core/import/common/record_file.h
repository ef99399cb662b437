/* A protobuf file that is one long list of records. Records before a truncation or corruption are
 * retained, and the loss is reported. */
#pragma once

#include "core/codec/protobuf_stream.h"
#include "core/import/common/occurrences.h"
#include "core/import/common/options.h"

struct record_file {
    struct protobuf_stream stream;
    struct occurrences malformed;
    size_t repaired_text_count;
    struct buffer text;
};

[[nodiscard]] struct record_file record_file_create(
    int (*receive)(void *state, const struct protobuf_field *field, struct error *err), void *state,
    const struct import_options *options);
/* `state` starts with a `struct record_file`, so this can be an importer's feed(). Fails only as
 * the stream's receiver does. */
[[nodiscard]] int record_file_write(void *state, const void *bytes, size_t length,
                                    struct error *err);
/* The record being received is malformed, and is omitted. */
void record_file_skip(struct record_file *file);
/* A string of the file as valid UTF-8, until the next call. */
const char *record_file_get_text(struct record_file *file, const struct protobuf_field *field);
/* After the last write: warns of losses, and fails if none of `what` was retained. */
[[nodiscard]] int record_file_finish(const struct record_file *file, struct trace *trace,
                                     size_t retained_count, const char *what, struct error *err);
void record_file_free(struct record_file *file);
