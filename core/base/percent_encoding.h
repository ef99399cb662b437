/* Percent-encodes text as one path segment or query value of a URL. */
#pragma once

#include "core/base/buffer.h"

#include <ctype.h>

static inline void buffer_append_percent_encoded(struct buffer *url, const char *text)
{
    for (const unsigned char *c = (const unsigned char *)text; *c != '\0'; c++)
        buffer_printf(url, isalnum(*c) || strchr("-._~", *c) != nullptr ? "%c" : "%%%02X", *c);
}
