#include "core/base/string_pool.h"

#include <assert.h>
#include <string.h>
/* A call into the library would cost as much as hashing a short name. */
#define XXH_INLINE_ALL
#include <xxhash.h>

constexpr int BLOCK_BYTES = 64 * 1024;
constexpr int FIRST_SLOT_COUNT = 256;

/* The slot that contains the string, or the empty slot where it belongs. */
static size_t find_slot(const struct string_pool *pool, const void *bytes, size_t length,
                        uint32_t hash)
{
    size_t mask = pool->slot_count - 1;
    for (size_t slot = hash & mask;; slot = (slot + 1) & mask) {
        if (pool->slots[slot] == NO_ID)
            return slot;
        const struct pooled_string *entry = &pool->entries.items[pool->slots[slot]];
        if (entry->hash == hash && entry->length == length &&
            (length == 0 || memcmp(entry->text, bytes, length) == 0))
            return slot;
    }
}

static void grow_slots(struct string_pool *pool)
{
    free(pool->slots);
    pool->slot_count = pool->slot_count > 0 ? 2 * pool->slot_count : FIRST_SLOT_COUNT;
    pool->slots = id_column_new(pool->slot_count);
    size_t mask = pool->slot_count - 1;
    for (uint32_t id = 0; id < pool->entries.count; id++) {
        size_t slot = pool->entries.items[id].hash & mask;
        while (pool->slots[slot] != NO_ID)
            slot = (slot + 1) & mask;
        pool->slots[slot] = id;
    }
}

static const char *store_bytes(struct string_pool *pool, const void *bytes, size_t length)
{
    if (length >= pool->block_free_bytes) {
        pool->block_free_bytes = length >= BLOCK_BYTES ? length + 1 : BLOCK_BYTES;
        pool->block_next = xmalloc(pool->block_free_bytes);
        ARRAY_PUSH(pool->blocks, pool->block_next);
    }
    char *text = pool->block_next;
    if (length > 0)
        memcpy(text, bytes, length);
    text[length] = '\0';
    pool->block_next += length + 1;
    pool->block_free_bytes -= length + 1;
    return text;
}

uint32_t string_pool_intern(struct string_pool *pool, const void *bytes, size_t length)
{
    assert(length < UINT32_MAX);
    if (2 * pool->entries.count >= pool->slot_count)
        grow_slots(pool);
    uint32_t hash = (uint32_t)XXH3_64bits(bytes, length);
    size_t slot = find_slot(pool, bytes, length, hash);
    if (pool->slots[slot] == NO_ID) {
        pool->slots[slot] = (uint32_t)pool->entries.count;
        struct pooled_string entry = {store_bytes(pool, bytes, length), (uint32_t)length, hash};
        ARRAY_PUSH(pool->entries, entry);
    }
    return pool->slots[slot];
}

uint32_t string_pool_intern_text(struct string_pool *pool, const char *text)
{
    return string_pool_intern(pool, text, strlen(text));
}

uint32_t string_pool_find(const struct string_pool *pool, const void *bytes, size_t length)
{
    if (pool->slot_count == 0)
        return NO_ID;
    return pool->slots[find_slot(pool, bytes, length, (uint32_t)XXH3_64bits(bytes, length))];
}

void string_pool_free(struct string_pool *pool)
{
    for (size_t i = 0; i < pool->blocks.count; i++)
        free(pool->blocks.items[i]);
    free(pool->blocks.items);
    free(pool->entries.items);
    free(pool->slots);
    *pool = (struct string_pool){};
}
