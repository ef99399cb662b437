#include "core/analysis/graphs/match.h"

/* A graph does not match if a lower percentage of the events is paired. */
constexpr int MIN_PAIRED_PERCENT = 90;

static size_t pair_in_order(const struct captured_graph *graph, const struct replay *replay,
                            uint32_t *launches)
{
    if (graph->launches.count != replay->count)
        return 0;
    for (uint32_t i = 0; i < replay->count; i++) {
        const struct captured_launch *launch = &graph->launches.items[i];
        if (launch->is_kernel != replay->events[i].is_kernel ||
            (launch->kernel_name != NO_ID && launch->kernel_name != replay->events[i].kernel_name))
            return 0;
        launches[i] = i;
    }
    return replay->count;
}

struct name_counter {
    uint32_t next_launch;
    int64_t surplus; /* launches minus events */
};

/* For graphs with branches, or with calls that left no event. The nth kernel of a name repeats the
 * nth launch of it, provided that there are as many of each. */
static size_t pair_by_name(const struct captured_graph *graph, const struct replay *replay,
                           uint32_t *launches)
{
    SCOPED(id_map_free) struct id_map counter_ids = {};
    SCOPED_FREE struct name_counter *counters = xcalloc(graph->launches.count, sizeof(*counters));
    SCOPED_FREE uint32_t *next_of_name = id_column_new(graph->launches.count);
    for (uint32_t i = (uint32_t)graph->launches.count; i-- > 0;) {
        uint32_t name = graph->launches.items[i].kernel_name;
        if (name == NO_ID)
            continue;
        uint32_t counter = id_map_get(&counter_ids, name);
        if (counter == NO_ID)
            id_map_put(&counter_ids, name, counter = i);
        else
            next_of_name[i] = counters[counter].next_launch;
        counters[counter].next_launch = i;
        counters[counter].surplus++;
    }
    for (size_t i = 0; i < replay->count; i++) {
        uint32_t counter = id_map_get(&counter_ids, replay->events[i].kernel_name);
        if (counter != NO_ID)
            counters[counter].surplus--;
    }

    size_t paired = 0;
    for (size_t i = 0; i < replay->count; i++) {
        uint32_t counter = id_map_get(&counter_ids, replay->events[i].kernel_name);
        launches[i] = NO_ID;
        if (counter != NO_ID && counters[counter].surplus == 0) {
            launches[i] = counters[counter].next_launch;
            counters[counter].next_launch = next_of_name[launches[i]];
            paired++;
        }
    }
    return paired;
}

static bool reaches_min_percent(size_t part, size_t total)
{
    return 100 * part >= MIN_PAIRED_PERCENT * total;
}

static size_t pair_launches(const struct captured_graph *graph, const struct replay *replay,
                            uint32_t *launches)
{
    if (!reaches_min_percent(graph->launches.count, replay->count) ||
        !reaches_min_percent(replay->count, graph->launches.count))
        return 0;
    size_t paired = pair_in_order(graph, replay, launches);
    if (paired == 0)
        paired = pair_by_name(graph, replay, launches);
    return reaches_min_percent(paired, replay->count) ? paired : 0;
}

/* Engines pad a batch to the next captured size: by at most a factor of 2, or
 * MAX_SMALL_BATCH_PADDING. */
static bool fits_batch(const struct captured_graph *graph, int64_t tokens)
{
    constexpr int MAX_SMALL_BATCH_PADDING = 8;
    if (tokens < 0 || graph->batch_size < 0)
        return true;
    return graph->batch_size >= tokens &&
           graph->batch_size <= max_i64(2 * tokens, tokens + MAX_SMALL_BATCH_PADDING);
}

/* Below 0 if `a` is the better choice for the batch, and 0 if the batch does not decide. */
static int compare_batches(const struct captured_graph *a, const struct captured_graph *b,
                           int64_t tokens)
{
    if (tokens < 0 || a->batch_size < 0 || b->batch_size < 0)
        return 0;
    return compare_i64(a->batch_size, b->batch_size);
}

struct graph_match graph_match_find(const struct graph_library *library,
                                    const struct replay *replay)
{
    struct graph_match match = {.launches = id_column_new(replay->count)};
    size_t max_paired = 0;
    bool has_unique_shapes = false;
    for (size_t i = 0; i < library->graphs.count; i++) {
        const struct captured_graph *graph = &library->graphs.items[i];
        size_t paired =
            fits_batch(graph, replay->tokens) ? pair_launches(graph, replay, match.launches) : 0;
        if (paired == 0 || paired < max_paired)
            continue;
        int order = match.graph == nullptr || paired > max_paired
                        ? -1
                        : compare_batches(graph, match.graph, replay->tokens);
        if (order < 0) {
            match.graph = graph;
            max_paired = paired;
            has_unique_shapes = match.has_unique_modules = true;
        } else if (order == 0) {
            has_unique_shapes &= graph->operators_hash == match.graph->operators_hash;
            match.has_unique_modules &= graph->modules_hash == match.graph->modules_hash;
        }
    }
    if (has_unique_shapes)
        pair_launches(match.graph, replay, match.launches);
    else
        match.graph = nullptr;
    return match;
}
