#include "core/import/common/record_file.h"

#include "core/base/text.h"

#include <inttypes.h>

struct record_file record_file_create(int (*receive)(void *state,
                                                     const struct protobuf_field *field,
                                                     struct error *err),
                                      void *state, const struct import_options *options)
{
    return (struct record_file){
        .stream = {.receive = receive, .state = state, .max_field_bytes = options->max_event_bytes},
    };
}

int record_file_write(void *state, const void *bytes, size_t length, struct error *err)
{
    struct record_file *file = state;
    int status = protobuf_stream_write(&file->stream, bytes, length, err);
    return file->stream.has_failed ? 0 : status;
}

void record_file_skip(struct record_file *file)
{
    occurrences_add(&file->malformed, file->stream.offset);
}

const char *record_file_get_text(struct record_file *file, const struct protobuf_field *field)
{
    file->text.length = 0;
    file->repaired_text_count += protobuf_append_text(&file->text, field);
    return buffer_text(&file->text);
}

int record_file_finish(const struct record_file *file, struct trace *trace, size_t retained_count,
                       const char *what, struct error *err)
{
    const struct protobuf_stream *stream = &file->stream;
    trace->info.is_truncated |= !stream->has_failed && stream->pending.length > 0;
    if (retained_count == 0)
        return error_set(err, ERROR_BAD_INPUT, "it has no usable %s before %s at byte %" PRId64,
                         what,
                         stream->has_failed           ? "a malformed or overlong record"
                         : stream->pending.length > 0 ? "it is truncated"
                                                      : "its end",
                         stream->offset);
    if (stream->has_failed)
        trace_warn(trace,
                   "The record at byte %" PRId64
                   " is malformed, or longer than the limit of %zu bytes. Nothing after it can be "
                   "read, so totals may be too low.",
                   stream->offset, stream->max_field_bytes);
    else if (stream->pending.length > 0)
        trace_warn(trace,
                   "The file is truncated in the record at byte %" PRId64
                   ". All before it was read, but totals may be too low.",
                   stream->offset);
    REPORT_COUNT(trace_warn, trace, file->malformed.count,
                 "Skipped %zu corrupt record%s, the first at byte %" PRId64
                 ", so totals may be too low.",
                 file->malformed.first_offset);
    REPORT_COUNT(trace_warn, trace, file->repaired_text_count,
                 "Replaced invalid bytes in %zu text%s. Times are not affected.");
    return 0;
}

void record_file_free(struct record_file *file)
{
    protobuf_stream_free(&file->stream);
    buffer_free(&file->text);
}
