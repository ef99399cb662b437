/* Formats values as Python literals. TraceLens's cells contain those, and scripts parse them with
 * ast.literal_eval(). */
#pragma once

#include "core/base/buffer.h"

#include <jansson.h>

enum array_style {
    AS_TUPLES,
    AS_LISTS,
};

/* Lists nested more deeply than any tensor's shape become "...". */
void append_literal(struct buffer *out, const json_t *value, enum array_style style);
void append_string_literal(struct buffer *out, const char *text);
