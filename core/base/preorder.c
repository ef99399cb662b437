#include "core/base/preorder.h"

#include "core/base/array.h"

#include <assert.h>

struct preorder preorder_compute(const uint32_t *parents, size_t count)
{
    SCOPED_FREE uint32_t *first_child = id_column_new(count);
    SCOPED_FREE uint32_t *next_sibling = id_column_new(count);
    uint32_t first_root = NO_ID;
    for (uint32_t id = (uint32_t)count; id-- > 0;) {
        uint32_t *head = parents[id] == NO_ID ? &first_root : &first_child[parents[id]];
        next_sibling[id] = *head;
        *head = id;
    }

    struct preorder order = {id_column_new(count), id_column_new(count), id_column_new(count),
                             id_column_new(count)};
    uint32_t numbered = 0;
    for (uint32_t id = first_root; id != NO_ID;) {
        order.old_id[numbered] = id;
        order.parent[numbered] = parents[id] == NO_ID ? NO_ID : order.new_id[parents[id]];
        order.new_id[id] = numbered++;

        uint32_t next = first_child[id];
        for (uint32_t done = id; next == NO_ID && done != NO_ID; done = parents[done]) {
            order.last[order.new_id[done]] = numbered - 1;
            next = next_sibling[done];
        }
        id = next;
    }
    assert(numbered == count);
    return order;
}

void preorder_free(struct preorder *order)
{
    free(order->old_id);
    free(order->new_id);
    free(order->parent);
    free(order->last);
    *order = (struct preorder){};
}
