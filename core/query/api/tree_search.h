/* The first matches of a search of the call tree, found without sorting them all. */
#pragma once

#include "core/base/buffer.h"
#include "core/query/query.h"

enum node_sort_key {
    BY_NODE_ID,
    BY_NODE_NAME,
    BY_NODE_KIND,
    BY_START,
    BY_DURATION,
    BY_GPU_TIME,
    SORT_KEY_COUNT
};

/* Whether `page` is within the nodes that the function below returns. */
bool tree_search_covers_page(const struct query *query, struct page page);

/* Appends the comma-separated ids of the first matches in the requested order, and sets `total` to
 * the number of all matches. */
[[nodiscard]] int tree_search_find_first_matches(const struct query *query, struct buffer *ids,
                                                 int64_t *total, struct error *err);
