#include "core/analysis/timeline/lanes.h"

constexpr int CLOCK_TOLERANCE_NS = 1000;
constexpr int MAX_PROBES = 64; /* avoids quadratic time with many simultaneous spans */

struct layout {
    const struct nodes *nodes;
    int64_t tolerance_ns;
    id_array latest; /* each lane's last span */
    size_t next_reuse;
};

static bool lane_is_free(const struct layout *layout, size_t lane, uint32_t node)
{
    const struct nodes *nodes = layout->nodes;
    uint32_t latest = layout->latest.items[lane];
    int64_t latest_end_ns = node_end_ns(nodes, latest);
    if (nodes->start_ns[node] <= nodes->start_ns[latest])
        return false;
    if (nodes->start_ns[node] >= latest_end_ns)
        return true;
    return latest_end_ns - nodes->start_ns[node] < layout->tolerance_ns &&
           node_end_ns(nodes, node) > latest_end_ns;
}

/* The number of lanes if a new one is needed. */
static size_t find_free_lane(struct layout *layout, size_t preferred_lane, uint32_t node)
{
    size_t lane_count = layout->latest.count;
    for (size_t lane = preferred_lane; lane < preferred_lane + MAX_PROBES; lane++) {
        if (lane == lane_count || lane_is_free(layout, lane, node))
            return lane;
    }
    /* Round-robin probing bounds the lane count when many spans overlap for a long time. */
    for (int probe = 0; probe < MAX_PROBES; probe++) {
        layout->next_reuse = (layout->next_reuse + 1) % lane_count;
        if (lane_is_free(layout, layout->next_reuse, node))
            return layout->next_reuse;
    }
    return lane_count;
}

/* Within the clock tolerance, a span belongs to the one that contains its midpoint. */
static bool span_contains(const struct nodes *nodes, uint32_t outer, uint32_t inner)
{
    int64_t outer_end_ns = node_end_ns(nodes, outer);
    return nodes->start_ns[inner] + nodes->duration_ns[inner] / 2 < outer_end_ns &&
           node_end_ns(nodes, inner) - outer_end_ns < CLOCK_TOLERANCE_NS;
}

uint32_t lanes_assign(const struct nodes *nodes, const uint32_t *ids, size_t count,
                      enum lane_rule rule, uint32_t *lane_indices)
{
    struct layout layout = {.nodes = nodes,
                            .tolerance_ns = rule == LANES_NESTED ? CLOCK_TOLERANCE_NS : 0};
    SCOPED_FREE id_array open = {};
    for (size_t i = 0; i < count; i++) {
        uint32_t node = ids[i];
        while (open.count > 0 && !span_contains(nodes, ARRAY_LAST(open), node))
            open.count--;
        size_t preferred_lane = open.count > 0 ? lane_indices[ARRAY_LAST(open)] + 1 : 0;

        size_t lane = find_free_lane(&layout, preferred_lane, node);
        if (lane == layout.latest.count)
            ARRAY_PUSH(layout.latest, node);
        else
            layout.latest.items[lane] = node;
        lane_indices[node] = (uint32_t)lane;
        if (rule == LANES_NESTED)
            ARRAY_PUSH(open, node);
    }
    uint32_t lane_count = (uint32_t)layout.latest.count;
    ARRAY_FREE(layout.latest);
    return lane_count;
}
