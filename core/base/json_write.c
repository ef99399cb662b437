#include "core/base/json_write.h"

#include <math.h>

/* Most reals are microseconds with three decimals at most. False for any other. */
static bool write_thousandths(struct buffer *out, double value)
{
    constexpr double fifteen_digit_limit = 1e12;
    if (signbit(value) || value >= fifteen_digit_limit)
        return false;
    int64_t thousandths = llround(value * 1000);
    if ((double)thousandths / 1000 != value)
        return false;
    buffer_append_digits(out, thousandths / 1000);
    buffer_append_char(out, '.');
    int rest = (int)(thousandths % 1000);
    do {
        buffer_append_char(out, (char)('0' + rest / 100));
        rest = rest % 100 * 10;
    } while (rest > 0);
    return true;
}

static void write_real(struct buffer *out, const json_t *value)
{
    constexpr size_t max_bytes = 32;
    if (!write_thousandths(out, json_real_value(value)))
        out->length +=
            json_dumpb(value, buffer_reserve(out, max_bytes), max_bytes, JSON_DUMP_FLAGS);
}

/* The recursion is as deep as Jansson's own, whose parser limits the nesting. */
static void write_array(struct buffer *out, const json_t *array)
{
    buffer_append_char(out, '[');
    for (size_t i = 0, count = json_array_size(array); i < count; i++) {
        if (i > 0)
            buffer_append_char(out, ',');
        json_write(out, json_array_get(array, i));
    }
    buffer_append_char(out, ']');
}

static void write_object(struct buffer *out, json_t *object)
{
    buffer_append_char(out, '{');
    void *first = json_object_iter(object);
    for (void *member = first; member != nullptr; member = json_object_iter_next(object, member)) {
        if (member != first)
            buffer_append_char(out, ',');
        buffer_append_json_string(out, json_object_iter_key(member),
                                  json_object_iter_key_len(member));
        buffer_append_char(out, ':');
        json_write(out, json_object_iter_value(member));
    }
    buffer_append_char(out, '}');
}

void json_write(struct buffer *out, json_t *value)
{
    if (json_is_object(value))
        write_object(out, value);
    else if (json_is_array(value))
        write_array(out, value);
    else if (json_is_string(value))
        buffer_append_json_string(out, json_string_value(value), json_string_length(value));
    else if (json_is_integer(value))
        buffer_append_integer(out, json_integer_value(value));
    else if (json_is_real(value))
        write_real(out, value);
    else if (json_is_boolean(value))
        buffer_append_text(out, json_is_true(value) ? "true" : "false");
    else
        buffer_append_text(out, "null");
}
