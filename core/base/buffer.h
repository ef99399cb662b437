/* A growable byte array. A zeroed buffer is empty; `length = 0` empties it for reuse. */
#pragma once

#include "core/base/error.h"
#include "core/base/scoped.h"

#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct buffer {
    char *bytes;
    size_t length;
    size_t capacity;
};

void buffer_grow(struct buffer *buffer, size_t extra_bytes);

/* Reserves `extra_bytes` and a terminator, and returns the position at which to write them. */
static inline char *buffer_reserve(struct buffer *buffer, size_t extra_bytes)
{
    if (buffer->bytes == nullptr || buffer->capacity - buffer->length <= extra_bytes)
        buffer_grow(buffer, extra_bytes);
    return buffer->bytes + buffer->length;
}

static inline void buffer_append(struct buffer *buffer, const void *bytes, size_t length)
{
    if (length == 0)
        return;
    memcpy(buffer_reserve(buffer, length), bytes, length);
    buffer->length += length;
}

static inline void buffer_append_char(struct buffer *buffer, char c)
{
    *buffer_reserve(buffer, 1) = c;
    buffer->length++;
}

static inline void buffer_append_text(struct buffer *buffer, const char *text)
{
    buffer_append(buffer, text, strlen(text));
}

/* Several times faster than printf, for output with numbers for every event. */
static inline void buffer_append_digits(struct buffer *buffer, uint64_t value)
{
    char digits[20];
    size_t first = sizeof(digits);
    do {
        digits[--first] = (char)('0' + value % 10);
        value /= 10;
    } while (value > 0);
    buffer_append(buffer, digits + first, sizeof(digits) - first);
}

/* Appends "-" if `value` is negative, and returns its magnitude. */
static inline uint64_t buffer_append_sign(struct buffer *buffer, int64_t value)
{
    if (value >= 0)
        return (uint64_t)value;
    buffer_append_char(buffer, '-');
    return -(uint64_t)value;
}

static inline void buffer_append_integer(struct buffer *buffer, int64_t value)
{
    buffer_append_digits(buffer, buffer_append_sign(buffer, value));
}

void buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2);
/* Appends UTF-8 text as a JSON string, with its quotes. */
void buffer_append_json_string(struct buffer *buffer, const char *text, size_t length);
/* The contents as a C string, valid until the next change. */
const char *buffer_text(struct buffer *buffer);
void buffer_free(struct buffer *buffer);
