/* A label is an optional interned string. An absent one is NO_ID in a struct and NULL in a
 * table. */
#pragma once

#include "core/base/string_pool.h"

/* NO_ID for nullptr and for "". */
static inline uint32_t label_intern(struct string_pool *pool, const char *text)
{
    return text != nullptr && *text != '\0' ? string_pool_intern_text(pool, text) : NO_ID;
}

static inline const char *label_get_text(const struct string_pool *pool, uint32_t label)
{
    return label != NO_ID ? string_pool_text(pool, label) : nullptr;
}
