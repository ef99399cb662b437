/* Converts a cursor's tokens to valid JSON or UTF-8. Repairs are recorded in the cursor. */
#pragma once

#include "core/codec/json_cursor.h"

/* Appends a string's contents as valid UTF-8 without NUL, or a number's or literal's text. */
void json_copy_text(struct json_cursor *cursor, const struct json_token *token, struct buffer *out);

/* Appends the value that starts with `first` as compact JSON that jansson accepts, reading on to
 * its end. 12.0 becomes 12, and integers beyond 2^53 become strings. An absent value is omitted
 * from an object, and is null elsewhere. False if it is malformed, or nested past the cursor's
 * limit. */
bool json_copy_value(struct json_cursor *cursor, const struct json_token *first,
                     struct buffer *out);

/* Appends the key and a colon, after a comma unless `out` ends with the object's opening. */
void json_copy_key(struct json_cursor *cursor, const struct json_token *key, struct buffer *out);
