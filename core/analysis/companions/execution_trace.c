#include "core/import/execution_trace/execution_trace.h"

#include "core/analysis/companions/companion.h"
#include "core/analysis/companions/joins.sql.h"
#include "core/base/text.h"
#include "core/db/session.h"
#include "core/db/writer.h"
#include "core/trace/args.h"
#include "schema/companion/tables.h"

#include <inttypes.h>

/* Calls of another run with the same process id match only by chance. */
constexpr int MIN_MATCH_PERCENT = 90;

static void write_calls(const void *companion, struct db_writer *writer)
{
    const struct execution_trace *execution = companion;
    for (size_t i = 0; i < execution->calls.count; i++) {
        const struct execution_call *call = &execution->calls.items[i];
        DB_INSERT(writer, companion_execution_calls, .record_function = call->record_function,
                  .name = call->name, .inputs = call->inputs, .outputs = call->outputs);
    }
    for (uint32_t id = 0; id < string_pool_count(&execution->texts); id++)
        DB_INSERT(writer, companion_execution_texts, .id = id,
                  .text = string_pool_text(&execution->texts, id));
}

/* A span, and the operands to add to its arguments. */
struct match {
    uint32_t node;
    uint32_t inputs; /* in `join.texts` */
    uint32_t outputs;
};

struct join {
    struct trace *trace;
    struct id_map node_of_id; /* by record function id */
    struct string_pool texts;
    ARRAY(struct match) matches;
    size_t shared_count;   /* calls whose id is in both files */
    size_t matching_count; /* and whose name is the same, and shapes too where both have them */
};

static const char *get_args_text(const struct trace *trace, uint32_t node)
{
    return string_pool_text(&trace->args, trace->nodes.args[node]);
}

static void index_spans(struct join *join)
{
    const struct nodes *nodes = &join->trace->nodes;
    for (uint32_t node = 0; nodes->record_function != nullptr && node < nodes->count; node++) {
        bool is_call = nodes->kind[node] == NODE_OPERATOR || nodes->kind[node] == NODE_ANNOTATION;
        if (is_call && nodes->record_function[node] > 0)
            id_map_put(&join->node_of_id, (uint64_t)nodes->record_function[node], node);
    }
}

static const char *find_shapes(const char *args)
{
    return strstr(args, "\"Input Dims\":");
}

static bool shapes_match(const char *recorded, const char *added)
{
    recorded = find_shapes(recorded);
    added = find_shapes(added);
    if (recorded == nullptr || added == nullptr)
        return true;
    size_t key_length = strcspn(added, "[");
    size_t length = key_length + strspn(added + key_length, "[],0123456789");
    /* Exclude the comma before the next key. */
    return strncmp(recorded, added, length - (added[length - 1] == ',')) == 0;
}

static void compare_call(struct join *join, const struct execution_call_texts_row *call)
{
    uint32_t node = id_map_get(&join->node_of_id, (uint64_t)call->record_function);
    if (node == NO_ID)
        return;
    join->shared_count++;
    if (!text_equals(node_name(join->trace, node), call->name))
        return;
    join->matching_count += shapes_match(get_args_text(join->trace, node), call->inputs);
    struct match match = {
        .node = node,
        .inputs = string_pool_intern_text(&join->texts, call->inputs),
        .outputs = string_pool_intern_text(&join->texts, call->outputs),
    };
    ARRAY_PUSH(join->matches, match);
}

static void merge_args(struct join *join, uint32_t node, uint32_t text)
{
    struct trace *trace = join->trace;
    uint32_t added = string_pool_intern_text(&trace->args, string_pool_text(&join->texts, text));
    trace->nodes.args[node] = args_merge(trace, trace->nodes.args[node], added);
}

/* Operands that the profiler recorded take precedence. */
static void apply_matches(struct join *join)
{
    for (size_t i = 0; i < join->matches.count; i++) {
        const struct match *match = &join->matches.items[i];
        if (find_shapes(get_args_text(join->trace, match->node)) == nullptr)
            merge_args(join, match->node, match->inputs);
        if (strstr(get_args_text(join->trace, match->node), "\"Output Dims\":") == nullptr)
            merge_args(join, match->node, match->outputs);
    }
}

static void finish_join(struct join *join, const char *file_name)
{
    struct trace *trace = join->trace;
    if (join->node_of_id.count == 0) {
        trace_note(trace,
                   "The execution trace %s was not used: the operators here have no \"Record "
                   "function id\" to join it by. Record both in one profile.",
                   file_name);
    } else if (join->shared_count == 0) {
        trace_note(trace, "The execution trace %s was not used: it covers other steps.", file_name);
    } else if (100 * join->matching_count < MIN_MATCH_PERCENT * join->shared_count) {
        trace_note(trace,
                   "The execution trace %s was not used: only %zu of the %zu calls that share an "
                   "id have the same name and shapes, so it is from another run.",
                   file_name, join->matching_count, join->shared_count);
    } else {
        apply_matches(join);
        trace_note(trace,
                   "Joined the execution trace %s: %zu of %zu operators and annotations have its "
                   "inputs and outputs.",
                   file_name, join->matches.count, join->node_of_id.count);
    }
}

static void free_join(struct join *join)
{
    id_map_free(&join->node_of_id);
    string_pool_free(&join->texts);
    ARRAY_FREE(join->matches);
}

static int join_calls(sqlite3 *db, struct trace *trace, struct error *err)
{
    SCOPED(free_join) struct join join = {.trace = trace};
    index_spans(&join);
    DB_SESSION(session, db, err);
    DB_FOR_EACH(call, &session, execution_call_texts)
        compare_call(&join, &call);
    DB_FOR_EACH(info, &session, companion_file_name)
        finish_join(&join, info.file_name);
    return db_session_get_status(&session);
}

const struct companion_handler execution_trace_handler = {
    .type = &execution_trace_companion,
    .write = write_calls,
    .join = join_calls,
};
