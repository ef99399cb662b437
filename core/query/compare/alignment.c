#include "core/query/compare/alignment.h"

#include "core/base/id_map.h"
#include "core/base/sort.h"

struct tree {
    const struct step_call *calls;
    uint32_t *children; /* call c has children[offsets[c]] up to children[offsets[c + 1]] */
    uint32_t *offsets;
    uint64_t *signatures; /* of subtrees */
    uint32_t *partners;   /* indices among the other input's siblings, or NO_ID; as `children` */
};

/* The children of one call. */
struct siblings {
    const struct tree *tree;
    const uint32_t *calls;
    uint32_t *partners;
    uint32_t count;
};

enum match_level {
    SAME_SUBTREE,
    SAME_INPUTS,
    SAME_NAME
};

static uint64_t mix_hash(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * 0x9e3779b97f4a7c15U;
    return hash ^ hash >> 29;
}

static uint64_t get_identity(const struct step_call *call)
{
    return id_pair(call->kind, call->key);
}

static uint64_t get_match_key(const struct siblings *siblings, uint32_t index,
                              enum match_level level)
{
    uint32_t id = siblings->calls[index];
    const struct step_call *call = &siblings->tree->calls[id];
    if (level == SAME_SUBTREE)
        return siblings->tree->signatures[id];
    return level == SAME_NAME ? get_identity(call)
                              : mix_hash(mix_hash(0, get_identity(call)), call->inputs);
}

/* The caller frees the flags, one for each of `calls`. */
static bool *find_wrappers(const step_call_list *calls, const step_call_list *other)
{
    SCOPED(id_map_free) struct id_map known = {};
    bool other_has_modules = false;
    for (size_t id = 0; id < other->count; id++) {
        id_map_put(&known, get_identity(&other->items[id]), 0);
        other_has_modules |= other->items[id].kind == NODE_MODULE;
    }
    bool *is_wrapper = xcalloc(calls->count, sizeof(*is_wrapper));
    SCOPED_FREE bool *contains_known_module = xcalloc(calls->count, sizeof(*contains_known_module));
    for (size_t id = calls->count; id-- > 1;) {
        const struct step_call *call = &calls->items[id];
        bool is_known = id_map_get(&known, get_identity(call)) != NO_ID;
        bool is_module = call->kind == NODE_MODULE;
        is_wrapper[id] =
            !is_known && (call->kind == NODE_ANNOTATION || call->kind == NODE_ROOT ||
                          (is_module && (contains_known_module[id] || !other_has_modules)));
        contains_known_module[call->parent] |= contains_known_module[id] || (is_module && is_known);
    }
    /* An annotation without children is no wrapper: it has CPU time of its own. */
    for (size_t id = 1; id < calls->count; id++) {
        bool has_children = id + 1 < calls->count && calls->items[id + 1].parent == id;
        is_wrapper[id] &= has_children;
    }
    return is_wrapper;
}

static struct tree build_tree(const step_call_list *calls, const step_call_list *other)
{
    size_t count = calls->count;
    struct tree tree = {
        .calls = calls->items,
        .children = id_column_new(count),
        .signatures = xcalloc(count, sizeof(uint64_t)),
        .partners = id_column_new(count),
    };
    SCOPED_FREE bool *is_wrapper = find_wrappers(calls, other);
    SCOPED_FREE uint32_t *parents = id_column_new(count);
    size_t retained_count = 0;
    for (uint32_t id = 1; id < count; id++) {
        uint32_t parent = calls->items[id].parent;
        parents[id] = is_wrapper[parent] ? parents[parent] : parent;
        if (!is_wrapper[id])
            tree.children[retained_count++] = id;
    }
    for (size_t i = retained_count; i-- > 0;) {
        uint32_t id = tree.children[i];
        const struct step_call *call = &calls->items[id];
        tree.signatures[id] =
            mix_hash(mix_hash(tree.signatures[id], get_identity(call)), call->inputs);
        if (!step_call_is_gpu_event(call))
            tree.signatures[parents[id]] =
                mix_hash(tree.signatures[parents[id]], tree.signatures[id]);
    }
    tree.offsets = sort_ids_by_group(tree.children, retained_count, parents, count);
    return tree;
}

static struct siblings get_children(const struct tree *tree, uint32_t call)
{
    if (call == NO_ID)
        return (struct siblings){tree, tree->children, tree->partners, 0};
    uint32_t first = tree->offsets[call];
    return (struct siblings){tree, tree->children + first, tree->partners + first,
                             tree->offsets[call + 1] - first};
}

static void link_partners(const struct siblings *base, uint32_t i, const struct siblings *new,
                          uint32_t j)
{
    base->partners[i] = j;
    new->partners[j] = i;
}

static bool match_if_same(const struct siblings *base, uint32_t i, const struct siblings *new,
                          uint32_t j)
{
    bool is_same = get_match_key(base, i, SAME_SUBTREE) == get_match_key(new, j, SAME_SUBTREE);
    if (is_same)
        link_partners(base, i, new, j);
    return is_same;
}

/* Returns how many were matched. */
static uint32_t match_ends(const struct siblings *base, const struct siblings *new)
{
    uint32_t max_count = base->count < new->count ? base->count : new->count;
    uint32_t prefix_count = 0;
    uint32_t suffix_count = 0;
    while (prefix_count < max_count && match_if_same(base, prefix_count, new, prefix_count))
        prefix_count++;
    while (prefix_count + suffix_count < max_count &&
           match_if_same(base, base->count - 1 - suffix_count, new, new->count - 1 - suffix_count))
        suffix_count++;
    return prefix_count + suffix_count;
}

/* The base's unmatched calls with one match key. */
struct match_queue {
    uint32_t first;
    int64_t surplus; /* their count minus that of the new input */
};

static void match_in_order(const struct siblings *base, const struct siblings *new,
                           enum match_level level, bool only_balanced)
{
    SCOPED(id_map_free) struct id_map queue_ids = {};
    SCOPED_FREE struct match_queue *queues = xcalloc(base->count, sizeof(*queues));
    SCOPED_FREE uint32_t *next_in_queue = id_column_new(base->count);
    for (uint32_t i = base->count; i-- > 0;) {
        if (base->partners[i] != NO_ID)
            continue;
        uint32_t queue = id_map_get(&queue_ids, get_match_key(base, i, level));
        if (queue == NO_ID) {
            queue = (uint32_t)queue_ids.count;
            id_map_put(&queue_ids, get_match_key(base, i, level), queue);
        } else {
            next_in_queue[i] = queues[queue].first;
        }
        queues[queue].first = i;
        queues[queue].surplus++;
    }

    SCOPED_FREE uint32_t *queue_indices = id_column_new(new->count);
    for (uint32_t j = 0; j < new->count; j++) {
        if (new->partners[j] == NO_ID)
            queue_indices[j] = id_map_get(&queue_ids, get_match_key(new, j, level));
        if (queue_indices[j] != NO_ID)
            queues[queue_indices[j]].surplus--;
    }
    for (uint32_t j = 0; j < new->count; j++) {
        struct match_queue *queue = queue_indices[j] != NO_ID ? &queues[queue_indices[j]] : nullptr;
        if (queue == nullptr || queue->first == NO_ID || (only_balanced && queue->surplus != 0))
            continue;
        link_partners(base, queue->first, new, j);
        queue->first = next_in_queue[queue->first];
    }
}

static void match_replaced(const struct siblings *base, const struct siblings *new)
{
    for (uint32_t j = 0; j < new->count; j++) {
        if (new->partners[j] != NO_ID || (j > 0 && new->partners[j - 1] == NO_ID))
            continue;
        uint32_t i = j > 0 ? new->partners[j - 1] + 1 : 0;
        if (i == base->count || base->partners[i] != NO_ID)
            continue;
        bool has_same_successor =
            j + 1 == new->count ? i + 1 == base->count : new->partners[j + 1] == i + 1;
        if (has_same_successor &&
            base->tree->calls[base->calls[i]].kind == new->tree->calls[new->calls[j]].kind)
            link_partners(base, i, new, j);
    }
}

/* Returns the index of the first unmatched kernel from `index` on, or else `siblings->count`. */
static uint32_t find_unmatched_kernel(const struct siblings *siblings, uint32_t index)
{
    while (index < siblings->count &&
           (siblings->partners[index] != NO_ID ||
            siblings->tree->calls[siblings->calls[index]].kind != NODE_KERNEL))
        index++;
    return index;
}

static uint32_t count_unmatched_kernels(const struct siblings *siblings)
{
    uint32_t count = 0;
    for (uint32_t index = 0; (index = find_unmatched_kernel(siblings, index)) < siblings->count;
         index++)
        count++;
    return count;
}

/* Vendors implement one operator with kernels of different names, and not always with the same
 * memsets. */
static void match_kernels(const struct siblings *base, const struct siblings *new)
{
    uint32_t count = count_unmatched_kernels(base);
    if (count != count_unmatched_kernels(new))
        return;
    for (uint32_t i = 0, j = 0; count > 0; count--) {
        i = find_unmatched_kernel(base, i);
        j = find_unmatched_kernel(new, j);
        link_partners(base, i, new, j);
    }
}

static void match_siblings(const struct siblings *base, const struct siblings *new)
{
    uint32_t matched = match_ends(base, new);
    if (matched == base->count || matched == new->count)
        return;
    match_in_order(base, new, SAME_NAME, true);
    match_in_order(base, new, SAME_SUBTREE, false);
    match_in_order(base, new, SAME_INPUTS, false);
    match_in_order(base, new, SAME_NAME, false);
    match_kernels(base, new);
    match_replaced(base, new);
}

static enum pairing classify_pair(const struct step_call *base, const struct step_call *new,
                                  uint32_t no_inputs)
{
    if (get_identity(base) != get_identity(new))
        return PAIRING_REPLACED;
    bool are_known = base->inputs != no_inputs && new->inputs != no_inputs;
    return are_known && base->inputs != new->inputs ? PAIRING_OTHER_INPUTS : PAIRING_SAME;
}

/* Adds the unmatched calls of `base` from `*next` up to `end`. */
static void add_removed(call_pair_list *pairs, uint32_t parent, const struct siblings *base,
                        uint32_t *next, uint32_t end)
{
    for (; *next < end; ++*next) {
        if (base->partners[*next] == NO_ID)
            ARRAY_PUSH(*pairs,
                       (struct call_pair){parent, {base->calls[*next], NO_ID}, PAIRING_REMOVED});
    }
}

static void add_pairs(call_pair_list *pairs, uint32_t parent, const struct siblings *base,
                      const struct siblings *new, uint32_t no_inputs)
{
    uint32_t next_of_base = 0;
    for (uint32_t j = 0; j < new->count; j++) {
        uint32_t i = new->partners[j];
        struct call_pair pair = {parent, {NO_ID, new->calls[j]}, PAIRING_ADDED};
        if (i < base->count) {
            add_removed(pairs, parent, base, &next_of_base, i);
            pair.calls[BASE] = base->calls[i];
            pair.pairing = classify_pair(&base->tree->calls[pair.calls[BASE]],
                                         &new->tree->calls[pair.calls[NEW]], no_inputs);
        }
        ARRAY_PUSH(*pairs, pair);
    }
    add_removed(pairs, parent, base, &next_of_base, base->count);
}

call_pair_list alignment_pair_calls(const step_call_list calls[OPERAND_COUNT], uint32_t no_inputs)
{
    struct tree trees[OPERAND_COUNT] = {build_tree(&calls[BASE], &calls[NEW]),
                                        build_tree(&calls[NEW], &calls[BASE])};
    call_pair_list pairs = {};
    ARRAY_PUSH(pairs, (struct call_pair){NO_ID, {0, 0}, PAIRING_SAME});
    for (uint32_t id = 0; id < pairs.count; id++) {
        struct siblings base = get_children(&trees[BASE], pairs.items[id].calls[BASE]);
        struct siblings new = get_children(&trees[NEW], pairs.items[id].calls[NEW]);
        match_siblings(&base, &new);
        add_pairs(&pairs, id, &base, &new, no_inputs);
    }
    for (enum operand operand = 0; operand < OPERAND_COUNT; operand++) {
        free(trees[operand].children);
        free(trees[operand].offsets);
        free(trees[operand].signatures);
        free(trees[operand].partners);
    }
    return pairs;
}
