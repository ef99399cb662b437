/* Finds sequences of elementwise kernels on a stream that could be fused. Linear in the events. */
#include "core/analysis/hotspots/exclusive_time.h"
#include "core/base/algorithms.h"
#include "core/base/buffer.h"
#include "core/base/text.h"
#include "schema/trace/tables.h"

constexpr int MIN_ELEMENTWISE_KERNELS = 3;
constexpr int MAX_LISTED_OPERATORS = 8;
constexpr int MAX_STORED_CHAINS = 3;

/* Fusing removes the writing and re-reading of intermediate results: about half the traffic. */
constexpr double MAX_FUSABLE_FRACTION = 0.5;

enum fusion_kind {
    FUSION_UNCLASSIFIED,
    FUSION_NONE,
    FUSION_ELEMENTWISE,
    FUSION_REDUCTION, /* fuses with its neighbours, but does not make a chain */
};

/* Consecutive fusable kernels on one stream: indices in `events`, linked through `next`. */
struct kernel_run {
    uint32_t first;
    uint32_t last;
    uint32_t kernel_count;
    uint32_t elementwise_count;
    uint64_t key;
    int64_t exclusive_ns;
    int64_t longest_ns;
};

struct chain {
    struct kernel_run example;
    int64_t runs;
    int64_t fusable_ns;
};

struct chain_search {
    const struct trace *trace;
    struct exclusive_event *events;
    uint32_t *next;
    uint8_t *kind_of_name; /* enum fusion_kind */
    struct id_map chain_ids;
    ARRAY(struct chain) chains;
};

/* PyTorch's eager kernels, on CUDA and ROCm. A compiler's kernels are fused already. */
static enum fusion_kind get_fusion_kind(struct chain_search *search, uint32_t node)
{
    uint8_t *kind = &search->kind_of_name[search->trace->nodes.name[node]];
    if (*kind != FUSION_UNCLASSIFIED)
        return *kind;
    const char *name = node_name(search->trace, node);
    if (strstr(name, "elementwise_kernel") || strstr(name, "CatArrayBatchedCopy"))
        *kind = FUSION_ELEMENTWISE;
    else
        *kind = strstr(name, "at::native::reduce_kernel") ? FUSION_REDUCTION : FUSION_NONE;
    return *kind;
}

static void extend_run(struct chain_search *search, struct kernel_run *run, uint32_t index,
                       enum fusion_kind kind)
{
    const struct exclusive_event *event = &search->events[index];
    if (run->kernel_count++ == 0)
        run->first = index;
    else
        search->next[run->last] = index;
    run->last = index;
    run->elementwise_count += kind == FUSION_ELEMENTWISE;
    run->key = hash_combine(run->key, search->trace->nodes.name[event->node]);
    run->exclusive_ns += event->exclusive_ns;
    run->longest_ns = max_i64(run->longest_ns, event->exclusive_ns);
}

static void count_chain(struct chain_search *search, const struct kernel_run *run)
{
    uint32_t id = ARRAY_GET_OR_ADD(search->chains, &search->chain_ids, run->key,
                                   (struct chain){.example = *run});
    struct chain *chain = &search->chains.items[id];
    chain->runs++;
    /* The fused kernel is no faster than the slowest of its parts. */
    double fraction = 1 - (double)run->longest_ns / (double)run->exclusive_ns;
    fraction = fraction < MAX_FUSABLE_FRACTION ? fraction : MAX_FUSABLE_FRACTION;
    for (uint32_t index = run->first; index != NO_ID; index = search->next[index]) {
        struct exclusive_event *event = &search->events[index];
        event->fusable_ns = (int64_t)(fraction * (double)event->exclusive_ns);
        chain->fusable_ns += event->fusable_ns;
    }
}

static void end_run(struct chain_search *search, struct kernel_run *run)
{
    if (run->elementwise_count >= MIN_ELEMENTWISE_KERNELS && run->exclusive_ns > 0)
        count_chain(search, run);
    *run = (struct kernel_run){};
}

static void find_chains(struct chain_search *search, size_t event_count)
{
    const struct trace *trace = search->trace;
    SCOPED_FREE struct kernel_run *runs = xcalloc(trace->tracks.count, sizeof(*runs));
    for (uint32_t index = 0; index < event_count; index++) {
        const struct exclusive_event *event = &search->events[index];
        struct kernel_run *run = &runs[trace->nodes.track[event->node]];
        bool is_eligible = event->is_typical && !(trace->nodes.flags[event->node] & NODE_RECOMPUTE);
        enum fusion_kind kind = is_eligible ? get_fusion_kind(search, event->node) : FUSION_NONE;
        if (kind != FUSION_NONE)
            extend_run(search, run, index, kind);
        else if (run->kernel_count > 0)
            end_run(search, run);
    }
    for (size_t track = 0; track < trace->tracks.count; track++)
        end_run(search, &runs[track]);
}

static void write_chain(struct db_writer *writer, const struct chain_search *search,
                        const struct chain *chain)
{
    const struct nodes *nodes = &search->trace->nodes;
    SCOPED(buffer_free) struct buffer operators = {};
    uint32_t module = MODULE_OUTSIDE;
    uint32_t position = 0;
    for (uint32_t i = chain->example.first; i != NO_ID; i = search->next[i], position++) {
        uint32_t node = search->events[i].node;
        if (position == chain->example.kernel_count / 2)
            module = nodes->module[node];
        if (position == MAX_LISTED_OPERATORS && operators.length > 0)
            buffer_append_text(&operators, ", ...");
        if (position >= MAX_LISTED_OPERATORS || nodes->op[node] == NO_ID)
            continue;
        const char *name = node_name(search->trace, nodes->op[node]);
        buffer_printf(&operators, "%s%s", operators.length > 0 ? ", " : "",
                      text_starts_with(name, "aten::") ? name + strlen("aten::") : name);
    }
    DB_INSERT(writer, trace_kernel_chains, .node = search->events[chain->example.first].node,
              .kernels = chain->example.kernel_count, .operators = buffer_text(&operators),
              .module = module, .runs = chain->runs, .fusable_ns = chain->fusable_ns);
}

static int compare_chains(const void *a, const void *b)
{
    const struct chain *first = a;
    const struct chain *second = b;
    int order = compare_i64(second->fusable_ns, first->fusable_ns);
    return order != 0 ? order : compare_i64(first->example.first, second->example.first);
}

void kernel_chains_write(const struct trace *trace, exclusive_event_list *events,
                         struct db_writer *writer)
{
    struct chain_search search = {
        .trace = trace,
        .events = events->items,
        .next = id_column_new(events->count),
        .kind_of_name = xcalloc(string_pool_count(&trace->strings), 1),
    };
    find_chains(&search, events->count);
    ARRAY_SORT(search.chains, compare_chains);

    for (size_t i = 0; i < search.chains.count && i < MAX_STORED_CHAINS; i++)
        write_chain(writer, &search, &search.chains.items[i]);
    free(search.next);
    free(search.kind_of_name);
    id_map_free(&search.chain_ids);
    ARRAY_FREE(search.chains);
}
