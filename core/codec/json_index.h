/* The tokenizer's first pass: bitmaps over a chunk of JSON text, one bit a byte, made with vector
 * instructions. A bit depends only on its byte and the next, so malformed text cannot desynchronise
 * the scan. */
#pragma once

#include <stddef.h>
#include <stdint.h>

constexpr int JSON_BLOCK_BYTES = 64;
/* Zeros that must follow the text, so that it can be read in complete blocks. */
constexpr int JSON_PADDING_BYTES = 2 * JSON_BLOCK_BYTES;

enum json_bitmap {
    JSON_NOT_SPACE,
    JSON_STRING_STOP, /* a quote, a backslash, a control byte or a byte beyond ASCII */
    JSON_STRUCTURAL,  /* a brace, or a quote followed by a colon */
    JSON_BITMAP_COUNT,
};

enum json_scanner {
    JSON_SCAN_FASTEST, /* of those that this processor has */
    JSON_SCAN_PORTABLE,
    JSON_SCAN_SSE2,
    JSON_SCAN_AVX2,
    JSON_SCANNER_COUNT,
};

struct json_block {
    uint64_t bits[JSON_BITMAP_COUNT];
};

/* A zeroed struct is ready to build. */
struct json_index {
    const char *text; /* borrowed */
    size_t length;
    struct json_block *blocks;
    size_t block_capacity;
};

bool json_scanner_is_available(enum json_scanner scanner);
/* Replaces the contents of `index`. Every bitmap gets a bit at `length`, which ends all searches.
 */
void json_index_build(struct json_index *index, const char *text, size_t length,
                      enum json_scanner scanner);
void json_index_free(struct json_index *index);

/* Visits the marked positions of one bitmap in order, up to the one at the text's length. */
struct json_walk {
    const struct json_block *blocks;
    enum json_bitmap bitmap;
    size_t block;
    uint64_t bits; /* those of the block that are still to visit */
};

/* `at` is at most the text's length. */
static inline struct json_walk json_walk_from(const struct json_index *index,
                                              enum json_bitmap bitmap, size_t at)
{
    size_t block = at / JSON_BLOCK_BYTES;
    uint64_t bits = index->blocks[block].bits[bitmap] & UINT64_MAX << at % JSON_BLOCK_BYTES;
    return (struct json_walk){index->blocks, bitmap, block, bits};
}

static inline size_t json_walk_next(struct json_walk *walk)
{
    while (walk->bits == 0)
        walk->bits = walk->blocks[++walk->block].bits[walk->bitmap];
    size_t at = walk->block * JSON_BLOCK_BYTES + (size_t)__builtin_ctzll(walk->bits);
    walk->bits &= walk->bits - 1;
    return at;
}

/* The first marked position from `at`. */
static inline size_t json_index_next(const struct json_index *index, enum json_bitmap bitmap,
                                     size_t at)
{
    struct json_walk walk = json_walk_from(index, bitmap, at);
    return json_walk_next(&walk);
}

static inline bool json_is_space(char c)
{
    return c == ' ' || c == '\n' || c == '\r' || c == '\t';
}
