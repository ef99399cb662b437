/* Finds the peers of sends and receives that record their group but no peer. A pipeline transfers
 * data between adjacent ranks of its group, and a send and its receive end together, whatever the
 * clock offset. */
#include "core/capture/matching/transfers.h"

#include "core/base/sort.h"
#include "core/capture/matching/time_pairing.h"

constexpr int MIN_PAIRS = 4;
/* Unrelated calls that follow each other at a regular distance have more jitter than this. */
constexpr int MAX_JITTER_NS = 10000;

/* Data flows both ways, and every pair has one offset. */
static bool is_conclusive(const struct time_pairing *pairing, const match_key_array *reference)
{
    size_t send_count = 0;
    for (size_t i = 0; i < pairing->pairs.count; i++)
        send_count += reference->items[pairing->pairs.items[i].reference].op == OP_SEND;
    return pairing->noise_ns <= MAX_JITTER_NS && !pairing->is_ambiguous &&
           pairing->pairs.count >= MIN_PAIRS && send_count > 0 && send_count < pairing->pairs.count;
}

/* `is_mirrored` swaps sends and receives, so that each matches only its opposite. */
static match_key_array make_directed_keys(const struct capture *capture, const uint32_t *calls,
                                          size_t count, bool is_mirrored)
{
    match_key_array match_keys = {};
    match_keys_from_calls(&match_keys, capture, calls, count);
    size_t retained_count = 0;
    for (size_t i = 0; i < count; i++) {
        const struct call *call = &capture->calls.items[calls[i]];
        match_keys.items[i].op =
            (get_message(capture, call)->op == OP_SEND) != is_mirrored ? OP_SEND : OP_RECV;
        if (call->peer < 0)
            match_keys.items[retained_count++] = match_keys.items[i];
    }
    match_keys.count = retained_count;
    return match_keys;
}

static void match_adjacent_ranks(struct capture *capture, const uint32_t *calls, struct range first,
                                 struct range second)
{
    SCOPED_FREE match_key_array reference =
        make_directed_keys(capture, calls + first.first, range_count(first), false);
    SCOPED_FREE match_key_array candidate =
        make_directed_keys(capture, calls + second.first, range_count(second), true);
    struct time_pairing pairing = {};
    time_pairing_search(&pairing, &reference, &candidate, 0);
    size_t count = is_conclusive(&pairing, &reference) ? pairing.pairs.count : 0;
    for (size_t i = 0; i < count; i++) {
        struct call *a =
            &capture->calls.items[reference.items[pairing.pairs.items[i].reference].id];
        struct call *b =
            &capture->calls.items[candidate.items[pairing.pairs.items[i].candidate].id];
        a->peer = narrow_peer_rank(get_global_rank(capture, b->rank));
        b->peer = narrow_peer_rank(get_global_rank(capture, a->rank));
    }
    ARRAY_FREE(pairing.pairs);
}

static bool lacks_peer(const struct capture *capture, const struct call *call)
{
    const struct message *message = get_message(capture, call);
    return call->peer < 0 && message_is_point_to_point(message) && message->op != OP_SEND_RECV &&
           !capture->groups.items[call->group].is_inferred;
}

void infer_pipeline_peers(struct capture *capture)
{
    const struct call *all = capture->calls.items;
    SCOPED_FREE id_array calls = {};
    SCOPED_FREE int64_t *keys = xcalloc(capture->calls.count, sizeof(*keys));
    for (uint32_t id = 0; id < capture->calls.count; id++) {
        if (lacks_peer(capture, &all[id])) {
            ARRAY_PUSH(calls, id);
            keys[id] = all[id].end_ns;
        }
    }
    sort_ids_by_i64(calls.items, calls.count, keys);
    for (size_t i = 0; i < calls.count; i++)
        keys[calls.items[i]] =
            (int64_t)id_pair(all[calls.items[i]].group, all[calls.items[i]].rank);
    sort_ids_by_i64(calls.items, calls.count, keys);

    struct range previous = {0, 0};
    while (previous.end < calls.count) {
        struct range sequence = find_run_of_equal_keys(&calls, previous.end, keys);
        if (sequence.first > 0 &&
            all[calls.items[previous.first]].group == all[calls.items[sequence.first]].group)
            match_adjacent_ranks(capture, calls.items, previous, sequence);
        previous = sequence;
    }
}
