#include "core/codec/json_cursor.h"

#include "core/codec/json_number.h"

/* The number of candidate ends of a string that are evaluated before the first is used. */
constexpr int MAX_STRING_ENDS = 16;

static void stop_at_end(struct json_cursor *cursor)
{
    cursor->at = cursor->end;
    cursor->hit_end = true;
}

/* From the opening quote to the first that is not escaped. */
static bool read_string(struct json_cursor *cursor, struct json_token *token)
{
    const char *text = cursor->index->text;
    size_t start = cursor->at + 1;
    token->is_plain = true;
    for (size_t at = start; at < cursor->end;) {
        at = json_index_next(cursor->index, JSON_STRING_STOP, at);
        if (at < cursor->end && text[at] == '"') {
            token->type = JSON_TOKEN_STRING;
            token->text = text + start;
            token->length = at - start;
            cursor->at = at + 1;
            return true;
        }
        token->is_plain = false;
        at += text[at] == '\\' ? 2 : 1;
    }
    stop_at_end(cursor);
    return false;
}

bool json_read_key(struct json_cursor *cursor, struct json_token *key)
{
    return json_peek(cursor) == '"' && read_string(cursor, key) && json_accept(cursor, ':');
}

static bool is_end_of_value(int next)
{
    return next == ',' || next == '}' || next == ']';
}

/* Whether the text at the cursor reads as what follows a value. */
static bool can_follow_value(struct json_cursor ahead, bool is_in_object)
{
    char closer = is_in_object ? '}' : ']';
    bool has_comma = false;
    while (json_accept(&ahead, ','))
        has_comma = true;
    if (json_accept(&ahead, closer) || json_peek(&ahead) == JSON_END) {
        int next = json_peek(&ahead);
        return is_end_of_value(next) || next == JSON_END;
    }
    if (!has_comma)
        return false;
    struct json_token key;
    if (is_in_object)
        return json_read_key(&ahead, &key) && key.is_plain;
    int next = json_peek(&ahead);
    return next == '"' || next == '[' || next == '{' || next == '-' || is_digit((char)next);
}

/* Where a string that may contain unescaped quotes ends, or 0. Such strings often contain JSON or
 * Python, with quotes that look like the end; those lie within brackets. */
static size_t find_loose_string_end(const struct json_cursor *cursor, bool is_in_object)
{
    const char *text = cursor->index->text;
    struct json_cursor ahead = *cursor;
    size_t first_end = 0;
    int end_count = 0;
    int64_t open_brackets = 0;
    bool has_quotes = false;
    for (size_t at = cursor->at + 1; at < cursor->end && end_count < MAX_STRING_ENDS; at++) {
        char c = text[at];
        open_brackets += (c == '{' || c == '[' || c == '(') - (c == '}' || c == ']' || c == ')');
        if (c != '"')
            continue;
        ahead.at = at + 1;
        if (can_follow_value(ahead, is_in_object)) {
            if (!has_quotes || (open_brackets <= 0 && end_count == 0) || open_brackets == 0)
                return at;
            if (end_count++ == 0)
                first_end = at;
        }
        has_quotes = true;
    }
    return first_end;
}

static bool read_loose_string(struct json_cursor *cursor, bool is_in_object,
                              struct json_token *token)
{
    struct json_cursor strict = *cursor;
    if (read_string(&strict, token) && can_follow_value(strict, is_in_object)) {
        cursor->at = strict.at;
        return true;
    }
    size_t start = cursor->at + 1;
    size_t end = find_loose_string_end(cursor, is_in_object);
    if (end == 0)
        return false;
    *token = (struct json_token){
        .type = JSON_TOKEN_STRING,
        .text = cursor->index->text + start,
        .length = end - start,
    };
    cursor->at = end + 1;
    json_record_repair(cursor, JSON_BARE_QUOTE);
    return true;
}

static bool is_bare_token_char(char c)
{
    return c != ':' && c != '"' && c != '{' && c != '[' && !is_end_of_value(c);
}

/* A number, a literal, or any other unquoted value. */
static enum json_token_type read_bare_token(struct json_cursor *cursor, struct json_token *token)
{
    const char *text = cursor->index->text;
    size_t start = cursor->at;
    size_t number_length = json_measure_number(text + start, cursor->end - start);
    token->text = text + start;
    token->length = number_length;
    cursor->at += number_length;
    int next = json_peek(cursor);
    if (number_length > 0 && (is_end_of_value(next) || next == '"'))
        return JSON_TOKEN_NUMBER;

    while (cursor->at < cursor->end && is_bare_token_char(text[cursor->at]))
        cursor->at++;
    token->length = cursor->at - start;
    while (token->length > 0 && json_is_space(token->text[token->length - 1]))
        token->length--;
    next = json_peek(cursor);
    if (json_token_is(token, "null") || json_token_is(token, "true") ||
        json_token_is(token, "false"))
        return JSON_TOKEN_LITERAL;
    if (!is_end_of_value(next))
        return JSON_TOKEN_MALFORMED;
    json_record_repair(cursor, JSON_BAD_VALUE);
    return JSON_TOKEN_ABSENT;
}

void json_read_value(struct json_cursor *cursor, bool is_in_object, struct json_token *value)
{
    int first = json_peek(cursor);
    if (first == '"') {
        bool is_read = cursor->allows_bare_quotes ? read_loose_string(cursor, is_in_object, value)
                                                  : read_string(cursor, value);
        if (!is_read)
            value->type = JSON_TOKEN_MALFORMED;
    } else if (first == '{' || first == '[') {
        *value = (struct json_token){
            .type = first == '{' ? JSON_TOKEN_OBJECT : JSON_TOKEN_ARRAY,
            .text = cursor->index->text + cursor->at,
        };
        cursor->at++;
    } else {
        value->type = read_bare_token(cursor, value);
    }
}

enum json_step json_next_item(struct json_cursor *cursor, struct json_container *container,
                              struct json_token *key, struct json_token *value)
{
    size_t comma_count = 0;
    int next;
    for (; (next = json_peek(cursor)) == ','; cursor->at++)
        comma_count++;

    if (next == '}' || next == ']') {
        if (container->is_object != (next == '}'))
            return JSON_STEP_MALFORMED;
        if (comma_count > 0)
            json_record_repair(cursor, JSON_BAD_COMMA);
        cursor->at++;
        return JSON_STEP_CLOSED;
    }
    if (comma_count != container->has_items) {
        /* Without a key to confirm it, a missing comma is more likely an unescaped quote. */
        if (comma_count == 0 && !container->is_object)
            return JSON_STEP_MALFORMED;
        json_record_repair(cursor, JSON_BAD_COMMA);
    }
    container->has_items = true;
    if (container->is_object && !json_read_key(cursor, key))
        return JSON_STEP_MALFORMED;
    json_read_value(cursor, container->is_object, value);
    return value->type == JSON_TOKEN_MALFORMED ? JSON_STEP_MALFORMED : JSON_STEP_ITEM;
}

bool json_skip_item(struct json_skipper *skipper, struct json_cursor *cursor)
{
    for (; cursor->at < cursor->end; cursor->at++) {
        char c = cursor->index->text[cursor->at];
        if (skipper->is_in_string) {
            skipper->is_in_string = skipper->is_escaped || c != '"';
            skipper->is_escaped = !skipper->is_escaped && c == '\\';
        } else if (skipper->depth == 0 && is_end_of_value(c)) {
            return true;
        } else {
            skipper->is_in_string = c == '"';
            skipper->depth += (c == '{' || c == '[') - (c == '}' || c == ']');
        }
    }
    return false;
}
