/* Traverses a pickle's containers with a work limit. Shared references let a small file describe an
 * enormous value; once the budget is spent, every container reads as empty. */
#pragma once

#include "core/codec/pickle.h"

struct pickle_walk {
    const struct pickle *pickle;
    int64_t budget; /* in items; negative once it is spent */
};

/* The budget is a fixed multiple of the pickle's size. */
struct pickle_walk pickle_walk_start(const struct pickle *pickle);

/* A list's first item, and the one after `item`. nullptr at the end, and for what is not a list. */
const struct pickle_value *pickle_get_first(struct pickle_walk *walk,
                                            const struct pickle_value *list);
const struct pickle_value *pickle_get_next(struct pickle_walk *walk,
                                           const struct pickle_value *item);

/* These accept nullptr, and any type of value. The result is nullptr or `fallback` if there is
 * none. */
const struct pickle_value *pickle_get_member(struct pickle_walk *walk,
                                             const struct pickle_value *dict, const char *key);
int64_t pickle_get_int(struct pickle_walk *walk, const struct pickle_value *dict, const char *key,
                       int64_t fallback);
/* "" if there is none. It may be invalid UTF-8. */
const char *pickle_get_text(struct pickle_walk *walk, const struct pickle_value *dict,
                            const char *key);
