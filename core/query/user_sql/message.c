#include "core/query/user_sql/message.h"

struct reader {
    const char *cursor;
    size_t remaining_bytes;
};

/* nullptr is encoded as "". */
static void pack_text(struct buffer *message, const char *text)
{
    buffer_append_text(message, text != nullptr ? text : "");
    buffer_append_char(message, '\0');
}

void sql_request_pack(const struct sql_request *request, struct buffer *message)
{
    buffer_append(message, &request->options, sizeof(request->options));
    pack_text(message, request->path);
    pack_text(message, request->sql);
    pack_text(message, request->each_rank);
    buffer_append(message, &request->traces.count, sizeof(request->traces.count));
    for (size_t i = 0; i < request->traces.count; i++) {
        const struct sql_trace *trace = &request->traces.items[i];
        buffer_append(message, &trace->id, sizeof(trace->id));
        buffer_append(message, &trace->rank, sizeof(trace->rank));
        pack_text(message, trace->path);
    }
}

static bool read_bytes(struct reader *reader, void *value, size_t size)
{
    if (reader->remaining_bytes < size)
        return false;
    memcpy(value, reader->cursor, size);
    reader->cursor += size;
    reader->remaining_bytes -= size;
    return true;
}

static bool read_text(struct reader *reader, const char **text)
{
    size_t length = strnlen(reader->cursor, reader->remaining_bytes);
    if (length == reader->remaining_bytes)
        return false;
    *text = length > 0 ? reader->cursor : nullptr;
    reader->cursor += length + 1;
    reader->remaining_bytes -= length + 1;
    return true;
}

bool sql_request_unpack(struct sql_request *request, const struct buffer *message)
{
    *request = (struct sql_request){};
    struct reader reader = {message->bytes, message->length};
    size_t count = 0;
    if (!read_bytes(&reader, &request->options, sizeof(request->options)) ||
        !read_text(&reader, &request->path) || !read_text(&reader, &request->sql) ||
        !read_text(&reader, &request->each_rank) || !read_bytes(&reader, &count, sizeof(count)))
        return false;
    for (size_t i = 0; i < count; i++) {
        struct sql_trace trace;
        if (!read_bytes(&reader, &trace.id, sizeof(trace.id)) ||
            !read_bytes(&reader, &trace.rank, sizeof(trace.rank)) ||
            !read_text(&reader, &trace.path))
            return false;
        ARRAY_PUSH(request->traces, trace);
    }
    return request->path != nullptr && reader.remaining_bytes == 0;
}
