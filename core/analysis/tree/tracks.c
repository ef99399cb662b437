#include "core/analysis/passes.h"
#include "core/analysis/tree/names.h"

#include <inttypes.h>

static void name_tracks(struct trace *trace)
{
    for (size_t i = 0; i < trace->tracks.count; i++) {
        struct track *track = &trace->tracks.items[i];
        if (track->name != EMPTY_STRING)
            continue;
        SCOPED_FREE char *name =
            xasprintf("%s %" PRId64, track->is_gpu ? "stream" : "thread", track->thread);
        track->name = string_pool_intern_text(&trace->strings, name);
    }
}

static bool is_within(const struct nodes *nodes, uint32_t inner, uint32_t outer)
{
    return nodes->start_ns[inner] >= nodes->start_ns[outer] - OVERLAP_TOLERANCE_NS &&
           node_end_ns(nodes, inner) <= node_end_ns(nodes, outer) + OVERLAP_TOLERANCE_NS;
}

/* Some PyTorch versions record API calls under the pthread id and operators under the system's
 * thread id. One call whose External id names an operator around it shows that the two are one
 * thread. */
static void join_split_threads(struct trace *trace)
{
    struct nodes *nodes = &trace->nodes;
    SCOPED_FREE uint32_t *merged_track = id_column_new(trace->tracks.count);
    for (uint32_t node = 0; node < nodes->count; node++) {
        if (nodes->kind[node] == NODE_OPERATOR)
            merged_track[nodes->track[node]] = nodes->track[node];
    }

    SCOPED(id_map_free) struct id_map owners = {};
    bool is_indexed = false;
    for (uint32_t node = 0; node < nodes->count; node++) {
        if (!kind_is_api_call(nodes->kind[node]) || merged_track[nodes->track[node]] != NO_ID ||
            !has_trusted_external_id(nodes, node))
            continue;
        if (!is_indexed)
            owners = index_external_ids(nodes);
        is_indexed = true;
        uint32_t owner = id_map_get(&owners, (uint64_t)nodes->external_id[node]);
        if (owner != NO_ID && is_within(nodes, node, owner))
            merged_track[nodes->track[node]] = nodes->track[owner];
    }

    for (uint32_t node = 0; is_indexed && node < nodes->count; node++) {
        if (kind_is_api_call(nodes->kind[node]) && merged_track[nodes->track[node]] != NO_ID)
            nodes->track[node] = merged_track[nodes->track[node]];
    }
}

void tracks_repair(struct trace *trace)
{
    name_tracks(trace);
    join_split_threads(trace);
}
