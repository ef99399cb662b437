/* Top-k selection for the table name_leaders, and its encoding. Selects the TOP_NODES_PER_NAME
 * nodes with the smallest keys; ties go to the lower id. Most insertions cost one comparison. */
#pragma once

#include "core/base/array.h"
#include "core/base/buffer.h"
#include "core/base/leb128.h"

constexpr int TOP_NODES_PER_NAME = 500;

struct ranked_node {
    int64_t key;
    uint32_t node;
};

struct top_nodes {
    struct ranked_node threshold; /* nodes that do not precede it cannot be in the top k */
    ARRAY(struct ranked_node) candidates;
};

#define EMPTY_TOP_NODES ((struct top_nodes){.threshold = {INT64_MAX, NO_ID}})

static inline bool ranks_before(struct ranked_node a, struct ranked_node b)
{
    return a.key < b.key || (a.key == b.key && a.node < b.node);
}

/* Leaves only the top k in `candidates`, in arbitrary order. */
void top_nodes_trim(struct top_nodes *top);

static inline void top_nodes_insert(struct top_nodes *top, int64_t key, uint32_t node)
{
    struct ranked_node candidate = {key, node};
    if (!ranks_before(candidate, top->threshold))
        return;
    ARRAY_PUSH(top->candidates, candidate);
    if (top->candidates.count == 2 * (size_t)TOP_NODES_PER_NAME)
        top_nodes_trim(top);
}

/* A node in name_leaders.leaders, where they are in order of id. It is packed as its kind in one
 * byte, then as LEB128 numbers its id minus the previous id (or 0), start_ns, duration_ns and
 * gpu_ns. */
struct packed_node {
    uint32_t node;
    uint8_t kind;
    int64_t start_ns;
    int64_t duration_ns;
    int64_t gpu_ns;
};

void top_node_pack(struct buffer *packed, uint32_t previous_node, const struct packed_node *node);

/* Advances `*next`. `node` contains the previous node, and is zeroed before the first call. */
static inline void top_node_unpack(const uint8_t **next, const uint8_t *end,
                                   struct packed_node *node)
{
    node->kind = *(*next)++;
    node->node += (uint32_t)leb128_read(next, end);
    node->start_ns = (int64_t)leb128_read(next, end);
    node->duration_ns = (int64_t)leb128_read(next, end);
    node->gpu_ns = (int64_t)leb128_read(next, end);
}
