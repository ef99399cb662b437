#include "core/base/buffer.h"

#include "core/base/memory.h"

#include <stdio.h>

void buffer_grow(struct buffer *buffer, size_t extra_bytes)
{
    size_t capacity = buffer->capacity > 0 ? buffer->capacity : 64;
    while (capacity - buffer->length <= extra_bytes)
        capacity *= 2;
    buffer->bytes = xreallocarray(buffer->bytes, capacity, 1);
    buffer->capacity = capacity;
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    size_t available_bytes = 64;
    for (;;) {
        va_list arguments;
        va_start(arguments, format);
        int length = vsnprintf(buffer_reserve(buffer, available_bytes), available_bytes + 1, format,
                               arguments);
        va_end(arguments);
        if (length < 0)
            return;
        if ((size_t)length <= available_bytes) {
            buffer->length += (size_t)length;
            return;
        }
        available_bytes = (size_t)length;
    }
}

void buffer_append_json_string(struct buffer *buffer, const char *text, size_t length)
{
    buffer_append_char(buffer, '"');
    size_t copied_bytes = 0;
    for (size_t i = 0; i < length; i++) {
        unsigned char c = (unsigned char)text[i];
        if (c >= 0x20 && c != '"' && c != '\\')
            continue;
        buffer_append(buffer, text + copied_bytes, i - copied_bytes);
        copied_bytes = i + 1;
        if (c < 0x20)
            buffer_printf(buffer, "\\u%04x", c);
        else
            buffer_printf(buffer, "\\%c", c);
    }
    buffer_append(buffer, text + copied_bytes, length - copied_bytes);
    buffer_append_char(buffer, '"');
}

const char *buffer_text(struct buffer *buffer)
{
    *buffer_reserve(buffer, 0) = '\0';
    return buffer->bytes;
}

void buffer_free(struct buffer *buffer)
{
    free(buffer->bytes);
    *buffer = (struct buffer){};
}
