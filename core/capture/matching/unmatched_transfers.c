/* Pairs sends and receives whose peer is not recorded. A send and its receive end together. In a
 * pipeline that runs in lockstep other calls end at nearly that time too, so a first pass only
 * determines which ranks communicate, and a second pass pairs the calls of those. */
#include "core/capture/matching/transfers.h"

#include "core/base/sort.h"
#include "core/capture/matching/match_key.h"

constexpr int MAX_NEIGHBOURS = 32;
/* Two ranks communicate if they have at least 1/3 of the votes of each one's most frequent pair. */
constexpr int MAX_VOTE_RATIO = 3;
/* End times this close show that two clocks agree. */
constexpr int EXACT_ENDS_NS = 5000;

struct pool {
    struct capture *capture;
    match_key_array match_keys; /* by group, then by corrected end; ids are calls */
    struct id_map votes; /* pair of ranks -> how often their calls were each other's nearest */
    uint32_t *max_votes; /* by rank */
    bool counts_votes;
};

static const struct call *get_call(const struct pool *pool, size_t index)
{
    return &pool->capture->calls.items[pool->match_keys.items[index].id];
}

static uint64_t get_rank_pair_key(const struct call *a, const struct call *b)
{
    return a->rank < b->rank ? id_pair(a->rank, b->rank) : id_pair(b->rank, a->rank);
}

static uint32_t get_votes(const struct pool *pool, const struct call *a, const struct call *b)
{
    uint32_t votes = id_map_get(&pool->votes, get_rank_pair_key(a, b));
    return votes != NO_ID ? votes : 0;
}

static bool are_opposite(const struct capture *capture, const struct call *a, const struct call *b)
{
    const struct message *first = get_message(capture, a);
    const struct message *second = get_message(capture, b);
    return a->group == b->group && a->rank != b->rank &&
           (first->op != second->op || first->op == OP_SEND_RECV) &&
           known_values_agree(a->peer, get_global_rank(capture, b->rank)) &&
           known_values_agree(b->peer, get_global_rank(capture, a->rank));
}

static bool can_pair(const struct pool *pool, size_t i, size_t j)
{
    const struct capture *capture = pool->capture;
    const struct call *a = get_call(pool, i);
    const struct call *b = get_call(pool, j);
    if (!are_opposite(capture, a, b) ||
        !match_keys_agree(&pool->match_keys.items[i], &pool->match_keys.items[j]) ||
        get_corrected_start_ns(capture, a) > get_corrected_end_ns(capture, b) ||
        get_corrected_start_ns(capture, b) > get_corrected_end_ns(capture, a))
        return false;
    return pool->counts_votes || MAX_VOTE_RATIO * (int64_t)get_votes(pool, a, b) >=
                                     max_i64(pool->max_votes[a->rank], pool->max_votes[b->rank]);
}

static bool are_clocks_linked(const struct capture *capture, const struct call *a,
                              const struct call *b)
{
    const struct rank *ranks = capture->ranks.items;
    return ranks[a->rank].clock_reference == ranks[b->rank].clock_reference;
}

static uint32_t find_nearest_partner(const struct pool *pool, size_t index)
{
    uint32_t nearest = NO_ID;
    int64_t nearest_ns = END_SPREAD_NS;
    bool has_other_ranks = false;
    int64_t end_ns = get_corrected_end_ns(pool->capture, get_call(pool, index));
    size_t first = index > MAX_NEIGHBOURS ? index - MAX_NEIGHBOURS : 0;
    for (size_t i = first; i < pool->match_keys.count && i <= index + MAX_NEIGHBOURS; i++) {
        int64_t distance_ns =
            llabs(get_corrected_end_ns(pool->capture, get_call(pool, i)) - end_ns);
        if (distance_ns >= END_SPREAD_NS || !can_pair(pool, index, i))
            continue;
        has_other_ranks |=
            nearest != NO_ID && get_call(pool, nearest)->rank != get_call(pool, i)->rank;
        if (distance_ns < nearest_ns) {
            nearest = (uint32_t)i;
            nearest_ns = distance_ns;
        }
    }
    /* Across an unknown offset, the nearest of several ranks is no likelier than the others. */
    bool is_guess =
        has_other_ranks && nearest_ns > EXACT_ENDS_NS &&
        !are_clocks_linked(pool->capture, get_call(pool, index), get_call(pool, nearest));
    return is_guess ? NO_ID : nearest;
}

static void add_vote(struct pool *pool, const struct call *a, const struct call *b)
{
    uint32_t votes = get_votes(pool, a, b) + 1;
    id_map_put(&pool->votes, get_rank_pair_key(a, b), votes);
    pool->max_votes[a->rank] = (uint32_t)max_i64(pool->max_votes[a->rank], votes);
    pool->max_votes[b->rank] = (uint32_t)max_i64(pool->max_votes[b->rank], votes);
}

static void run_pass(struct pool *pool)
{
    struct capture *capture = pool->capture;
    for (size_t i = 0; i < pool->match_keys.count; i++) {
        uint32_t partner = find_nearest_partner(pool, i);
        if (partner == NO_ID || partner < i || find_nearest_partner(pool, partner) != i)
            continue;
        if (pool->counts_votes) {
            add_vote(pool, get_call(pool, i), get_call(pool, partner));
            continue;
        }
        uint32_t id = get_call(pool, i)->collective;
        capture->calls.items[pool->match_keys.items[partner].id].collective = id;
        capture->collectives.items[id].method = MATCHED_BY_TIME;
        capture->collectives.items[id].channel = NO_ID;
    }
}

static void fill_pool(struct pool *pool)
{
    const struct capture *capture = pool->capture;
    SCOPED_FREE id_array calls = {};
    SCOPED_FREE int64_t *keys = xcalloc(capture->calls.count, sizeof(*keys));
    for (uint32_t id = 0; id < capture->calls.count; id++) {
        const struct call *call = &capture->calls.items[id];
        if (message_is_point_to_point(get_message(capture, call)) &&
            range_count(capture->collectives.items[call->collective].participants) == 1) {
            ARRAY_PUSH(calls, id);
            keys[id] = get_corrected_end_ns(capture, call);
        }
    }
    sort_ids_by_i64(calls.items, calls.count, keys);
    for (size_t i = 0; i < calls.count; i++)
        keys[calls.items[i]] = capture->calls.items[calls.items[i]].group;
    sort_ids_by_i64(calls.items, calls.count, keys);
    match_keys_from_calls(&pool->match_keys, capture, calls.items, calls.count);
}

/* Adds votes for matched transfers: a rank with known peers coincides with others mostly by
 * chance. */
static void count_known_pairs(struct pool *pool)
{
    const struct capture *capture = pool->capture;
    for (size_t i = 0; i < capture->collectives.count; i++) {
        const struct collective *collective = &capture->collectives.items[i];
        if (collective->op == OP_SEND_RECV && range_count(collective->participants) == 2)
            add_vote(pool, get_participant(capture, collective, 0),
                     get_participant(capture, collective, 1));
    }
}

void pair_unmatched_transfers(struct capture *capture)
{
    struct pool pool = {
        .capture = capture,
        .max_votes = xcalloc(capture->ranks.count, sizeof(uint32_t)),
        .counts_votes = true,
    };
    fill_pool(&pool);
    count_known_pairs(&pool);
    run_pass(&pool);
    pool.counts_votes = false;
    run_pass(&pool);
    ARRAY_FREE(pool.match_keys);
    id_map_free(&pool.votes);
    free(pool.max_votes);
}
