#include "core/export/fuse/lanes.h"

void lanes_reset(struct lanes *lanes, bool may_nest)
{
    lanes->may_nest = may_nest;
    lanes->count = 0;
    lanes->spills.count = 0;
    for (size_t lane = 0; lane < SEARCHED_LANES; lane++)
        lanes->searched[lane].depth = 0;
}

static bool try_searched_lane(struct lanes *lanes, uint32_t lane, int64_t start_ns, int64_t end_ns)
{
    int64_t *ends_ns = lanes->searched[lane].ends_ns;
    size_t depth = lanes->searched[lane].depth;
    while (depth > 0 && ends_ns[depth - 1] <= start_ns)
        depth--;
    bool fits =
        depth == 0 || (lanes->may_nest && depth < MAX_LANE_DEPTH && end_ns <= ends_ns[depth - 1]);
    if (fits)
        ends_ns[depth++] = end_ns;
    lanes->searched[lane].depth = depth;
    return fits;
}

static void push_spill(struct lanes *lanes, struct spill_lane spill)
{
    ARRAY_PUSH(lanes->spills, spill);
    struct spill_lane *heap = lanes->spills.items;
    size_t at = lanes->spills.count - 1;
    for (; at > 0 && heap[(at - 1) / 2].end_ns > spill.end_ns; at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = spill;
}

static void replace_top_spill(struct lanes *lanes, struct spill_lane spill)
{
    struct spill_lane *heap = lanes->spills.items;
    size_t at = 0;
    for (size_t child = 1; child < lanes->spills.count; child = 2 * at + 1) {
        if (child + 1 < lanes->spills.count && heap[child + 1].end_ns < heap[child].end_ns)
            child++;
        if (heap[child].end_ns >= spill.end_ns)
            break;
        heap[at] = heap[child];
        at = child;
    }
    heap[at] = spill;
}

uint32_t lanes_add_span(struct lanes *lanes, int64_t start_ns, int64_t end_ns)
{
    for (uint32_t lane = 0; lane < SEARCHED_LANES; lane++) {
        if (try_searched_lane(lanes, lane, start_ns, end_ns)) {
            lanes->count = max_i64(lanes->count, lane + 1);
            return lane;
        }
    }
    struct spill_lane spill = {.end_ns = end_ns};
    if (lanes->spills.count > 0 && lanes->spills.items[0].end_ns <= start_ns) {
        spill.lane = lanes->spills.items[0].lane;
        replace_top_spill(lanes, spill);
    } else {
        spill.lane = lanes->count++;
        push_spill(lanes, spill);
    }
    return spill.lane;
}

void lanes_free(struct lanes *lanes)
{
    ARRAY_FREE(lanes->spills);
}
