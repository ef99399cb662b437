/* Estimates the offset of each rank's clock from the lowest rank's, along the path of links with
 * the lowest total uncertainty. */
#include "core/capture/clocks/clock_links.h"

#include "core/capture/hosts.h"

/* Each link is tested against its own uncertainty, so that two closely linked ranks keep the same
 * offset even if their link to the reference is imprecise. */
static void follow_link(const struct rank *from, const struct clock_link *link, struct rank *to)
{
    to->clock_reference = from->clock_reference;
    to->estimate_ns = from->estimate_ns + link->offset_ns;
    to->uncertainty_ns = from->uncertainty_ns + link->uncertainty_ns;
    to->offset_ns = from->offset_ns;
    if (llabs(link->offset_ns) > link->uncertainty_ns)
        to->offset_ns += link->offset_ns;
    if (llabs(to->offset_ns) <= link->uncertainty_ns)
        to->offset_ns = 0;
}

static void propagate_from(struct capture *capture, const struct clock *clocks, bool *is_queued,
                           uint32_t reference)
{
    struct rank *ranks = capture->ranks.items;
    ranks[reference].estimate_ns = ranks[reference].offset_ns = 0;
    ranks[reference].uncertainty_ns = 0;
    ranks[reference].clock_reference = reference;

    SCOPED_FREE id_array queue = {};
    ARRAY_PUSH(queue, reference);
    for (size_t next = 0; next < queue.count; next++) {
        uint32_t from = queue.items[next];
        is_queued[from] = false;
        for (size_t i = 0; i < clocks[from].links.count; i++) {
            const struct clock_link *link = &clocks[from].links.items[i];
            if (ranks[link->to].clock_reference != NO_ID &&
                ranks[link->to].uncertainty_ns <= ranks[from].uncertainty_ns + link->uncertainty_ns)
                continue;
            follow_link(&ranks[from], link, &ranks[link->to]);
            if (!is_queued[link->to])
                ARRAY_PUSH(queue, link->to);
            is_queued[link->to] = true;
        }
    }
}

static void propagate_offsets(struct capture *capture, const struct clock *clocks)
{
    SCOPED_FREE bool *is_queued = xcalloc(capture->ranks.count, sizeof(*is_queued));
    for (size_t i = 0; i < capture->ranks.count; i++)
        capture->ranks.items[i].clock_reference = NO_ID;
    for (uint32_t rank = 0; rank < capture->ranks.count; rank++) {
        if (capture->ranks.items[rank].clock_reference == NO_ID)
            propagate_from(capture, clocks, is_queued, rank);
    }
}

/* For each rank, the lowest rank on its host; NO_ID if the host is unknown. The caller frees it. */
static uint32_t *find_first_ranks_on_hosts(const struct capture *capture)
{
    uint32_t *first_ranks = id_column_new(capture->ranks.count);
    SCOPED(id_map_free) struct id_map by_host = {};
    for (uint32_t id = 0; id < capture->ranks.count; id++) {
        int64_t host = get_host_id(capture, id);
        if (host < 0)
            continue;
        if (id_map_get(&by_host, (uint64_t)host) == NO_ID)
            id_map_put(&by_host, (uint64_t)host, id);
        first_ranks[id] = id_map_get(&by_host, (uint64_t)host);
    }
    return first_ranks;
}

/* Ranks with the same host name need no collective to link them. Returns whether it added a
 * link. */
static bool link_within_hosts(const struct capture *capture, struct clock *clocks,
                              const uint32_t *first_ranks)
{
    const struct rank *ranks = capture->ranks.items;
    bool has_linked = false;
    for (uint32_t id = 0; id < capture->ranks.count; id++) {
        uint32_t first = first_ranks[id];
        if (first == NO_ID || ranks[id].host == NO_ID || ranks[id].host != ranks[first].host ||
            ranks[id].clock_reference == ranks[first].clock_reference)
            continue;
        add_clock_link(clocks, first, (struct clock_link){id, 0, END_SPREAD_NS});
        has_linked = true;
    }
    return has_linked;
}

/* A host has one clock. Its ranks can still exit every collective with a constant lag, but the lag
 * never exceeds the duration of the shortest collective. */
static void unify_host_clocks(struct capture *capture, const struct clock *clocks,
                              const uint32_t *first_ranks)
{
    for (uint32_t id = 0; id < capture->ranks.count; id++) {
        uint32_t first = first_ranks[id];
        if (first == NO_ID ||
            capture->ranks.items[first].clock_reference != capture->ranks.items[id].clock_reference)
            continue;
        struct rank *rank = &capture->ranks.items[id];
        const struct rank *first_on_host = &capture->ranks.items[first];
        int64_t distance_ns = llabs(rank->estimate_ns - first_on_host->estimate_ns);
        if (distance_ns <= clocks[id].shortest_call_ns) {
            rank->offset_ns = first_on_host->offset_ns;
            rank->uncertainty_ns =
                max_i64(rank->uncertainty_ns, first_on_host->uncertainty_ns + distance_ns);
        }
    }
}

void capture_estimate_clocks(struct capture *capture)
{
    SCOPED_FREE struct clock *clocks = link_clocks(capture);
    SCOPED_FREE uint32_t *first_ranks = find_first_ranks_on_hosts(capture);
    propagate_offsets(capture, clocks);
    if (link_within_hosts(capture, clocks, first_ranks))
        propagate_offsets(capture, clocks);
    unify_host_clocks(capture, clocks, first_ranks);

    for (size_t i = 0; i < capture->ranks.count; i++)
        ARRAY_FREE(clocks[i].links);
}
