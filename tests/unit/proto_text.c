#include "tests/unit/proto_text.h"

#include "core/base/array.h"
#include "core/codec/protobuf_writer.h"

#include <check.h>

static const char *skip_spaces(const char *at)
{
    return at + strspn(at, " \n");
}

static const char *read_integer(const char *at, uint64_t *value)
{
    char *end;
    *value = strtoull(at, &end, 10);
    ck_assert_msg(end != at, "expected a number at: %s", at);
    return end;
}

static const char *put_packed(struct buffer *out, uint32_t field, const char *at)
{
    size_t start = protobuf_begin_message(out, field);
    while (*(at = skip_spaces(at)) != ']') {
        uint64_t value;
        at = read_integer(at, &value);
        for (; value >= 0x80; value >>= 7)
            buffer_append_char(out, (char)(value | 0x80));
        buffer_append_char(out, (char)value);
    }
    protobuf_end_message(out, start);
    return at + 1;
}

static const char *put_value(struct buffer *out, uint32_t field, const char *at)
{
    if (*at == '[')
        return put_packed(out, field, at + 1);
    if (*at == '\'') {
        size_t length = strcspn(at + 1, "'");
        ck_assert_msg(at[1 + length] == '\'', "unclosed string: %s", at);
        protobuf_put_bytes(out, field, at + 1, length);
        return at + length + 2;
    }
    uint64_t value;
    const char *end = read_integer(at + (*at == '#'), &value);
    if (*end == '.') {
        char *double_end;
        protobuf_put_double(out, field, strtod(at, &double_end));
        return double_end;
    }
    if (*at == '#')
        protobuf_put_fixed64(out, field, value);
    else
        protobuf_put_varint(out, field, value);
    return end;
}

void proto_append(struct buffer *out, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    SCOPED_FREE char *text = xvasprintf(format, arguments);
    va_end(arguments);

    SCOPED_FREE ARRAY(size_t) open_messages = {};
    for (const char *at = skip_spaces(text); *at != '\0'; at = skip_spaces(at)) {
        if (*at == '}' && open_messages.count > 0) {
            protobuf_end_message(out, open_messages.items[--open_messages.count]);
            at++;
            continue;
        }
        uint64_t field;
        at = skip_spaces(read_integer(at, &field));
        ck_assert_msg(*at == '{' || *at == ':', "expected { or : at: %s", at);
        if (*at++ == '{')
            ARRAY_PUSH(open_messages, protobuf_begin_message(out, (uint32_t)field));
        else
            at = put_value(out, (uint32_t)field, skip_spaces(at));
    }
    ck_assert_msg(open_messages.count == 0, "unclosed message in: %s", text);
}
