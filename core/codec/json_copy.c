#include "core/codec/json_copy.h"

#include "core/base/memory.h"
#include "core/base/text.h"
#include "core/codec/json_number.h"
#include "core/codec/unicode.h"

#include <math.h>

constexpr int64_t MAX_EXACT_INTEGER = INT64_C(1) << 53;

constexpr int REPLACEMENT_CHARACTER = 0xfffd;
constexpr int UNIT_ESCAPE_BYTES = 6; /* \u0041 */
constexpr int MAX_SAFE_DIGITS = 15;

/* The UTF-16 unit of a \u escape, or -1. */
static int32_t read_unit_escape(const char *text, size_t available)
{
    if (available < UNIT_ESCAPE_BYTES || text[0] != '\\' || text[1] != 'u')
        return -1;
    int32_t unit = 0;
    for (size_t i = 2; i < UNIT_ESCAPE_BYTES; i++) {
        int lower = text[i] | 0x20;
        if (!is_digit(text[i]) && (lower < 'a' || lower > 'f'))
            return -1;
        unit = unit << 4 | (is_digit(text[i]) ? text[i] - '0' : lower - 'a' + 10);
    }
    return unit;
}

/* Returns the length of the escape at `text`, or 0 if JSON has no such escape. */
static size_t read_escape(const char *text, size_t available, uint32_t *code_point)
{
    static const char letters[] = "\"\\/bfnrt";
    static const char characters[] = "\"\\/\b\f\n\r\t";
    const char *letter = available > 1 ? memchr(letters, text[1], sizeof(letters) - 1) : nullptr;
    if (letter != nullptr) {
        *code_point = (uint32_t)characters[letter - letters];
        return 2;
    }
    int32_t unit = read_unit_escape(text, available);
    if (unit < 0)
        return 0;
    *code_point = (uint32_t)unit;
    int32_t next = read_unit_escape(text + UNIT_ESCAPE_BYTES, available - UNIT_ESCAPE_BYTES);
    if (!is_high_surrogate((uint32_t)unit) || !is_low_surrogate((uint32_t)next))
        return UNIT_ESCAPE_BYTES;
    *code_point = join_surrogates((uint32_t)unit, (uint32_t)next);
    return 2 * UNIT_ESCAPE_BYTES;
}

static bool has_unknown_escape(const struct json_token *token)
{
    for (size_t at = 0; at < token->length;) {
        uint32_t code_point;
        size_t length = 1;
        if (token->text[at] == '\\')
            length = read_escape(token->text + at, token->length - at, &code_point);
        if (length == 0)
            return true;
        at += length;
    }
    return false;
}

static void append_character(struct json_cursor *cursor, uint32_t code_point, struct buffer *out)
{
    if (code_point == 0 || is_high_surrogate(code_point) || is_low_surrogate(code_point)) {
        json_record_repair(cursor, JSON_BAD_TEXT);
        code_point = REPLACEMENT_CHARACTER;
    }
    out->length += utf8_encode(code_point, (uint8_t *)buffer_reserve(out, UTF8_MAX_BYTES));
}

/* Tools that store all numbers as doubles write 12 as 12.0. */
static size_t trim_zero_fraction(const struct json_token *number)
{
    size_t length = number->length;
    while (length > 1 && number->text[length - 1] == '0')
        length--;
    return number->text[length - 1] == '.' ? length - 1 : number->length;
}

void json_copy_text(struct json_cursor *cursor, const struct json_token *token, struct buffer *out)
{
    if (token->type == JSON_TOKEN_NUMBER) {
        buffer_append(out, token->text, trim_zero_fraction(token));
        return;
    }
    if (token->type != JSON_TOKEN_STRING || token->is_plain) {
        buffer_append(out, token->text, token->length);
        return;
    }
    /* One unknown escape shows that the writer escaped nothing: C:\work\new has no newline. */
    bool keeps_backslashes = has_unknown_escape(token);
    if (keeps_backslashes)
        json_record_repair(cursor, JSON_BAD_TEXT);

    for (size_t at = 0, length; at < token->length; at += length) {
        const char *text = token->text + at;
        uint32_t code_point = 0;
        if (*text == '\\' && !keeps_backslashes) {
            length = read_escape(text, token->length - at, &code_point);
            append_character(cursor, code_point, out);
            continue;
        }
        length = utf8_get_character_length(text, token->length - at);
        if (length == 0 || (unsigned char)*text < ' ')
            json_record_repair(cursor, JSON_BAD_TEXT);
        if (length == 0 || *text == '\0') {
            append_character(cursor, REPLACEMENT_CHARACTER, out);
            length = 1;
        } else {
            buffer_append(out, text, length);
        }
    }
}

static void append_quoted(const struct json_token *token, struct buffer *out)
{
    char *to = buffer_reserve(out, token->length + 2);
    to[0] = '"';
    memcpy(to + 1, token->text, token->length);
    to[token->length + 1] = '"';
    out->length += token->length + 2;
}

static void copy_string(struct json_cursor *cursor, const struct json_token *token,
                        struct buffer *out)
{
    if (token->is_plain) {
        append_quoted(token, out);
        return;
    }
    SCOPED(buffer_free) struct buffer text = {};
    json_copy_text(cursor, token, &text);
    buffer_append_json_string(out, buffer_text(&text), text.length);
}

/* Whether jansson, and JavaScript after it, can represent the number. */
static bool is_safe_number(const struct json_token *token)
{
    bool has_point = false;
    bool has_exponent = false;
    for (size_t i = 0; i < token->length; i++) {
        has_point |= token->text[i] == '.';
        has_exponent |= token->text[i] > '9';
    }
    if (!has_exponent && token->length <= MAX_SAFE_DIGITS)
        return true;
    if (has_point || has_exponent) {
        SCOPED_FREE char *text = xstrndup(token->text, token->length);
        return isfinite(strtod(text, nullptr));
    }
    int64_t value;
    return json_number_to_int64(token->text, token->length, AS_INTEGER, &value) &&
           value >= -MAX_EXACT_INTEGER && value <= MAX_EXACT_INTEGER;
}

static void copy_number(struct json_token number, struct buffer *out)
{
    number.length = trim_zero_fraction(&number);
    if (is_safe_number(&number))
        buffer_append(out, number.text, number.length);
    else
        append_quoted(&number, out);
}

static bool is_quoted_number(const struct json_token *token)
{
    return token->type == JSON_TOKEN_STRING && token->length > 0 &&
           json_measure_number(token->text, token->length) == token->length;
}

/* Of a container, only the opening. */
static void copy_token(struct json_cursor *cursor, const struct json_token *token,
                       struct buffer *out)
{
    if (token->type == JSON_TOKEN_NUMBER || (cursor->unquotes_numbers && is_quoted_number(token)))
        copy_number(*token, out);
    else if (token->type == JSON_TOKEN_STRING)
        copy_string(cursor, token, out);
    else if (token->type == JSON_TOKEN_ABSENT)
        buffer_append_text(out, "null");
    else if (token->type == JSON_TOKEN_OBJECT || token->type == JSON_TOKEN_ARRAY)
        buffer_append_char(out, token->text[0]);

    else
        buffer_append(out, token->text, token->length);
}

static void separate_item(struct buffer *out)
{
    char last = out->bytes[out->length - 1];
    if (last != '{' && last != '[')
        buffer_append_char(out, ',');
}

void json_copy_key(struct json_cursor *cursor, const struct json_token *key, struct buffer *out)
{
    separate_item(out);
    copy_string(cursor, key, out);
    buffer_append_char(out, ':');
}

/* Closes containers until one has another item to copy, or none is open. */
static bool read_next_value(struct json_cursor *cursor, struct json_container *open, size_t *depth,
                            struct json_token *value, struct buffer *out)
{
    while (*depth > 0) {
        struct json_container *container = &open[*depth - 1];
        struct json_token key;
        enum json_step step = json_next_item(cursor, container, &key, value);
        if (step == JSON_STEP_MALFORMED)
            return false;
        if (step == JSON_STEP_CLOSED) {
            buffer_append_char(out, container->is_object ? '}' : ']');
            (*depth)--;
        } else if (!container->is_object) {
            separate_item(out);
            break;
        } else if (value->type != JSON_TOKEN_ABSENT) {
            json_copy_key(cursor, &key, out);
            break;
        }
    }
    return true;
}

bool json_copy_value(struct json_cursor *cursor, const struct json_token *first, struct buffer *out)
{
    if (first->type == JSON_TOKEN_MALFORMED)
        return false;
    struct json_container open[JSON_HIGHEST_MAX_DEPTH];
    size_t max_depth = cursor->max_depth > 0 ? cursor->max_depth : JSON_MAX_DEPTH;
    size_t depth = 0;
    struct json_token value = *first;
    do {
        copy_token(cursor, &value, out);
        if (value.type == JSON_TOKEN_OBJECT || value.type == JSON_TOKEN_ARRAY) {
            if (depth == max_depth) {
                cursor->is_too_deep = true;
                return false;
            }
            open[depth++] = (struct json_container){.is_object = value.type == JSON_TOKEN_OBJECT};
        }
        if (!read_next_value(cursor, open, &depth, &value, out))
            return false;
    } while (depth > 0);
    return true;
}
