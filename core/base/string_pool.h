/* Interns byte strings: equal strings get the same id, and ids count up from 0.
 * A zeroed pool is empty. Stored strings are terminated, and never move until the pool is freed. */
#pragma once

#include "core/base/array.h"

struct pooled_string {
    const char *text;
    uint32_t length;
    uint32_t hash;
};

struct string_pool {
    ARRAY(struct pooled_string) entries;
    uint32_t *slots; /* open addressing over entry ids */
    size_t slot_count;
    ARRAY(char *) blocks;
    char *block_next;
    size_t block_free_bytes;
};

uint32_t string_pool_intern(struct string_pool *pool, const void *bytes, size_t length);
uint32_t string_pool_intern_text(struct string_pool *pool, const char *text);
/* NO_ID if the pool does not contain the string. */
uint32_t string_pool_find(const struct string_pool *pool, const void *bytes, size_t length);
void string_pool_free(struct string_pool *pool);

static inline size_t string_pool_count(const struct string_pool *pool)
{
    return pool->entries.count;
}

static inline const char *string_pool_text(const struct string_pool *pool, uint32_t id)
{
    return pool->entries.items[id].text;
}

static inline size_t string_pool_length(const struct string_pool *pool, uint32_t id)
{
    return pool->entries.items[id].length;
}
