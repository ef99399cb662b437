/* Growable arrays. A zeroed array is empty. ARRAY_PUSH may move `items`. */
#pragma once

#include "core/base/memory.h"

#include <stdint.h>

#define ARRAY(type)      \
    struct {             \
        type *items;     \
        size_t count;    \
        size_t capacity; \
    }

#define ARRAY_PUSH(array, ...)                                                          \
    do {                                                                                \
        if ((array).count == (array).capacity) {                                        \
            (array).capacity = (array).capacity ? 2 * (array).capacity : 8;             \
            (array).items =                                                             \
                xreallocarray((array).items, (array).capacity, sizeof(*(array).items)); \
        }                                                                               \
        (array).items[(array).count] = (__VA_ARGS__);                                   \
        (array).count++;                                                                \
    } while (0)

#define ARRAY_LAST(array) ((array).items[(array).count - 1])

#define ARRAY_FREE(array)        \
    do {                         \
        free((array).items);     \
        (array).items = nullptr; \
        (array).count = 0;       \
        (array).capacity = 0;    \
    } while (0)

#define COUNT_OF(fixed_array) (sizeof(fixed_array) / sizeof((fixed_array)[0]))

/* Rows refer to each other by 32-bit index. This is the null index. */
#define NO_ID UINT32_MAX

typedef ARRAY(uint32_t) id_array;

/* The prefetch distance for loops that access columns out of order. */
constexpr int PREFETCH_ROWS = 12;

static inline int64_t min_i64(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t max_i64(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

/* For qsort comparisons. */
static inline int compare_i64(int64_t a, int64_t b)
{
    return (a > b) - (a < b);
}

/* `count` ids, each NO_ID. The caller frees them. */
static inline uint32_t *id_column_new(size_t count)
{
    uint32_t *ids = xreallocarray(nullptr, count, sizeof(*ids));
    for (size_t i = 0; i < count; i++)
        ids[i] = NO_ID;
    return ids;
}
