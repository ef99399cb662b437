#include "core/codec/json_fields.h"

#include "core/codec/json_number.h"

static const struct json_token absent = {.type = JSON_TOKEN_ABSENT, .text = ""};

int json_path_find(const struct json_path *paths, size_t count, int parent,
                   const struct json_token *key)
{
    size_t length = key != nullptr ? key->length : 0;
    for (size_t i = (size_t)parent + 1; i < count; i++) {
        const struct json_path *path = &paths[i];
        if (path->key_length != length || path->parent != parent)
            continue;
        if (key == nullptr || (path->key != nullptr && memcmp(path->key, key->text, length) == 0))
            return (int)i;
    }
    return -1;
}

bool json_path_has_children(const struct json_path *paths, size_t count, int path)
{
    for (size_t i = (size_t)path + 1; i < count; i++) {
        if (paths[i].parent == path)
            return true;
    }
    return false;
}

static bool is_container(const struct json_token *token)
{
    return token->type == JSON_TOKEN_OBJECT || token->type == JSON_TOKEN_ARRAY;
}

bool json_skip_value(struct json_cursor *cursor, const struct json_token *first)
{
    struct json_token unused;
    return is_container(first) ? json_read_fields(cursor, first, nullptr, 0, &unused)
                               : first->type != JSON_TOKEN_MALFORMED;
}

struct level {
    int path;
    struct json_container container;
    bool is_selected;
};

bool json_read_fields(struct json_cursor *cursor, const struct json_token *first,
                      const struct json_path *paths, size_t count, struct json_token *values)
{
    if (count > 0 && first->type != JSON_TOKEN_OBJECT)
        return false;
    for (size_t i = 0; i < count; i++)
        values[i] = absent;

    struct level open[JSON_HIGHEST_MAX_DEPTH];
    size_t max_depth = cursor->max_depth > 0 ? cursor->max_depth : JSON_MAX_DEPTH;
    open[0] = (struct level){JSON_TOP, {.is_object = first->type == JSON_TOKEN_OBJECT}, count > 0};
    for (size_t depth = 1; depth > 0;) {
        struct level *level = &open[depth - 1];
        struct json_token key;
        struct json_token value;
        enum json_step step = json_next_item(cursor, &level->container, &key, &value);
        if (step == JSON_STEP_MALFORMED)
            return false;
        if (step == JSON_STEP_CLOSED) {
            depth--;
            continue;
        }
        int path = level->is_selected ? json_path_find(paths, count, level->path, &key) : -1;
        if (path >= 0)
            values[path] = value;
        if (!is_container(&value))
            continue;
        cursor->is_too_deep = depth == max_depth;
        if (cursor->is_too_deep)
            return false;
        bool is_object = value.type == JSON_TOKEN_OBJECT;
        open[depth++] = (struct level){path, {.is_object = is_object}, is_object && path >= 0};
    }
    return true;
}

int64_t json_token_to_int(const struct json_token *token, int64_t fallback)
{
    int64_t value;
    if ((token->type != JSON_TOKEN_NUMBER && token->type != JSON_TOKEN_STRING) ||
        token->length == 0)
        return fallback;
    if (json_read_plain_number(token->text, AS_INTEGER, &value) == token->length)
        return value;
    return json_number_to_int64(token->text, token->length, AS_INTEGER, &value) ? value : fallback;
}

struct json_items json_items_open(const struct json_cursor *cursor, const struct json_token *array)
{
    struct json_items items = {.cursor = *cursor, .has_ended = array->type != JSON_TOKEN_ARRAY};
    if (!items.has_ended)
        items.cursor.at = (size_t)(array->text - cursor->index->text) + 1;
    return items;
}

bool json_items_next(struct json_items *items)
{
    if (!items->has_ended) {
        struct json_token no_key;
        enum json_step step = json_next_item(&items->cursor, &items->array, &no_key, &items->item);
        items->within_item = items->cursor;
        items->has_ended = step != JSON_STEP_ITEM || !json_skip_value(&items->cursor, &items->item);
    }
    if (items->has_ended)
        items->item = absent;
    return !items->has_ended;
}
