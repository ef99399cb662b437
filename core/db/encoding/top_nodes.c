#include "core/db/encoding/top_nodes.h"

static void swap(struct ranked_node *a, struct ranked_node *b)
{
    struct ranked_node swapped = *a;
    *a = *b;
    *b = swapped;
}

/* Quickselect partition around the middle item. Returns the pivot's final index. */
static size_t partition(struct ranked_node *items, size_t first, size_t last)
{
    swap(&items[first + (last - first) / 2], &items[last]);
    struct ranked_node pivot = items[last];
    size_t index = first;
    for (size_t i = first; i < last; i++) {
        /* An unconditional swap is faster than an unpredictable branch. */
        bool is_better = ranks_before(items[i], pivot);
        swap(&items[i], &items[index]);
        index += is_better;
    }
    swap(&items[index], &items[last]);
    return index;
}

void top_nodes_trim(struct top_nodes *top)
{
    if (top->candidates.count <= TOP_NODES_PER_NAME)
        return;
    size_t first = 0;
    size_t last = top->candidates.count - 1;
    size_t index;
    while ((index = partition(top->candidates.items, first, last)) != TOP_NODES_PER_NAME) {
        if (index < TOP_NODES_PER_NAME)
            first = index + 1;
        else
            last = index - 1;
    }
    top->threshold = top->candidates.items[TOP_NODES_PER_NAME];
    top->candidates.count = TOP_NODES_PER_NAME;
}

void top_node_pack(struct buffer *packed, uint32_t previous_node, const struct packed_node *node)
{
    uint8_t *first = (uint8_t *)buffer_reserve(packed, 1 + 4 * LEB128_MAX_BYTES);
    uint8_t *out = first;
    *out++ = node->kind;
    out = leb128_write(out, node->node - previous_node);
    out = leb128_write(out, node->start_ns);
    out = leb128_write(out, node->duration_ns);
    out = leb128_write(out, node->gpu_ns);
    packed->length += out - first;
}
