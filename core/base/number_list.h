/* Lists of ranks or sizes as PyTorch writes them: "[0, 1, 2]", or "[0, 1, ..., 63]" when long. */
#pragma once

#include "core/base/string_pool.h"

/* Limits on recorded values. They bound memory, and keep sums within 64 bits. */
constexpr int64_t MAX_GROUP_SIZE = 1 << 20;
constexpr int64_t MAX_ELEMENTS = INT64_C(1) << 40;

/* A zeroed list is empty. */
struct number_list {
    ARRAY(int64_t) leading; /* all entries, unless `is_shortened` */
    bool is_shortened;
    int64_t last; /* of a shortened list; -1 if it ends at the ellipsis */
};

/* Replaces the contents. The list is empty if `text` is nullptr or is not a list of numbers up to
 * MAX_ELEMENTS. */
void number_list_parse(struct number_list *list, const char *text);
/* Replaces the contents with `count` evenly spaced numbers. */
void number_list_fill(struct number_list *list, int64_t first, int64_t stride, int64_t count);
/* Restores a shortened list of `count` entries, if its remaining entries are evenly spaced. */
void number_list_restore(struct number_list *list, int64_t count);
/* The leading entries as JSON, interned. */
uint32_t number_list_intern(const struct number_list *list, struct string_pool *labels);
void number_list_free(struct number_list *list);
