/* The tokenizer's second pass: reads JSON from indexed text, and repairs the invalid JSON that
 * profilers write.
 *
 * The text may stop anywhere. Whenever an outcome depended on what lies at or beyond `end`,
 * `hit_end` is set: the caller then discards it and starts the item again with more text. That is
 * what makes results independent of how the input was split. */
#pragma once

#include "core/base/buffer.h"
#include "core/codec/json_index.h"

constexpr int JSON_END = -1;
constexpr int JSON_MAX_DEPTH = 64; /* unless the cursor has its own */
constexpr int JSON_HIGHEST_MAX_DEPTH = 512;

/* Bit numbers in `repairs`. */
enum json_repair {
    JSON_BARE_QUOTE,
    JSON_BAD_TEXT,  /* a control byte, invalid UTF-8 or an unknown escape */
    JSON_BAD_VALUE, /* none at all, or a token such as inf */
    JSON_BAD_COMMA, /* extra or missing */
    JSON_REPAIR_COUNT,
};

struct json_cursor {
    const struct json_index *index;
    size_t at;
    size_t end;
    /* For a second attempt: a quote ends a string value only if valid JSON follows it. */
    bool allows_bare_quotes;
    /* For copying values that are known to contain numbers: "12" becomes 12. */
    bool unquotes_numbers;
    uint32_t max_depth; /* of a copied value; 0 for JSON_MAX_DEPTH */
    bool is_too_deep;
    bool hit_end;
    unsigned repairs;
};

enum json_token_type {
    JSON_TOKEN_MALFORMED,
    JSON_TOKEN_ABSENT, /* see JSON_BAD_VALUE */
    JSON_TOKEN_STRING,
    JSON_TOKEN_NUMBER,
    JSON_TOKEN_LITERAL, /* true, false or null */
    JSON_TOKEN_OBJECT,  /* only its opening has been read */
    JSON_TOKEN_ARRAY,
};

struct json_token {
    enum json_token_type type;
    bool is_plain;    /* a string that needs no decoding */
    const char *text; /* as in the file, but without a string's quotes */
    size_t length;
};

/* An object or array that is being read. */
struct json_container {
    bool is_object;
    bool has_items;
};

enum json_step {
    JSON_STEP_MALFORMED,
    JSON_STEP_ITEM,
    JSON_STEP_CLOSED,
};

/* Moves past white space, and returns the byte there or JSON_END. */
static inline int json_peek(struct json_cursor *cursor)
{
    const struct json_index *index = cursor->index;
    if ((unsigned char)index->text[cursor->at] <= ' ')
        cursor->at = json_index_next(index, JSON_NOT_SPACE, cursor->at);
    if (cursor->at < cursor->end)
        return (unsigned char)index->text[cursor->at];
    cursor->at = cursor->end;
    cursor->hit_end = true;
    return JSON_END;
}

/* Moves past `expected` if it comes next. */
static inline bool json_accept(struct json_cursor *cursor, char expected)
{
    if (json_peek(cursor) != expected)
        return false;
    cursor->at++;
    return true;
}

static inline void json_record_repair(struct json_cursor *cursor, enum json_repair repair)
{
    cursor->repairs |= 1u << repair;
}

/* Whether a string is `expected`, written without escapes. */
static inline bool json_token_is(const struct json_token *token, const char *expected)
{
    return token->length == strlen(expected) && memcmp(token->text, expected, token->length) == 0;
}

/* Reads a key and its colon. */
bool json_read_key(struct json_cursor *cursor, struct json_token *key);
/* Reads a value within an object or an array. */
void json_read_value(struct json_cursor *cursor, bool is_in_object, struct json_token *value);
/* Reads the container's next item, or its end. Items of arrays leave `key` alone. An item that is
 * a container must be read to its end before the next call. */
enum json_step json_next_item(struct json_cursor *cursor, struct json_container *container,
                              struct json_token *key, struct json_token *value);

/* Skips an item of any size, one chunk at a time. A zeroed struct is at its start. */
struct json_skipper {
    uint64_t depth;
    bool is_in_string;
    bool is_escaped;
};

/* True once the cursor is at the comma or bracket that follows the item. Checks nothing. */
bool json_skip_item(struct json_skipper *skipper, struct json_cursor *cursor);
