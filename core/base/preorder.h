/* Numbers a forest in pre-order, so that a subtree is a range of ids. Linear, and not recursive. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Each array has one entry per node. The caller owns the arrays. */
struct preorder {
    uint32_t *old_id; /* by new id */
    uint32_t *new_id; /* by old id */
    uint32_t *parent; /* by new id: the parent's new id, or NO_ID */
    uint32_t *last;   /* by new id: the last id of the subtree */
};

/* `parents` has NO_ID for roots, and no cycle. Siblings keep the order of their old ids. */
struct preorder preorder_compute(const uint32_t *parents, size_t count);
void preorder_free(struct preorder *order);
