/* Infers the process groups of calls that record none, by clustering ranks whose calls end
 * together. */
#include "core/capture/matching/alignment.h"

#include "core/base/sort.h"
#include "core/base/statistics.h"

#include <math.h>
#include <string.h>

/* The maximum stride with which groups interleave. It bounds the alignments per rank. */
constexpr int MAX_OPEN_CLUSTERS = 32;
/* After this many consecutive sequences match no cluster, only MIN_OPEN_CLUSTERS are tried. */
constexpr int MAX_UNMATCHED_SEQUENCES = 2 * MAX_OPEN_CLUSTERS;
constexpr int MIN_OPEN_CLUSTERS = 2;
constexpr int MIN_CONCLUSIVE_PAIRS = 3;
constexpr int EXACT_ENDS_NS = 3000;
/* Older profilers round times to microseconds. */
constexpr int MIN_SCATTER_NS = 1000;
/* A rank with this many times the scatter of the members needs this many times the evidence. */
constexpr int OUTLIER_FACTOR = 5;

/* The cost of adding a rank whose calls are too few to show whether they end together. */
constexpr double INCONCLUSIVE_COST = (double)INT64_MAX;

static uint32_t add_unknown_group(struct capture *capture)
{
    ARRAY_PUSH(capture->groups, (struct group){NO_ID, NO_ID, NO_ID, -1, .is_inferred = true});
    return (uint32_t)capture->groups.count - 1;
}

/* Ranks whose calls without a group seem to be the same collectives. */
struct cluster {
    uint32_t group;
    match_key_array match_keys; /* its first rank's */
    id_array ranks;
    bool has_subgroups;
    double worst_scatter_ns; /* of its ranks' end times relative to the first rank's */
};

struct clustering {
    struct capture *capture;
    ARRAY(struct cluster) clusters;
    struct alignment alignment;
    size_t unmatched_sequence_count;
    bool has_inconclusive_match; /* a rank was added with INCONCLUSIVE_COST */
    bool has_subgroups;          /* as an earlier pass showed */
    /* By a cluster's first call: the lowest scatter of its ranks; 0 until a second rank is
     * added. */
    double *best_scatters_ns;
};

static double *get_best_scatter_ns(const struct clustering *clustering,
                                   const struct cluster *cluster)
{
    return &clustering->best_scatters_ns[cluster->match_keys.items[0].id];
}

static bool is_outlier(const struct clustering *clustering, const struct cluster *cluster,
                       double scatter_ns)
{
    double best_ns = *get_best_scatter_ns(clustering, cluster);
    return best_ns > 0 && scatter_ns > OUTLIER_FACTOR * best_ns;
}

/* The mean absolute deviation, from their median, of the time differences of the matched calls. */
static double compute_scatter_ns(const struct alignment *alignment,
                                 const match_key_array *reference, const match_key_array *candidate,
                                 bool of_ends, size_t *pair_count)
{
    SCOPED_FREE time_array differences = {};
    for (size_t i = 0; i < candidate->count; i++) {
        uint32_t partner = alignment->partners.items[i].index;
        if (partner == NO_ID)
            continue;
        const struct match_key *a = &reference->items[partner];
        const struct match_key *b = &candidate->items[i];
        if (a->ends_together || !a->may_not_overlap)
            ARRAY_PUSH(differences, of_ends ? b->end_ns - a->end_ns : b->start_ns - a->start_ns);
    }
    times_convert_to_deviations(&differences, times_get_lower_median(&differences));
    double mean_ns = 0;
    for (size_t i = 0; i < differences.count; i++)
        mean_ns += (double)differences.items[i] / (double)differences.count;
    *pair_count = differences.count;
    return mean_ns;
}

static bool has_partners(const struct alignment *alignment)
{
    for (size_t i = 0; i < alignment->partners.count; i++) {
        if (alignment->partners.items[i].index != NO_ID)
            return true;
    }
    return false;
}

/* Lower is better; INFINITY if they are not one group. The ranks of a collective enter at different
 * times and exit together, while separate groups exit as far apart as they entered. */
static double get_assignment_cost(struct clustering *clustering, const struct cluster *cluster,
                                  const match_key_array *match_keys)
{
    alignment_compute(&clustering->alignment, &cluster->match_keys, match_keys, 0);
    if (!has_partners(&clustering->alignment))
        return INFINITY;
    size_t pairs;
    double ends_ns =
        compute_scatter_ns(&clustering->alignment, &cluster->match_keys, match_keys, true, &pairs);
    double starts_ns =
        compute_scatter_ns(&clustering->alignment, &cluster->match_keys, match_keys, false, &pairs);
    if (pairs < MIN_CONCLUSIVE_PAIRS) {
        size_t min_call_count =
            (size_t)min_i64((int64_t)match_keys->count, (int64_t)cluster->match_keys.count);
        bool has_enough_calls = pairs > 0 && min_call_count >= 2 * (size_t)MIN_CONCLUSIVE_PAIRS;
        return cluster->has_subgroups || has_enough_calls ? INFINITY : INCONCLUSIVE_COST;
    }
    double limit_ns = starts_ns / 2;
    if (is_outlier(clustering, cluster, ends_ns))
        limit_ns /= OUTLIER_FACTOR;
    return ends_ns <= fmax(EXACT_ENDS_NS, limit_ns) ? ends_ns : INFINITY;
}

static struct cluster *select_cluster(struct clustering *clustering, uint32_t rank,
                                      const match_key_array *match_keys)
{
    struct cluster *best = nullptr;
    double best_cost = INFINITY;
    size_t count = clustering->clusters.count;
    size_t open_count = clustering->unmatched_sequence_count < MAX_UNMATCHED_SEQUENCES
                            ? MAX_OPEN_CLUSTERS
                            : MIN_OPEN_CLUSTERS;
    for (size_t age = 0; age < count && age < open_count; age++) {
        struct cluster *cluster = &clustering->clusters.items[count - 1 - age];
        int64_t size = clustering->capture->groups.items[cluster->group].size;
        if (ARRAY_LAST(cluster->ranks) == rank || (int64_t)cluster->ranks.count == size ||
            cluster->match_keys.items[0].library != match_keys->items[0].library)
            continue;
        double cost = get_assignment_cost(clustering, cluster, match_keys);
        if (cost < best_cost) {
            best = cluster;
            best_cost = cost;
        }
    }
    clustering->unmatched_sequence_count =
        best == nullptr ? clustering->unmatched_sequence_count + 1 : 0;
    clustering->has_inconclusive_match |= best_cost == INCONCLUSIVE_COST;
    if (best != nullptr && best_cost < INCONCLUSIVE_COST) {
        double *best_ns = get_best_scatter_ns(clustering, best);
        double scatter = fmax(best_cost, MIN_SCATTER_NS);
        *best_ns = *best_ns > 0 ? fmin(*best_ns, scatter) : scatter;
        best->worst_scatter_ns = fmax(best->worst_scatter_ns, scatter);
    }
    return best;
}

static struct cluster *create_cluster(struct clustering *clustering, const uint32_t *calls,
                                      size_t count)
{
    struct capture *capture = clustering->capture;
    struct cluster cluster = {.group = add_unknown_group(capture)};
    match_keys_from_calls(&cluster.match_keys, capture, calls, count);
    int64_t *size = &capture->groups.items[cluster.group].size;
    for (size_t i = 0; i < count && *size < 0; i++)
        *size = get_message(capture, &capture->calls.items[calls[i]])->group_size;
    cluster.has_subgroups =
        clustering->has_subgroups ||
        capture->ranks.items[capture->calls.items[calls[0]].rank].has_subgroups ||
        (*size > 0 && *size < capture->world_size);
    ARRAY_PUSH(clustering->clusters, cluster);
    return &ARRAY_LAST(clustering->clusters);
}

static void add_sequence(struct clustering *clustering, const uint32_t *calls, size_t count)
{
    struct capture *capture = clustering->capture;
    uint32_t rank = capture->calls.items[calls[0]].rank;
    SCOPED_FREE match_key_array match_keys = {};
    match_keys_from_calls(&match_keys, capture, calls, count);
    struct cluster *cluster = select_cluster(clustering, rank, &match_keys);
    if (cluster == nullptr)
        cluster = create_cluster(clustering, calls, count);
    ARRAY_PUSH(cluster->ranks, rank);
    for (size_t i = 0; i < count; i++)
        capture->calls.items[calls[i]].group = cluster->group;

    /* Moves the cluster to the end, where it remains among those that are tried. */
    struct cluster joined = *cluster;
    struct cluster *last = &ARRAY_LAST(clustering->clusters);
    memmove(cluster, cluster + 1, (size_t)(last - cluster) * sizeof(*cluster));
    *last = joined;
}

/* PyTorch gives each group a stream of its own. Graphs and other libraries use streams freely, and
 * so do the threads of CPU collectives. */
static void add_rank(struct clustering *clustering, const struct rank *rank)
{
    struct capture *capture = clustering->capture;
    uint32_t nccl = label_intern(&capture->labels, "nccl");
    SCOPED_FREE id_array calls = {};
    SCOPED(id_map_free) struct id_map group_streams = {};
    for (uint32_t id = rank->calls.first; id < rank->calls.end; id++) {
        const struct call *call = &capture->calls.items[id];
        const struct message *message = get_message(capture, call);
        if (call->group != NO_ID)
            continue;
        ARRAY_PUSH(calls, id - rank->calls.first);
        if (message->library == nccl && message->name != NO_ID)
            id_map_put(&group_streams, call->track, call->track);
    }

    SCOPED_FREE int64_t *sequences = xcalloc(range_count(rank->calls), sizeof(*sequences));
    for (size_t i = 0; i < calls.count; i++) {
        const struct call *call = &capture->calls.items[rank->calls.first + calls.items[i]];
        uint32_t library = get_message(capture, call)->library;
        sequences[calls.items[i]] = (int64_t)id_pair(
            library, library == nccl ? id_map_get(&group_streams, call->track) : NO_ID);
    }
    sort_ids_by_i64(calls.items, calls.count, sequences);
    for (size_t first = 0, end = 0; first < calls.count; first = end) {
        int64_t sequence = sequences[calls.items[first]];
        for (; end < calls.count && sequences[calls.items[end]] == sequence; end++)
            calls.items[end] += rank->calls.first;
        add_sequence(clustering, calls.items + first, end - first);
    }
}

/* If traces are missing, only a cluster of all present ranks is assumed to be the world group. */
static void set_members(struct capture *capture, const struct cluster *cluster)
{
    struct group *group = &capture->groups.items[cluster->group];
    int64_t count = (int64_t)cluster->ranks.count;
    bool has_all_traces = (int64_t)capture->ranks.count >= capture->world_size;
    if (count < 2)
        return;
    if (count == group->size || (has_all_traces && group->size < 0)) {
        for (size_t i = 0; i < cluster->ranks.count; i++)
            ARRAY_PUSH(group->members.leading, get_global_rank(capture, cluster->ranks.items[i]));
    } else if (cluster->ranks.count == capture->ranks.count && !cluster->has_subgroups) {
        number_list_fill(&group->members, 0, 1, capture->world_size);
    }
    if (group->members.leading.count > 0) {
        group->size = (int64_t)group->members.leading.count;
        group->ranks = number_list_intern(&group->members, &capture->labels);
    }
}

static void group_sends_and_receives(struct capture *capture)
{
    uint32_t group = NO_ID;
    for (size_t i = 0; i < capture->calls.count; i++) {
        struct call *call = &capture->calls.items[i];
        if (call->group != NO_ID || !message_is_point_to_point(get_message(capture, call)))
            continue;
        if (group == NO_ID)
            group = add_unknown_group(capture);
        call->group = group;
    }
}

static void add_ranks(struct clustering *clustering)
{
    for (size_t i = 0; i < clustering->capture->ranks.count; i++)
        add_rank(clustering, &clustering->capture->ranks.items[i]);
}

static bool has_outliers(const struct clustering *clustering)
{
    for (size_t i = 0; i < clustering->clusters.count; i++) {
        const struct cluster *cluster = &clustering->clusters.items[i];
        if (is_outlier(clustering, cluster, cluster->worst_scatter_ns))
            return true;
    }
    return false;
}

/* Whether a conclusive cluster contains at most half of the ranks. */
static bool implies_subgroups(const struct clustering *clustering)
{
    for (size_t i = 0; i < clustering->clusters.count; i++) {
        const struct cluster *cluster = &clustering->clusters.items[i];
        if (cluster->worst_scatter_ns > 0 &&
            2 * cluster->ranks.count <= clustering->capture->ranks.count)
            return true;
    }
    return false;
}

static void free_clusters(struct clustering *clustering)
{
    for (size_t i = 0; i < clustering->clusters.count; i++) {
        ARRAY_FREE(clustering->clusters.items[i].match_keys);
        ARRAY_FREE(clustering->clusters.items[i].ranks);
    }
    ARRAY_FREE(clustering->clusters);
}

/* Discards the clusters, and retains `best_scatters_ns` and `has_subgroups`. */
static void reset_clusters(struct clustering *clustering, size_t known_group_count)
{
    struct capture *capture = clustering->capture;
    free_clusters(clustering);
    clustering->unmatched_sequence_count = 0;
    capture->groups.count = known_group_count;
    for (size_t i = 0; i < capture->calls.count; i++) {
        if (capture->calls.items[i].group >= known_group_count)
            capture->calls.items[i].group = NO_ID;
    }
}

void capture_infer_groups(struct capture *capture)
{
    group_sends_and_receives(capture);

    size_t known_group_count = capture->groups.count;
    struct clustering clustering = {
        .capture = capture,
        .best_scatters_ns = xcalloc(capture->calls.count, sizeof(double)),
    };
    add_ranks(&clustering);
    /* A rank of another group may have been added before later ranks showed the expected
     * scatter. */
    clustering.has_subgroups = implies_subgroups(&clustering);
    if (has_outliers(&clustering) ||
        (clustering.has_inconclusive_match && clustering.has_subgroups)) {
        reset_clusters(&clustering, known_group_count);
        add_ranks(&clustering);
    }
    for (size_t i = 0; i < clustering.clusters.count; i++)
        set_members(capture, &clustering.clusters.items[i]);
    free_clusters(&clustering);
    free(clustering.best_scatters_ns);
    alignment_free(&clustering.alignment);
}
