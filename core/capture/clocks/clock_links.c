#include "core/capture/clocks/clock_links.h"

#include "core/base/sort.h"
#include "core/base/statistics.h"

/* Fewer samples underestimate the scatter of end times, by up to FEW_SAMPLES_FACTOR. */
constexpr int MIN_RELIABLE_SAMPLES = 4;
constexpr int FEW_SAMPLES_FACTOR = 5;
/* The samples, from any links, needed to estimate the scatter of the entire capture. */
constexpr int MIN_POOLED_SAMPLES = 3;
constexpr int RESOLUTION_NS = 2000;

/* The differences between the end times of two ranks' calls. */
struct samples {
    time_array differences;
    int64_t shortest_call_ns;
};

/* A link with few samples. Its uncertainty is set after all other links are measured. */
struct sparse_link {
    uint32_t from;
    struct clock_link link;
    size_t sample_count;
    int64_t shortest_call_ns;
};

struct estimator {
    const struct capture *capture;
    struct clock *clocks;
    uint32_t *hub_calls; /* by collective: the call of the rank that the others are compared with */
    struct samples synchronised; /* from collectives that are known to synchronise all ranks */
    struct samples approximate;  /* from those that probably do */
    ARRAY(struct sparse_link) sparse_links;
    time_array pooled_deviations; /* of all `synchronised` samples from their link's median */
    /* Bounds from transfers: a receive cannot end before its send has begun. */
    int64_t min_offset_ns;
    int64_t max_offset_ns;
};

void add_clock_link(struct clock *clocks, uint32_t from, struct clock_link link)
{
    ARRAY_PUSH(clocks[from].links, link);
    ARRAY_PUSH(clocks[link.to].links,
               (struct clock_link){from, -link.offset_ns, link.uncertainty_ns});
}

static void add_sample(struct samples *samples, const struct call *hub, const struct call *call)
{
    int64_t shortest_ns = min_i64(get_call_duration_ns(hub), get_call_duration_ns(call));
    if (samples->differences.count == 0 || shortest_ns < samples->shortest_call_ns)
        samples->shortest_call_ns = shortest_ns;
    ARRAY_PUSH(samples->differences, call->end_ns - hub->end_ns);
}

static void add_transfer(struct estimator *estimator, const struct call *hub,
                         const struct call *call)
{
    enum operation op = get_message(estimator->capture, call)->op;
    if (op != OP_SEND)
        estimator->max_offset_ns = min_i64(estimator->max_offset_ns, call->end_ns - hub->start_ns);
    if (op != OP_RECV)
        estimator->min_offset_ns = max_i64(estimator->min_offset_ns, call->start_ns - hub->end_ns);
    add_sample(&estimator->approximate, hub, call);
}

static void collect_samples(struct estimator *estimator, const struct channel *channel,
                            const struct call_sequence *sequence)
{
    const struct capture *capture = estimator->capture;
    for (uint32_t i = sequence->calls.first; i < sequence->calls.end; i++) {
        const struct call *call = &capture->calls.items[capture->sequence_calls[i]];
        if (estimator->hub_calls[call->collective] == NO_ID)
            continue;
        const struct call *hub = &capture->calls.items[estimator->hub_calls[call->collective]];
        enum operation op = capture->collectives.items[call->collective].op;
        if (channel->is_pair)
            add_transfer(estimator, hub, call);
        else if (op == OP_ALL_TO_ALLV || op == OP_UNKNOWN || op == OP_SEND_RECV)
            add_sample(&estimator->approximate, hub, call);
        else if (operation_is_synchronising(op))
            add_sample(&estimator->synchronised, hub, call);
    }
}

/* The 90th percentile of `deviations`, plus the clock resolution. Sorts them. */
static int64_t compute_scatter_ns(time_array *deviations)
{
    times_sort(deviations);
    return deviations->items[deviations->count * 9 / 10] + RESOLUTION_NS;
}

/* Replaces the differences in `samples` by their deviations from the median, in ascending order. */
static struct clock_link estimate_link(struct samples *samples, uint32_t to)
{
    struct clock_link link = {.to = to, .offset_ns = times_get_lower_median(&samples->differences)};
    times_convert_to_deviations(&samples->differences, link.offset_ns);
    link.uncertainty_ns = compute_scatter_ns(&samples->differences);
    return link;
}

/* Allows for `unobserved_ns` of scatter that the samples cannot show. End times differ by at most
 * the duration of the shortest call. */
static struct clock_link widen_uncertainty(struct clock_link link, int64_t unobserved_ns,
                                           int64_t shortest_call_ns)
{
    unobserved_ns = min_i64(unobserved_ns, min_i64(shortest_call_ns, END_SPREAD_NS));
    link.uncertainty_ns = max_i64(link.uncertainty_ns, unobserved_ns);
    return link;
}

static struct clock_link estimate_approximate_link(struct samples *samples, uint32_t to)
{
    return widen_uncertainty(estimate_link(samples, to), END_SPREAD_NS, samples->shortest_call_ns);
}

static void add_synchronised_link(struct estimator *estimator, uint32_t hub, uint32_t rank)
{
    struct samples *synchronised = &estimator->synchronised;
    struct clock_link link = estimate_link(synchronised, rank);
    size_t count = synchronised->differences.count;
    /* The first is the median itself. */
    for (size_t i = 1; i < count; i++)
        ARRAY_PUSH(estimator->pooled_deviations, synchronised->differences.items[i]);
    if (count >= MIN_RELIABLE_SAMPLES)
        add_clock_link(estimator->clocks, hub, link);
    else
        ARRAY_PUSH(estimator->sparse_links,
                   (struct sparse_link){hub, link, count, synchronised->shortest_call_ns});
}

static void add_sparse_links(struct estimator *estimator)
{
    if (estimator->sparse_links.count == 0)
        return;
    bool has_pool = estimator->pooled_deviations.count >= MIN_POOLED_SAMPLES;
    int64_t pooled_ns =
        has_pool ? compute_scatter_ns(&estimator->pooled_deviations) : END_SPREAD_NS;
    for (size_t i = 0; i < estimator->sparse_links.count; i++) {
        const struct sparse_link *sparse = &estimator->sparse_links.items[i];
        int64_t own_ns = FEW_SAMPLES_FACTOR * min_i64(sparse->link.uncertainty_ns, END_SPREAD_NS);
        int64_t unobserved_ns = sparse->sample_count > 1 ? min_i64(own_ns, pooled_ns) : pooled_ns;
        add_clock_link(estimator->clocks, sparse->from,
                       widen_uncertainty(sparse->link, unobserved_ns, sparse->shortest_call_ns));
    }
}

static void link_by_collectives(struct estimator *estimator, uint32_t hub, uint32_t rank)
{
    int64_t *shortest_ns = &estimator->clocks[rank].shortest_call_ns;
    if (estimator->synchronised.differences.count > 0) {
        add_synchronised_link(estimator, hub, rank);
        *shortest_ns = min_i64(*shortest_ns, estimator->synchronised.shortest_call_ns);
    }
    if (estimator->approximate.differences.count > 0) {
        add_clock_link(estimator->clocks, hub,
                       estimate_approximate_link(&estimator->approximate, rank));
        *shortest_ns = min_i64(*shortest_ns, estimator->approximate.shortest_call_ns);
    }
}

/* A send need not wait for its receive, so end times are used only within the causal bounds. Those
 * require transfers in both directions. */
static void link_by_transfers(struct estimator *estimator, uint32_t hub, uint32_t rank)
{
    int64_t min_ns = estimator->min_offset_ns;
    int64_t max_ns = estimator->max_offset_ns;
    if (min_ns == INT64_MIN || max_ns == INT64_MAX || min_ns > max_ns)
        return;
    struct clock_link link = estimate_approximate_link(&estimator->approximate, rank);
    int64_t offset_ns = max_i64(min_ns, min_i64(link.offset_ns, max_ns));
    int64_t bound_ns = max_i64(offset_ns - min_ns, max_ns - offset_ns) + RESOLUTION_NS;
    bool are_end_times_better = offset_ns == link.offset_ns && link.uncertainty_ns < bound_ns;
    add_clock_link(estimator->clocks, hub,
                   are_end_times_better ? link : (struct clock_link){rank, offset_ns, bound_ns});
}

static void clear_samples(struct estimator *estimator)
{
    estimator->synchronised.differences.count = 0;
    estimator->approximate.differences.count = 0;
    estimator->min_offset_ns = INT64_MIN;
    estimator->max_offset_ns = INT64_MAX;
}

static void set_hub(struct estimator *estimator, const struct call_sequence *hub)
{
    const struct capture *capture = estimator->capture;
    for (uint32_t i = hub->calls.first; i < hub->calls.end; i++) {
        uint32_t call = capture->sequence_calls[i];
        estimator->hub_calls[capture->calls.items[call].collective] = call;
    }
}

static void link_group(struct estimator *estimator, const struct channel *channel)
{
    const struct call_sequence *sequences = estimator->capture->sequences.items;
    /* The lowest rank gives the shortest paths to the reference, unless it has too few calls. */
    const struct call_sequence *hub = &sequences[channel->sequences.first];
    for (uint32_t i = channel->sequences.first; i < channel->sequences.end; i++) {
        uint32_t count = range_count(sequences[i].calls);
        uint32_t hub_count = range_count(hub->calls);
        if (count / 2 > hub_count || (count > hub_count && hub_count < MIN_RELIABLE_SAMPLES))
            hub = &sequences[i];
    }
    set_hub(estimator, hub);
    for (uint32_t i = channel->sequences.first; i < channel->sequences.end; i++) {
        if (&sequences[i] == hub)
            continue;
        clear_samples(estimator);
        collect_samples(estimator, channel, &sequences[i]);
        link_by_collectives(estimator, hub->rank, sequences[i].rank);
    }
}

static const struct call_sequence *get_sequences(const struct capture *capture, uint32_t channel)
{
    return &capture->sequences.items[capture->channels.items[channel].sequences.first];
}

static void link_rank_pairs(struct estimator *estimator)
{
    const struct capture *capture = estimator->capture;
    SCOPED_FREE id_array pair_channels = {};
    SCOPED_FREE int64_t *rank_pairs = xcalloc(capture->channels.count, sizeof(*rank_pairs));
    for (uint32_t id = 0; id < capture->channels.count; id++) {
        const struct channel *channel = &capture->channels.items[id];
        if (channel->is_pair && range_count(channel->sequences) == 2) {
            ARRAY_PUSH(pair_channels, id);
            rank_pairs[id] = (int64_t)id_pair(get_sequences(capture, id)[0].rank,
                                              get_sequences(capture, id)[1].rank);
        }
    }
    sort_ids_by_i64(pair_channels.items, pair_channels.count, rank_pairs);

    clear_samples(estimator);
    for (size_t i = 0; i < pair_channels.count; i++) {
        const struct call_sequence *sequences = get_sequences(capture, pair_channels.items[i]);
        set_hub(estimator, &sequences[0]);
        collect_samples(estimator, &capture->channels.items[pair_channels.items[i]], &sequences[1]);
        if (i + 1 == pair_channels.count ||
            rank_pairs[pair_channels.items[i + 1]] != rank_pairs[pair_channels.items[i]]) {
            link_by_transfers(estimator, sequences[0].rank, sequences[1].rank);
            clear_samples(estimator);
        }
    }
}

struct clock *link_clocks(const struct capture *capture)
{
    struct estimator estimator = {
        .capture = capture,
        .clocks = xcalloc(capture->ranks.count, sizeof(struct clock)),
        .hub_calls = id_column_new(capture->collectives.count),
    };
    for (size_t i = 0; i < capture->ranks.count; i++)
        estimator.clocks[i].shortest_call_ns = END_SPREAD_NS;

    for (size_t i = 0; i < capture->channels.count; i++) {
        if (!capture->channels.items[i].is_pair)
            link_group(&estimator, &capture->channels.items[i]);
    }
    add_sparse_links(&estimator);
    link_rank_pairs(&estimator);

    free(estimator.hub_calls);
    ARRAY_FREE(estimator.sparse_links);
    ARRAY_FREE(estimator.pooled_deviations);
    ARRAY_FREE(estimator.synchronised.differences);
    ARRAY_FREE(estimator.approximate.differences);
    return estimator.clocks;
}
