/* Generic searches, sorts and cached lookups. A macro may evaluate `map` and `array` repeatedly. */
#pragma once

#include "core/base/id_map.h"

#include <assert.h>

/* The first `index` in [first, end) for which `condition` is false, or `end`. The condition is true
 * for a prefix of that range. */
#define PARTITION_POINT(index, first, end, condition) \
    ({                                                \
        size_t low_ = (first);                        \
        for (size_t high_ = (end); low_ < high_;) {   \
            size_t index = low_ + (high_ - low_) / 2; \
            if (condition)                            \
                low_ = index + 1;                     \
            else                                      \
                high_ = index;                        \
        }                                             \
        low_;                                         \
    })

/* The id of `key`. Only if the key is absent is `new_id` evaluated, and stored. */
#define ID_MAP_GET_OR_PUT(map, key, new_id)        \
    ({                                             \
        uint64_t key_ = (key);                     \
        uint32_t id_ = id_map_get(map, key_);      \
        if (id_ == NO_ID)                          \
            id_map_put(map, key_, id_ = (new_id)); \
        id_;                                       \
    })

/* The index in `array` that `map` has for `key`. Appends the last argument if the key is absent. */
#define ARRAY_GET_OR_ADD(array, map, key, ...)                                  \
    ({                                                                          \
        uint32_t index_ = ID_MAP_GET_OR_PUT(map, key, ({                        \
                                                ARRAY_PUSH(array, __VA_ARGS__); \
                                                (uint32_t)(array).count - 1;    \
                                            }));                                \
        assert(index_ < (array).count);                                         \
        index_;                                                                 \
    })

/* qsort() requires a non-null pointer even for an empty array. */
#define ARRAY_SORT(array, compare)                                                            \
    ((array).count > 1 ? qsort((array).items, (array).count, sizeof(*(array).items), compare) \
                       : (void)0)
