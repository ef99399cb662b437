#include "core/capture/matching/time_pairing.h"

#include "core/base/statistics.h"

#include <math.h>

/* The number of calls after a probe that are compared to select its partners. A lost call
 * invalidates a long pattern; among thousands of equal calls, some short pattern matches by
 * chance. */
constexpr int SHORT_PATTERN = 4;
constexpr int LONG_PATTERN = 24;
/* Above this many pairs, the score depends on their precision and hardly on their number: a window
 * that is shifted by whole steps overlaps more, but is still wrong. */
constexpr int CONCLUSIVE_PAIRS = 4;
constexpr int PAIRS_TO_OVERRIDE_STEPS = 8;
constexpr int MAX_SEARCH_DISTANCE = 64;
constexpr int MIN_TOLERANCE_NS = 20000;

/* A score is the log-likelihood ratio of a pairing against chance. */
constexpr double CHANCE_DISTANCE_NS = 10e6;
constexpr double RESOLUTION_NS = 1000;
constexpr double USUAL_CLOCK_ERROR_NS = 1e6;
constexpr double MAX_OFFSET_PENALTY = 8;
constexpr double STANDARD_ERRORS = 3;
constexpr double MAX_WEIGHT = 32;
constexpr double SAME_STEP_BONUS = 12;
constexpr double AMBIGUOUS_MARGIN = 1;

struct sequence_pair {
    const match_key_array *reference;
    const match_key_array *candidate;
};

static int64_t get_end_difference_ns(const struct sequence_pair *inputs, struct index_pair pair)
{
    return inputs->candidate->items[pair.candidate].end_ns -
           inputs->reference->items[pair.reference].end_ns;
}

static bool is_pair_compatible(const struct sequence_pair *inputs, struct index_pair pair)
{
    return pair.reference < inputs->reference->count && pair.candidate < inputs->candidate->count &&
           match_keys_agree(&inputs->reference->items[pair.reference],
                            &inputs->candidate->items[pair.candidate]);
}

/* Whether the calls end together, or overlap by more than the noise. */
static bool is_pair_concurrent(const struct sequence_pair *inputs, struct index_pair pair,
                               int64_t offset_ns, int64_t noise_ns)
{
    const struct match_key *reference = &inputs->reference->items[pair.reference];
    const struct match_key *candidate = &inputs->candidate->items[pair.candidate];
    int64_t overlap_ns = min_i64(reference->end_ns, candidate->end_ns - offset_ns) -
                         max_i64(reference->start_ns, candidate->start_ns - offset_ns);
    int64_t tolerance_ns = min_i64(MIN_TOLERANCE_NS + 8 * noise_ns, 2 * END_SPREAD_NS);
    return llabs(get_end_difference_ns(inputs, pair) - offset_ns) <= tolerance_ns ||
           overlap_ns > MIN_TOLERANCE_NS + 2 * noise_ns;
}

/* Advances the index of the sequence that is behind. */
static struct index_pair advance_lagging(struct index_pair pair, int64_t lead_ns)
{
    return (struct index_pair){pair.reference + (lead_ns > 0), pair.candidate + (lead_ns <= 0)};
}

/* A call that waits long overlaps many; its partner is the one that ends with it. */
static bool has_closer_alternative(const struct sequence_pair *inputs, struct index_pair pair,
                                   int64_t offset_ns)
{
    int64_t lead_ns = get_end_difference_ns(inputs, pair) - offset_ns;
    for (int distance = 0; distance < MAX_SEARCH_DISTANCE; distance++) {
        pair = advance_lagging(pair, lead_ns);
        if (pair.reference == inputs->reference->count ||
            pair.candidate == inputs->candidate->count ||
            llabs(get_end_difference_ns(inputs, pair) - offset_ns) >= llabs(lead_ns))
            return false;
        if (is_pair_compatible(inputs, pair))
            return true;
    }
    return false;
}

/* Fills `pairing` at `offset_ns`. Returns the larger of the sequences' call counts in the interval
 * that both cover. */
static size_t pair_calls(struct time_pairing *pairing, const struct sequence_pair *inputs,
                         int64_t offset_ns, int64_t noise_ns)
{
    pairing->pairs.count = 0;
    pairing->offset_ns = offset_ns;
    struct index_pair current = {0, 0};
    struct index_pair first_common = {0, 0};
    while (current.reference < inputs->reference->count &&
           current.candidate < inputs->candidate->count) {
        if (current.reference == 0 || current.candidate == 0)
            first_common = current;
        int64_t lead_ns = get_end_difference_ns(inputs, current) - offset_ns;
        struct index_pair next = advance_lagging(current, lead_ns);
        if (is_pair_compatible(inputs, current) &&
            is_pair_concurrent(inputs, current, offset_ns, noise_ns) &&
            !has_closer_alternative(inputs, current, offset_ns)) {
            ARRAY_PUSH(pairing->pairs, current);
            next = (struct index_pair){current.reference + 1, current.candidate + 1};
            /* Clocks drift. */
            if (llabs(lead_ns) <= MIN_TOLERANCE_NS + noise_ns)
                offset_ns += lead_ns / 4;
        }
        current = next;
    }
    return (size_t)max_i64(current.reference - first_common.reference,
                           current.candidate - first_common.candidate);
}

static int64_t get_jitter_ns(const struct time_pairing *pairing, const struct sequence_pair *inputs,
                             size_t i)
{
    return llabs(get_end_difference_ns(inputs, pairing->pairs.items[i]) -
                 get_end_difference_ns(inputs, pairing->pairs.items[i - 1]));
}

static size_t count_pairs_in_same_step(const struct time_pairing *pairing,
                                       const struct sequence_pair *inputs)
{
    size_t count = 0;
    for (size_t i = 0; i < pairing->pairs.count; i++) {
        int64_t step = inputs->reference->items[pairing->pairs.items[i].reference].step_number;
        count += step >= 0 &&
                 step == inputs->candidate->items[pairing->pairs.items[i].candidate].step_number;
    }
    return count;
}

/* The score of an offset that is `deviation_ns` from the expected one. The further apart calls are,
 * the less likely it is that some coincide at the expected offset by chance. */
static double score_offset(const struct sequence_pair *inputs, int64_t deviation_ns)
{
    if (deviation_ns > MIN_TOLERANCE_NS)
        return -fmin(2 * log1p((double)deviation_ns / USUAL_CLOCK_ERROR_NS), MAX_OFFSET_PENALTY);
    const match_key_array *reference = inputs->reference;
    double spacing_ns = (double)(ARRAY_LAST(*reference).end_ns - reference->items[0].start_ns) /
                        (double)reference->count;
    return log(fmax(1, spacing_ns / (2 * (double)deviation_ns + MIN_TOLERANCE_NS / 2.0)));
}

static double score_pairing(const struct time_pairing *pairing, const struct sequence_pair *inputs,
                            size_t common_call_count, int64_t expected_ns)
{
    size_t count = pairing->pairs.count;
    if (count == 0)
        return -INFINITY;
    double exactness = 0;
    for (size_t i = 1; i < count; i++) {
        double distance_ns = (double)get_jitter_ns(pairing, inputs, i) + RESOLUTION_NS;
        exactness += fmax(0, log(CHANCE_DISTANCE_NS / distance_ns));
    }
    /* A lower confidence bound of the mean. In long traces, small differences in it are
     * significant. */
    double mean_exactness =
        exactness / fmax(1, (double)common_call_count - 1) - STANDARD_ERRORS / sqrt((double)count);
    double min_call_count =
        fmin((double)inputs->reference->count, (double)inputs->candidate->count);
    double weight = fmax(CONCLUSIVE_PAIRS, fmin(sqrt(min_call_count), MAX_WEIGHT)) *
                    fmin(((double)count - 1) / CONCLUSIVE_PAIRS, 1);
    return weight * fmax(0, mean_exactness) +
           SAME_STEP_BONUS * (double)count_pairs_in_same_step(pairing, inputs) / (double)count +
           score_offset(inputs, llabs(pairing->offset_ns - expected_ns));
}

/* The dissimilarity of the `length` calls that follow those of `pair`. It stops summing at
 * `limit_ns`. */
static double get_pattern_distance(const struct sequence_pair *inputs, struct index_pair pair,
                                   uint32_t length, double limit_ns)
{
    double distance_ns = 0;
    for (uint32_t i = 1; i <= length && distance_ns < limit_ns; i++) {
        struct index_pair later = {pair.reference + i, pair.candidate + i};
        double difference_ns = CHANCE_DISTANCE_NS;
        if (is_pair_compatible(inputs, later))
            difference_ns = (double)llabs(get_end_difference_ns(inputs, later) -
                                          get_end_difference_ns(inputs, pair));
        distance_ns += difference_ns < CHANCE_DISTANCE_NS ? difference_ns : CHANCE_DISTANCE_NS;
    }
    return distance_ns;
}

struct best_offset {
    double distance;
    int64_t offset_ns;
};

static void update_if_closer(struct best_offset *best, double distance, int64_t offset_ns)
{
    if (distance < best->distance)
        *best = (struct best_offset){distance, offset_ns};
}

static void update_if_more_similar(struct best_offset *best, const struct sequence_pair *inputs,
                                   struct index_pair pair, uint32_t length)
{
    update_if_closer(best, get_pattern_distance(inputs, pair, length, best->distance),
                     get_end_difference_ns(inputs, pair));
}

static void add_offset(time_array *offsets, int64_t offset_ns)
{
    for (size_t i = 0; i < offsets->count; i++) {
        if (llabs(offsets->items[i] - offset_ns) < MIN_TOLERANCE_NS / 4)
            return;
    }
    ARRAY_PUSH(*offsets, offset_ns);
}

/* Adds the offsets at which the call at `index` would coincide with its most likely partners. */
static void probe_offsets(time_array *offsets, const struct sequence_pair *inputs,
                          bool is_reference, uint32_t index, int64_t expected_ns)
{
    struct best_offset by_short_pattern = {INFINITY, 0};
    struct best_offset by_long_pattern = {INFINITY, 0};
    struct best_offset by_step = {INFINITY, 0};
    struct best_offset by_clock = {INFINITY, 0};
    size_t partner_count = is_reference ? inputs->candidate->count : inputs->reference->count;
    for (uint32_t partner = 0; partner < partner_count; partner++) {
        struct index_pair pair = is_reference ? (struct index_pair){index, partner}
                                              : (struct index_pair){partner, index};
        if (!is_pair_compatible(inputs, pair))
            continue;
        int64_t offset_ns = get_end_difference_ns(inputs, pair);
        update_if_closer(&by_clock, (double)llabs(offset_ns - expected_ns), offset_ns);
        update_if_more_similar(&by_short_pattern, inputs, pair, SHORT_PATTERN);
        update_if_more_similar(&by_long_pattern, inputs, pair, LONG_PATTERN);
        int64_t step = inputs->reference->items[pair.reference].step_number;
        if (step >= 0 && step == inputs->candidate->items[pair.candidate].step_number)
            update_if_more_similar(&by_step, inputs, pair, SHORT_PATTERN);
    }
    const struct best_offset shortlist[] = {by_clock, by_step, by_short_pattern, by_long_pattern};
    for (size_t i = 0; i < COUNT_OF(shortlist); i++) {
        if (isfinite(shortlist[i].distance))
            add_offset(offsets, shortlist[i].offset_ns);
    }
}

/* Either sequence may start first, and any single call may lack its partner. */
static time_array list_candidate_offsets(const struct sequence_pair *inputs, int64_t expected_ns)
{
    time_array offsets = {};
    for (int is_reference = 0; is_reference <= 1; is_reference++) {
        uint32_t count =
            (uint32_t)(is_reference ? inputs->reference->count : inputs->candidate->count);
        const uint32_t probes[] = {0, 1, count / 3, 2 * count / 3};
        for (size_t i = 0; i < COUNT_OF(probes); i++)
            probe_offsets(&offsets, inputs, is_reference, probes[i], expected_ns);
    }
    return offsets;
}

void time_pairing_compute_at(struct time_pairing *pairing, const match_key_array *reference,
                             const match_key_array *candidate, int64_t offset_ns)
{
    /* A first pass with a wide tolerance measures the noise; the second uses that as its
     * tolerance. */
    const struct sequence_pair inputs = {reference, candidate};
    pair_calls(pairing, &inputs, offset_ns, END_SPREAD_NS / 8);
    SCOPED_FREE time_array jitters = {};
    for (size_t i = 1; i < pairing->pairs.count; i++)
        ARRAY_PUSH(jitters, get_jitter_ns(pairing, &inputs, i));
    pairing->noise_ns = min_i64(times_get_lower_median(&jitters), END_SPREAD_NS);
    if (jitters.count > 0)
        pair_calls(pairing, &inputs, offset_ns, pairing->noise_ns);
}

static bool has_pair(const struct time_pairing *pairing, struct index_pair pair)
{
    for (size_t i = 0; i < pairing->pairs.count; i++) {
        if (pairing->pairs.items[i].reference == pair.reference)
            return pairing->pairs.items[i].candidate == pair.candidate;
    }
    return false;
}

/* A few calls coincide at some offset by chance, which must not override both clocks and steps. */
static bool is_coincidence(const struct time_pairing *pairing, const struct sequence_pair *inputs,
                           int64_t expected_ns)
{
    if (pairing->pairs.count == 0 || pairing->pairs.count >= PAIRS_TO_OVERRIDE_STEPS ||
        llabs(pairing->offset_ns - expected_ns) <= END_SPREAD_NS)
        return false;
    for (size_t i = 0; i < pairing->pairs.count; i++) {
        struct index_pair pair = pairing->pairs.items[i];
        if (match_keys_agree_in_step(&inputs->reference->items[pair.reference],
                                     &inputs->candidate->items[pair.candidate]))
            return false;
    }
    return true;
}

void time_pairing_search(struct time_pairing *pairing, const match_key_array *reference,
                         const match_key_array *candidate, int64_t expected_ns)
{
    struct scored_offset {
        double score;
        int64_t offset_ns;
        struct index_pair middle; /* sufficient to distinguish pairings */
    };
    const struct sequence_pair inputs = {reference, candidate};
    SCOPED_FREE time_array offsets = list_candidate_offsets(&inputs, expected_ns);
    SCOPED_FREE ARRAY(struct scored_offset) scored_offsets = {};
    struct scored_offset best = {.score = -INFINITY, .offset_ns = expected_ns};
    for (size_t i = 0; i < offsets.count; i++) {
        size_t common_call_count =
            pair_calls(pairing, &inputs, offsets.items[i], END_SPREAD_NS / 8);
        if (pairing->pairs.count == 0 || is_coincidence(pairing, &inputs, expected_ns))
            continue;
        struct scored_offset scored = {
            score_pairing(pairing, &inputs, common_call_count, expected_ns), offsets.items[i],
            pairing->pairs.items[pairing->pairs.count / 2]};
        ARRAY_PUSH(scored_offsets, scored);
        if (scored.score > best.score)
            best = scored;
    }

    time_pairing_compute_at(pairing, reference, candidate, best.offset_ns);
    pairing->is_ambiguous = false;
    /* A single pair has no pattern to confirm it. Unless the clocks do, any alternative is equally
     * likely. */
    bool is_guess =
        pairing->pairs.count == 1 && llabs(best.offset_ns - expected_ns) > END_SPREAD_NS;
    double margin = is_guess ? MAX_OFFSET_PENALTY : AMBIGUOUS_MARGIN;
    for (size_t i = 0; i < scored_offsets.count; i++) {
        const struct scored_offset *alternative = &scored_offsets.items[i];
        pairing->is_ambiguous |= alternative->offset_ns != best.offset_ns &&
                                 alternative->score > best.score - margin &&
                                 !has_pair(pairing, alternative->middle);
    }
    if (is_guess && pairing->is_ambiguous) {
        pairing->pairs.count = 0;
        pairing->is_ambiguous = false;
    }
}
