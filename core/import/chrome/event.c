#include "core/import/chrome/event.h"

#include "core/codec/json_copy.h"

#include <xxhash.h>

static enum event_number find_number_key(const struct json_token *key)
{
    if (!key->is_plain)
        return EVENT_NUMBER_COUNT;
    return event_find_number_key(key->text + key->length, key->length + 1);
}

static bool is_argument(enum event_number number)
{
    return number >= EVENT_EXTERNAL_ID && number < EVENT_NUMBER_COUNT;
}

static enum event_text find_text_key(const struct json_token *key)
{
    if (json_token_is(key, "ph"))
        return EVENT_PHASE;
    if (json_token_is(key, "cat"))
        return EVENT_CATEGORY;
    if (json_token_is(key, "name"))
        return EVENT_NAME;
    if (json_token_is(key, "pid"))
        return EVENT_PID;
    return json_token_is(key, "tid") ? EVENT_TID : EVENT_TEXT_COUNT;
}

bool chrome_event_has_key(const struct json_token *key)
{
    return find_text_key(key) != EVENT_TEXT_COUNT || find_number_key(key) < EVENT_EXTERNAL_ID ||
           json_token_is(key, "args");
}

static bool is_string_or_number(const struct json_token *value)
{
    return value->type == JSON_TOKEN_STRING || value->type == JSON_TOKEN_NUMBER;
}

static int64_t parse_number(const struct json_token *value, int decimals)
{
    int64_t number;
    if (!is_string_or_number(value))
        return NO_NUMBER;
    if (value->length > 0 &&
        json_read_plain_number(value->text, decimals, &number) == value->length)
        return number;
    return json_number_to_int64(value->text, value->length, decimals, &number) ? number : NO_NUMBER;
}

/* An id is only compared, so one that is not a number, such as "0x1f", counts by its hash. */
static int64_t hash_id(const char *text, size_t length)
{
    return (int64_t)(XXH3_64bits(text, length) >> 1);
}

static void set_number(struct chrome_event *event, enum event_number number,
                       const struct json_token *value)
{
    event->numbers[number] = parse_number(value, event_get_decimals(number));
    if (number == EVENT_ID && event->numbers[number] == NO_NUMBER && is_string_or_number(value))
        event->numbers[number] = hash_id(value->text, value->length);
    event->number_sources[number] = value->text;
}

static void set_text(struct chrome_event *event, enum event_text text, struct json_cursor *cursor,
                     const struct json_token *value)
{
    event->texts[text].length = 0;
    if (is_string_or_number(value))
        json_copy_text(cursor, value, &event->texts[text]);
}

/* Moves past the rest of a value that is not retained. */
static bool skip_value(struct chrome_event *event, struct json_cursor *cursor,
                       const struct json_token *value)
{
    if (value->type != JSON_TOKEN_OBJECT && value->type != JSON_TOKEN_ARRAY)
        return true;
    event->unused.length = 0;
    return json_copy_value(cursor, value, &event->unused);
}

static bool is_size_key(const struct json_token *key)
{
    return json_token_is(key, "Input Dims") || json_token_is(key, "Input dims") ||
           json_token_is(key, "Input Strides") || json_token_is(key, "grid") ||
           json_token_is(key, "block");
}

static bool read_argument(struct chrome_event *event, struct json_cursor *cursor,
                          const struct json_token *key, const struct json_token *value)
{
    enum event_number number = find_number_key(key);
    if (is_argument(number) && event_number_varies(number, parse_number(value, AS_INTEGER))) {
        set_number(event, number, value);
        if (number < EVENT_ADDRESS)
            return skip_value(event, cursor, value);
    }
    if (value->type == JSON_TOKEN_ABSENT)
        return true;
    if (json_token_is(key, "Fwd thread id"))
        event->forward_thread = parse_number(value, AS_INTEGER);
    else if (json_token_is(key, "Bytes"))
        event->memory_bytes = parse_number(value, AS_INTEGER);
    else if (json_token_is(key, "Device Type"))
        event->device_type = parse_number(value, AS_INTEGER);
    else if (json_token_is(key, "Device Id"))
        event->device_index = parse_number(value, AS_INTEGER);
    else if (json_token_is(key, "name") || json_token_is(key, "labels"))
        set_text(event, EVENT_LABEL, cursor, value);
    json_copy_key(cursor, key, &event->args);
    cursor->unquotes_numbers = is_size_key(key);
    return json_copy_value(cursor, value, &event->args);
}

static bool read_arguments(struct chrome_event *event, struct json_cursor *cursor)
{
    struct json_container arguments = {.is_object = true};
    struct json_token key;
    struct json_token value;
    enum json_step step;
    while ((step = json_next_item(cursor, &arguments, &key, &value)) == JSON_STEP_ITEM) {
        if (!read_argument(event, cursor, &key, &value))
            return false;
    }
    return step == JSON_STEP_CLOSED;
}

static bool read_member(struct chrome_event *event, struct json_cursor *cursor,
                        const struct json_token *key, const struct json_token *value)
{
    enum event_text text = find_text_key(key);
    /* Two phases are two events, run together where text is missing. */
    if (text == EVENT_PHASE && event->texts[text].length > 0)
        return false;
    if (text != EVENT_TEXT_COUNT) {
        set_text(event, text, cursor, value);
    } else if (value->type == JSON_TOKEN_OBJECT && json_token_is(key, "args")) {
        return read_arguments(event, cursor);
    } else if (value->type == JSON_TOKEN_OBJECT && json_token_is(key, "id2")) {
        bool is_read = skip_value(event, cursor, value);
        event->numbers[EVENT_ID] = hash_id(event->unused.bytes, event->unused.length);
        event->number_sources[EVENT_ID] = nullptr;
        return is_read;
    } else {
        enum event_number number = find_number_key(key);
        if (number < EVENT_EXTERNAL_ID)
            set_number(event, number, value);
    }
    return skip_value(event, cursor, value);
}

static void clear_event(struct chrome_event *event)
{
    for (int i = 0; i < EVENT_TEXT_COUNT; i++)
        event->texts[i].length = 0;
    for (int i = 0; i < EVENT_NUMBER_COUNT; i++) {
        event->numbers[i] = NO_NUMBER;
        event->number_sources[i] = nullptr;
    }
    event->forward_thread = NO_NUMBER;
    event->memory_bytes = NO_NUMBER;
    event->device_type = NO_NUMBER;
    event->device_index = NO_NUMBER;
    event->args.length = 0;
}

bool chrome_event_read(struct chrome_event *event, struct json_cursor *cursor)
{
    clear_event(event);
    cursor->at++;
    buffer_append_char(&event->args, '{');

    struct json_container members = {.is_object = true};
    struct json_token key;
    struct json_token value;
    enum json_step step;
    while ((step = json_next_item(cursor, &members, &key, &value)) == JSON_STEP_ITEM) {
        if (!read_member(event, cursor, &key, &value))
            return false;
    }
    buffer_append_char(&event->args, '}');
    return step == JSON_STEP_CLOSED;
}

void chrome_event_free(struct chrome_event *event)
{
    for (int i = 0; i < EVENT_TEXT_COUNT; i++)
        buffer_free(&event->texts[i]);
    buffer_free(&event->args);
    buffer_free(&event->unused);
}
