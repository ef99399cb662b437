/* Extracts selected members from a JSON object in one pass, in whatever order they come. */
#pragma once

#include "core/codec/json_cursor.h"

constexpr int JSON_TOP = -1;

/* One step of a path. A table of them makes a tree, in which parents come first. */
struct json_path {
    int parent;      /* its index in the table, or JSON_TOP */
    const char *key; /* nullptr for the items of an array */
    size_t key_length;
};

#define JSON_MEMBER(parent, key) {parent, key, sizeof(key) - 1}
#define JSON_ITEMS(parent) {parent, nullptr, 0}

/* The step under `parent` with that key, or -1. `key` is nullptr for an item of an array. */
int json_path_find(const struct json_path *paths, size_t count, int parent,
                   const struct json_token *key);
bool json_path_has_children(const struct json_path *paths, size_t count, int path);

/* Reads on to the end of the value that starts with `first`. False if it is malformed. */
bool json_skip_value(struct json_cursor *cursor, const struct json_token *first);

/* Reads the object that starts with `first`, and sets `values[i]` to the start of what `paths[i]`
 * names, or to JSON_TOKEN_ABSENT. False if it is malformed, incomplete or no object. */
bool json_read_fields(struct json_cursor *cursor, const struct json_token *first,
                      const struct json_path *paths, size_t count, struct json_token *values);

/* An integer, quoted or not; otherwise `fallback`. */
int64_t json_token_to_int(const struct json_token *token, int64_t fallback);

/* A second pass over an array that a cursor has been through. Anything else has no items. */
struct json_items {
    struct json_cursor cursor;
    struct json_container array;
    bool has_ended;
    struct json_token item; /* JSON_TOKEN_ABSENT once there are no more */
    struct json_cursor within_item;
};

struct json_items json_items_open(const struct json_cursor *cursor, const struct json_token *array);
bool json_items_next(struct json_items *items);
