#include "core/trace/args.h"

#include <string.h>

/* JavaScript contains no larger integer. */
constexpr int64_t MAX_COUNT = INT64_C(1) << 53;

static void add_key(struct buffer *args, const char *key)
{
    buffer_append_text(args, args->length == 0 ? "{\"" : ",\"");
    buffer_append_text(args, key);
    buffer_append_text(args, "\":");
}

static bool is_count(int64_t value)
{
    return value >= 0 && value <= MAX_COUNT;
}

void args_add_count(struct buffer *args, const char *key, int64_t value)
{
    if (!is_count(value))
        return;
    add_key(args, key);
    buffer_append_digits(args, value);
}

void args_add_extents(struct buffer *args, const char *key, const int64_t extents[3])
{
    if (!is_count(extents[0]) || !is_count(extents[1]) || !is_count(extents[2]))
        return;
    add_key(args, key);
    for (int axis = 0; axis < 3; axis++) {
        buffer_append_char(args, axis == 0 ? '[' : ',');
        buffer_append_digits(args, extents[axis]);
    }
    buffer_append_char(args, ']');
}

void args_add_text(struct buffer *args, const char *key, const char *text)
{
    add_key(args, key);
    buffer_append_json_string(args, text, strlen(text));
}

uint32_t args_finish(struct buffer *args, struct trace *trace)
{
    if (args->length == 0)
        return NO_ARGS;
    buffer_append_char(args, '}');
    uint32_t id = string_pool_intern(&trace->args, args->bytes, args->length);
    args->length = 0;
    return id;
}

uint32_t args_merge(struct trace *trace, uint32_t first, uint32_t second)
{
    if (first == NO_ARGS || first == second)
        return second;
    if (second == NO_ARGS)
        return first;
    SCOPED_FREE char *text = xasprintf("%.*s,%s", (int)string_pool_length(&trace->args, first) - 1,
                                       string_pool_text(&trace->args, first),
                                       string_pool_text(&trace->args, second) + 1);
    return string_pool_intern_text(&trace->args, text);
}
