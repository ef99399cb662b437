#include "core/query/compare/tree_changes.h"

#include "core/base/sort.h"

#include "core/query/json_rows.h"

constexpr int MAX_NAMED_ANCESTORS = 4;

static const char *const pairing_names[] = {"same",  "other_inputs", "replaced",
                                            "added", "removed",      nullptr};
static const char *const kind_names[NODE_KIND_COUNT + 1] = {
    "root",   "python", "module", "annotation", "operator", "runtime",
    "driver", "kernel", "memcpy", "memset",     "gpu_mark", "other"};

static const struct json_layout call_change_layout = JSON_LAYOUT(
    struct call_change, JSON_FIELD(struct call_change, id),
    JSON_OPTIONAL_INT(struct call_change, parent), JSON_ENUM(struct call_change, kind, kind_names),
    JSON_FIELD(struct call_change, name), JSON_ENUM(struct call_change, status, pairing_names),
    JSON_FIELD(struct call_change, count), JSON_FIELD(struct call_change, base_us),
    JSON_FIELD(struct call_change, new_us), JSON_FIELD(struct call_change, change_us),
    JSON_OPTIONAL_INT(struct call_change, base_node),
    JSON_OPTIONAL_INT(struct call_change, new_node),
    JSON_FIELD(struct call_change, base_name, .is_omitted_if_zero = true),
    JSON_FIELD(struct call_change, base_inputs, .is_omitted_if_zero = true),
    JSON_FIELD(struct call_change, new_inputs, .is_omitted_if_zero = true));

const struct json_layout divergence_layout =
    JSON_LAYOUT(struct call_change, JSON_INLINED(struct call_change, id, call_change_layout),
                JSON_FIELD(struct call_change, path));

/* The sum of equivalent pairs of calls. */
struct branch {
    uint32_t parent; /* an earlier branch */
    enum pairing pairing;
    const struct step_call *examples[OPERAND_COUNT]; /* nullptr for the input that lacks it */
    int64_t count;
    int64_t time_ns[OPERAND_COUNT];
    bool is_in_divergence; /* an ancestor differs already */
    bool is_in_operator;
};

struct joint_tree {
    struct string_pool texts;
    step_call_list calls[OPERAND_COUNT];
    ARRAY(struct branch) branches;
    bool separates_instances;
};

static const struct step_call *get_example(const struct branch *branch)
{
    return branch->examples[branch->examples[NEW] != nullptr ? NEW : BASE];
}

static uint32_t add_branch(struct joint_tree *tree, struct branch branch)
{
    if (branch.parent != NO_ID) {
        const struct branch *parent = &tree->branches.items[branch.parent];
        branch.is_in_divergence = parent->is_in_divergence || parent->pairing != PAIRING_SAME;
        branch.is_in_operator =
            parent->is_in_operator || get_example(parent)->kind == NODE_OPERATOR;
    }
    ARRAY_PUSH(tree->branches, branch);
    return (uint32_t)tree->branches.count - 1;
}

static uint32_t get_branch(struct joint_tree *tree, struct string_pool *index,
                           struct branch prototype)
{
    if (tree->separates_instances)
        return add_branch(tree, prototype);
    uint32_t key[3 + 2 * OPERAND_COUNT] = {prototype.parent, prototype.pairing,
                                           get_example(&prototype)->kind};
    for (enum operand operand = 0; operand < OPERAND_COUNT; operand++) {
        const struct step_call *call = prototype.examples[operand];
        key[3 + 2 * operand] = call != nullptr ? call->key : NO_ID;
        key[4 + 2 * operand] =
            call && prototype.pairing == PAIRING_OTHER_INPUTS ? call->inputs : NO_ID;
    }
    uint32_t id = string_pool_intern(index, key, sizeof(key));
    return id < tree->branches.count ? id : add_branch(tree, prototype);
}

static void merge_pairs(struct joint_tree *tree, const call_pair_list *pairs)
{
    SCOPED(string_pool_free) struct string_pool index = {};
    SCOPED_FREE uint32_t *branch_ids = id_column_new(pairs->count);
    for (size_t id = 0; id < pairs->count; id++) {
        const struct call_pair *pair = &pairs->items[id];
        struct branch prototype = {
            .parent = pair->parent != NO_ID ? branch_ids[pair->parent] : NO_ID,
            .pairing = pair->pairing,
        };
        for (enum operand operand = 0; operand < OPERAND_COUNT; operand++) {
            if (pair->calls[operand] != NO_ID)
                prototype.examples[operand] = &tree->calls[operand].items[pair->calls[operand]];
        }
        branch_ids[id] = get_branch(tree, &index, prototype);
        struct branch *branch = &tree->branches.items[branch_ids[id]];
        branch->count++;
        for (enum operand operand = 0; operand < OPERAND_COUNT; operand++)
            branch->time_ns[operand] +=
                prototype.examples[operand] != nullptr ? prototype.examples[operand]->time_ns : 0;
    }
}

/* Leaves `tree` empty if `measure` is unavailable. */
static int build_tree(struct joint_tree *tree, const struct comparison *comparison,
                      enum measure measure, struct error *err)
{
    if (comparison_check_measure(comparison, measure) != nullptr)
        return 0;
    for (enum operand operand = 0; operand < OPERAND_COUNT; operand++) {
        if (step_calls_load(&tree->calls[operand], &comparison->inputs[operand], measure,
                            &tree->texts, err) != 0)
            return -1;
    }
    SCOPED_FREE call_pair_list pairs =
        alignment_pair_calls(tree->calls, string_pool_intern_text(&tree->texts, ""));
    merge_pairs(tree, &pairs);
    return 0;
}

static const char *get_label(const struct joint_tree *tree, const struct branch *branch,
                             const struct step_call *call)
{
    bool is_merged = branch->count > 1 && call->kind != NODE_RUNTIME;
    return string_pool_text(&tree->texts, is_merged ? call->key : call->name);
}

static char *copy_inputs(const struct joint_tree *tree, const struct step_call *call)
{
    return xstrdup(string_pool_text(&tree->texts, call->inputs));
}

static struct call_change describe_branch(const struct joint_tree *tree, uint32_t id)
{
    const struct branch *branch = &tree->branches.items[id];
    const struct step_call *base = branch->examples[BASE];
    const struct step_call *new = branch->examples[NEW];
    struct call_change row = {
        .id = id,
        .parent = branch->parent != NO_ID ? (int64_t)branch->parent : -1,
        .kind = get_example(branch)->kind,
        .name = xstrdup(get_label(tree, branch, get_example(branch))),
        .status = branch->pairing,
        .count = branch->count,
        .base_us = (double)branch->time_ns[BASE] / 1e3,
        .new_us = (double)branch->time_ns[NEW] / 1e3,
        .change_us = (double)(branch->time_ns[NEW] - branch->time_ns[BASE]) / 1e3,
        .base_node = base != nullptr && base->node != NO_ID ? (int64_t)base->node : -1,
        .new_node = new != nullptr && new->node != NO_ID ? (int64_t)new->node : -1,
    };
    if (base == nullptr || new == nullptr)
        return row;
    if (branch->pairing == PAIRING_REPLACED)
        row.base_name = xstrdup(get_label(tree, branch, base));
    if (branch->pairing == PAIRING_OTHER_INPUTS) {
        row.base_inputs = copy_inputs(tree, base);
        row.new_inputs = copy_inputs(tree, new);
    }
    return row;
}

/* Appends the labels of branch `id` and its ancestors below the step, outermost first. */
static void append_path(text_array *path, const struct joint_tree *tree, uint32_t id, int max_count)
{
    if (id == 0 || id == NO_ID || max_count == 0)
        return;
    const struct branch *branch = &tree->branches.items[id];
    append_path(path, tree, branch->parent, max_count - 1);
    ARRAY_PUSH(*path, xstrdup(get_label(tree, branch, get_example(branch))));
}

enum listing {
    ALL_CALLS,
    DIVERGENCES,
    DIVERGENCES_WITH_KERNELS
};

static bool is_listed(const struct branch *branch, enum listing listing)
{
    if (listing == ALL_CALLS)
        return true;
    bool is_operators_kernel =
        branch->is_in_operator && step_call_is_gpu_event(get_example(branch));
    return branch->pairing != PAIRING_SAME && !branch->is_in_divergence &&
           (listing == DIVERGENCES_WITH_KERNELS || !is_operators_kernel);
}

/* Appends one page to `rows`, and returns the total number of rows. */
static int64_t list_branches(call_change_list *rows, const struct joint_tree *tree,
                             enum listing listing, struct page page)
{
    SCOPED_FREE uint32_t *ids = id_column_new(tree->branches.count);
    SCOPED_FREE int64_t *order = xcalloc(tree->branches.count, sizeof(*order));
    size_t count = 0;
    for (uint32_t id = 0; id < tree->branches.count; id++) {
        const struct branch *branch = &tree->branches.items[id];
        const int64_t *time_ns = branch->time_ns;
        order[id] = listing == ALL_CALLS ? -(time_ns[BASE] + time_ns[NEW])
                                         : -llabs(time_ns[NEW] - time_ns[BASE]);
        /* A call on the host can outlast its parent by a rounding error. */
        if (listing == ALL_CALLS && branch->parent != NO_ID)
            order[id] = max_i64(order[id], order[branch->parent]);
        if (is_listed(branch, listing))
            ids[count++] = id;
    }
    sort_ids_by_i64(ids, count, order);

    for (size_t i = (size_t)page.offset; i < count && (int64_t)rows->count < page.limit; i++) {
        struct call_change row = describe_branch(tree, ids[i]);
        if (listing != ALL_CALLS)
            append_path(&row.path, tree, tree->branches.items[ids[i]].parent, MAX_NAMED_ANCESTORS);
        ARRAY_PUSH(*rows, row);
    }
    return (int64_t)count;
}

static void free_tree(struct joint_tree *tree)
{
    for (enum operand operand = 0; operand < OPERAND_COUNT; operand++)
        ARRAY_FREE(tree->calls[operand]);
    ARRAY_FREE(tree->branches);
    string_pool_free(&tree->texts);
}

int tree_changes_list_divergences(call_change_list *rows, const struct comparison *comparison,
                                  enum measure measure, struct error *err)
{
    SCOPED(free_tree) struct joint_tree tree = {};
    if (build_tree(&tree, comparison, measure, err) != 0)
        return -1;
    list_branches(rows, &tree, DIVERGENCES, (struct page){.limit = INT64_MAX});
    return 0;
}

static json_t *execute_list_query(const struct comparison *comparison, enum listing listing,
                                  bool separates_instances, struct error *err)
{
    SCOPED(free_tree) struct joint_tree tree = {.separates_instances = separates_instances};
    enum measure measure;
    struct page page;
    if (comparison_parse_measure(comparison, &measure, err) != 0 ||
        query_parse_page(&(struct query){.params = comparison->params}, &page, err) != 0 ||
        build_tree(&tree, comparison, measure, err) != 0)
        return nullptr;
    call_change_list rows = {};
    int64_t total = list_branches(&rows, &tree, listing, page);
    json_t *list = json_make_list(
        json_from_structs(listing == ALL_CALLS ? &call_change_layout : &divergence_layout, &rows),
        total);
    json_object_set_new(list, "unavailable",
                        json_text(comparison_check_measure(comparison, measure)));
    json_structs_free(&divergence_layout, &rows);
    return list;
}

json_t *tree_changes_query_tree(const struct comparison *comparison, struct error *err)
{
    bool separates_instances = false;
    if (query_parse_flag(&(struct query){.params = comparison->params}, "instances",
                         &separates_instances, err) != 0)
        return nullptr;
    return execute_list_query(comparison, ALL_CALLS, separates_instances, err);
}

json_t *tree_changes_query_divergences(const struct comparison *comparison, struct error *err)
{
    bool with_kernels = false;
    if (query_parse_flag(&(struct query){.params = comparison->params}, "kernels", &with_kernels,
                         err) != 0)
        return nullptr;
    return execute_list_query(comparison, with_kernels ? DIVERGENCES_WITH_KERNELS : DIVERGENCES,
                              false, err);
}
