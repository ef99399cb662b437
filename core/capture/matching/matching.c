/* Partitions the calls into channels, and matches the calls of each channel into collectives. */
#include "core/capture/matching/transfers.h"

#include "core/base/sort.h"
#include "core/capture/matching/alignment.h"

/* Calls that match nothing must not make every later rank's alignment longer. */
constexpr int MAX_REFERENCE_GROWTH = 4;

/* Returns false for a send or a receive whose peer is unknown. */
static bool get_channel_key(const struct capture *capture, const struct call *call, int64_t key[4])
{
    const struct message *message = get_message(capture, call);
    key[0] = call->group;
    key[1] = key[2] = key[3] = -1;
    if (!message_is_point_to_point(message))
        return true;
    int64_t self = get_global_rank(capture, call->rank);
    bool is_batch = message->op == OP_SEND_RECV;
    bool is_first = is_batch ? self < call->peer : message->op == OP_SEND;
    key[1] = is_first ? self : call->peer;
    key[2] = is_first ? call->peer : self;
    key[3] = is_batch;
    return call->peer >= 0;
}

static void add_sequences(struct capture *capture, struct channel *channel, struct range calls)
{
    channel->sequences.first = (uint32_t)capture->sequences.count;
    for (uint32_t i = calls.first; i < calls.end; i++) {
        uint32_t rank = capture->calls.items[capture->sequence_calls[i]].rank;
        if (i == calls.first || ARRAY_LAST(capture->sequences).rank != rank)
            ARRAY_PUSH(capture->sequences, (struct call_sequence){rank, {i, i}});
        ARRAY_LAST(capture->sequences).calls.end++;
    }
    channel->sequences.end = (uint32_t)capture->sequences.count;
}

void capture_find_channels(struct capture *capture)
{
    infer_pipeline_peers(capture);
    SCOPED(string_pool_free) struct string_pool keys = {};
    SCOPED_FREE uint32_t *channel_by_call = id_column_new(capture->calls.count);
    capture->sequence_calls = id_column_new(capture->calls.count);
    size_t count = 0;
    for (uint32_t id = 0; id < capture->calls.count; id++) {
        int64_t key[4];
        if (!get_channel_key(capture, &capture->calls.items[id], key))
            continue;
        channel_by_call[id] = string_pool_intern(&keys, key, sizeof(key));
        if (channel_by_call[id] == capture->channels.count)
            ARRAY_PUSH(capture->channels, (struct channel){.is_pair = key[3] >= 0});
        capture->sequence_calls[count++] = id;
    }
    SCOPED_FREE uint32_t *bounds =
        sort_ids_by_group(capture->sequence_calls, count, channel_by_call, capture->channels.count);
    for (size_t i = 0; i < capture->channels.count; i++)
        add_sequences(capture, &capture->channels.items[i],
                      (struct range){bounds[i], bounds[i + 1]});
}

static uint32_t create_collective(struct capture *capture, uint32_t channel, uint32_t call)
{
    uint32_t id = (uint32_t)capture->collectives.count;
    ARRAY_PUSH(capture->collectives, (struct collective){.channel = channel, .caused_by = NO_ID});
    capture->calls.items[call].collective = id;
    return id;
}

struct matcher {
    struct capture *capture;
    uint32_t channel;
    /* The channel's collectives so far, on the clock of its longest sequence. Each `id` is a
     * collective's. */
    match_key_array reference;
    match_key_array sequence;
    match_key_array additions;
    struct alignment alignment;
};

static bool comes_before(const struct match_key *a, const struct match_key *b)
{
    return a->seq >= 0 && b->seq >= 0 ? a->seq < b->seq : a->start_ns < b->start_ns;
}

static void merge_additions(struct matcher *matcher)
{
    size_t existing_count = matcher->reference.count;
    size_t added_count = matcher->additions.count;
    for (size_t i = 0; i < added_count; i++)
        ARRAY_PUSH(matcher->reference, matcher->additions.items[i]);
    struct match_key *reference = matcher->reference.items;
    while (added_count > 0) {
        const struct match_key *addition = &matcher->additions.items[added_count - 1];
        if (existing_count > 0 && comes_before(addition, &reference[existing_count - 1])) {
            reference[existing_count + added_count - 1] = reference[existing_count - 1];
            existing_count--;
        } else {
            reference[existing_count + added_count - 1] = *addition;
            added_count--;
        }
    }
}

/* A reference call without metadata must not match calls that contradict each other. */
static void fill_unknown_attributes(struct match_key *known, const struct match_key *match_key)
{
    if (known->op == OP_UNKNOWN)
        known->op = match_key->op;
    if (known->elements < 0)
        known->elements = match_key->elements;
}

static void add_sequence(struct matcher *matcher, const struct call_sequence *sequence,
                         int64_t expected_ns, size_t max_reference_count)
{
    struct capture *capture = matcher->capture;
    match_keys_from_calls(&matcher->sequence, capture,
                          capture->sequence_calls + sequence->calls.first,
                          range_count(sequence->calls));
    alignment_compute(&matcher->alignment, &matcher->reference, &matcher->sequence, expected_ns);
    capture->ambiguous_sequence_count += matcher->alignment.is_ambiguous;

    matcher->additions.count = 0;
    for (size_t i = 0; i < matcher->sequence.count; i++) {
        struct match_key match_key = matcher->sequence.items[i];
        struct partner partner = matcher->alignment.partners.items[i];
        if (partner.index == NO_ID) {
            match_key.id = create_collective(capture, matcher->channel, match_key.id);
            match_key.start_ns -= matcher->alignment.offset_ns;
            match_key.end_ns -= matcher->alignment.offset_ns;
            ARRAY_PUSH(matcher->additions, match_key);
            continue;
        }
        struct match_key *known = &matcher->reference.items[partner.index];
        struct collective *collective = &capture->collectives.items[known->id];
        capture->calls.items[match_key.id].collective = known->id;
        const struct call *call = &capture->calls.items[match_key.id];
        if (call->peer != get_message(capture, call)->peer)
            partner.method = MATCHED_BY_TIME;
        if (partner.method > collective->method)
            collective->method = partner.method;
        fill_unknown_attributes(known, &match_key);
    }
    if (matcher->reference.count + matcher->additions.count <= max_reference_count)
        merge_additions(matcher);
}

static void match_channel(struct matcher *matcher)
{
    const struct capture *capture = matcher->capture;
    struct range range = capture->channels.items[matcher->channel].sequences;
    const struct call_sequence *sequences = capture->sequences.items;
    const struct call_sequence *longest = &sequences[range.first];
    for (uint32_t i = range.first; i < range.end; i++) {
        if (range_count(sequences[i].calls) > range_count(longest->calls))
            longest = &sequences[i];
    }

    size_t max_reference_count = (size_t)MAX_REFERENCE_GROWTH * range_count(longest->calls);
    int64_t reference_offset_ns = capture->ranks.items[longest->rank].offset_ns;
    matcher->reference.count = 0;
    add_sequence(matcher, longest, 0, max_reference_count);
    for (uint32_t i = range.first; i < range.end; i++) {
        if (&sequences[i] != longest)
            add_sequence(matcher, &sequences[i],
                         capture->ranks.items[sequences[i].rank].offset_ns - reference_offset_ns,
                         max_reference_count);
    }
}

static enum operation resolve_operation(const struct capture *capture,
                                        const struct collective *collective)
{
    enum operation op = OP_UNKNOWN;
    for (uint32_t i = 0; i < range_count(collective->participants); i++) {
        enum operation recorded = get_message(capture, get_participant(capture, collective, i))->op;
        if (op == OP_UNKNOWN || recorded == OP_ALL_TO_ALLV ||
            (op == OP_SEND_RECV && recorded != OP_UNKNOWN))
            op = operation_is_point_to_point(recorded) ? OP_SEND_RECV : recorded;
    }
    return op;
}

/* Lists each collective's participants from the calls' `collective`, and sets its operation. */
static void gather_participants(struct capture *capture)
{
    size_t count = capture->calls.count;
    SCOPED_FREE uint32_t *collective_by_call = id_column_new(count);
    free(capture->participants);
    capture->participants = id_column_new(count);
    for (uint32_t id = 0; id < count; id++) {
        capture->participants[id] = id;
        collective_by_call[id] = capture->calls.items[id].collective;
    }
    SCOPED_FREE uint32_t *bounds = sort_ids_by_group(
        capture->participants, count, collective_by_call, capture->collectives.count);
    for (size_t i = 0; i < capture->collectives.count; i++) {
        struct collective *collective = &capture->collectives.items[i];
        collective->participants = (struct range){bounds[i], bounds[i + 1]};
        collective->op = resolve_operation(capture, collective);
    }
}

void capture_match_calls(struct capture *capture)
{
    capture->collectives.count = 0;
    capture->ambiguous_sequence_count = 0;
    for (size_t i = 0; i < capture->calls.count; i++)
        capture->calls.items[i].collective = NO_ID;

    struct matcher matcher = {.capture = capture};
    for (; matcher.channel < capture->channels.count; matcher.channel++)
        match_channel(&matcher);
    ARRAY_FREE(matcher.reference);
    ARRAY_FREE(matcher.sequence);
    ARRAY_FREE(matcher.additions);
    alignment_free(&matcher.alignment);

    for (uint32_t id = 0; id < capture->calls.count; id++) {
        if (capture->calls.items[id].collective == NO_ID)
            create_collective(capture, NO_ID, id);
    }
    gather_participants(capture);
}

static void number_in_time_order(struct capture *capture)
{
    size_t count = capture->collectives.count;
    SCOPED_FREE int64_t *starts_ns = xcalloc(count, sizeof(*starts_ns));
    SCOPED_FREE id_array order = {};
    for (size_t i = 0; i < count; i++)
        starts_ns[i] = INT64_MAX;
    for (size_t i = 0; i < capture->calls.count; i++) {
        const struct call *call = &capture->calls.items[i];
        if (starts_ns[call->collective] == INT64_MAX)
            ARRAY_PUSH(order, call->collective);
        starts_ns[call->collective] =
            min_i64(starts_ns[call->collective], get_corrected_start_ns(capture, call));
    }
    sort_ids_by_i64(order.items, order.count, starts_ns);

    struct collective *sorted = xcalloc(order.count, sizeof(*sorted));
    SCOPED_FREE uint32_t *new_ids = id_column_new(count);
    for (uint32_t id = 0; id < order.count; id++) {
        sorted[id] = capture->collectives.items[order.items[id]];
        new_ids[order.items[id]] = id;
    }
    for (size_t i = 0; i < capture->calls.count; i++)
        capture->calls.items[i].collective = new_ids[capture->calls.items[i].collective];
    free(capture->collectives.items);
    capture->collectives.items = sorted;
    capture->collectives.count = capture->collectives.capacity = order.count;
}

void capture_finish_matching(struct capture *capture)
{
    pair_unmatched_transfers(capture);
    number_in_time_order(capture);
    gather_participants(capture);
}
