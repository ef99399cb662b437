#include "core/import/common/span_stack.h"

#include "core/base/text.h"
#include "core/import/common/occurrences.h"

/* A depth counts open spans from the innermost, which has depth 0. */
constexpr size_t NO_DEPTH = SIZE_MAX;
/* Bounds the cost of one end event. */
constexpr size_t MAX_SEARCH_DEPTH = 256;
/* From the built-in call that ends a range up to __exit__, through a __torch_function__ mode. */
constexpr size_t MAX_EXIT_FRAME_DEPTH = 8;

static struct open_span *get_span(const struct span_stack *stack, size_t depth)
{
    return &stack->open.items[stack->open.count - 1 - depth];
}

static bool is_searchable(const struct span_stack *stack, size_t depth)
{
    return depth < stack->open.count && depth < MAX_SEARCH_DEPTH;
}

static const char *get_name(const struct span_stack *stack, size_t depth)
{
    return trace_string(stack->trace, get_span(stack, depth)->begin->name);
}

static bool is_frame(const struct span_stack *stack, size_t depth)
{
    return get_span(stack, depth)->begin->category == stack->frame_category;
}

static bool is_annotation(const struct span_stack *stack, size_t depth)
{
    return get_span(stack, depth)->begin->category == stack->annotation_category;
}

/* Whether the span is the native call that begins a range. */
static bool is_enter_call(const struct span_stack *stack, size_t depth)
{
    const char *name = get_name(stack, depth);
    return text_starts_with(name, "<built-in method _record_function_enter") ||
           text_starts_with(name, "profiler::_record_function_enter") ||
           text_starts_with(name,
                            "<built-in method __enter__ of torch._C._profiler.RecordFunctionFast");
}

/* If the innermost span is the native call that ends a range, returns its __exit__ frame. */
static struct open_span *find_exit_frame(const struct span_stack *stack)
{
    const char *name = get_name(stack, 0);
    if (text_starts_with(name,
                         "<built-in method __exit__ of torch._C._profiler.RecordFunctionFast"))
        return get_span(stack, 0);
    /* An operator overload, such as _record_function_exit._RecordFunction, has an empty name. */
    if (!text_starts_with(name, "<built-in method  of ") &&
        !text_starts_with(name, "<built-in method _record_function_exit") &&
        !text_starts_with(name, "profiler::_record_function_exit"))
        return nullptr;
    for (size_t depth = 1; depth < stack->open.count && depth <= MAX_EXIT_FRAME_DEPTH; depth++) {
        const char *caller = get_name(stack, depth);
        if (text_ends_with(caller, "): __exit__") && strstr(caller, "profiler.py(") != nullptr)
            return get_span(stack, depth);
    }
    return nullptr;
}

/* The depth of the range that ends inside the innermost span, or NO_DEPTH. */
static size_t find_exiting_range(struct span_stack *stack)
{
    struct open_span *exit_frame = find_exit_frame(stack);
    if (exit_frame == nullptr || exit_frame->has_closed_range)
        return NO_DEPTH;
    exit_frame->has_closed_range = true;
    stack->has_record_function_frames = true;
    /* Ranges and operators nest among themselves. A range's __enter__ may be unrecorded. */
    for (size_t depth = 1; is_searchable(stack, depth); depth++) {
        if (!is_frame(stack, depth))
            return depth;
    }
    return NO_DEPTH;
}

/* An annotation directly inside a built-in call is a C++ scope, which nests. */
static bool can_annotation_outlive_frame(const struct span_stack *stack)
{
    return stack->open.count > 1 && is_annotation(stack, 0) && is_frame(stack, 1) &&
           !text_starts_with(get_name(stack, 1), "<built-in ");
}

/* For an end without name, category or id, on a time-ordered row of a trace with Python frames. */
static size_t select_host_span(struct span_stack *stack)
{
    size_t range_depth = find_exiting_range(stack);
    if (range_depth != NO_DEPTH)
        return range_depth;
    stack->row_frame_overlap_count += can_annotation_outlive_frame(stack);
    for (size_t depth = 0; is_searchable(stack, depth); depth++) {
        if (!get_span(stack, depth)->outlives_parent)
            return depth;
    }
    /* The range had no __exit__ call, so an earlier end event may have been its own. */
    stack->frame_overlap_count++;
    return 0;
}

static bool is_candidate(const struct pair_event *begin, const struct pair_event *end)
{
    return (end->name == EMPTY_STRING || end->name == begin->name) &&
           (end->category == EMPTY_STRING || end->category == begin->category) &&
           (end->id < 0 || begin->id < 0 || end->id == begin->id);
}

/* The depth of the earliest GPU event among the candidates, or NO_DEPTH. GPU annotations, too, may
 * overlap each other and GPU events partly, so any second candidate makes `end` ambiguous. */
static size_t select_gpu_event(struct span_stack *stack, const struct pair_event *end)
{
    size_t selected_depth = NO_DEPTH;
    size_t candidate_count = 0;
    for (size_t depth = 0; is_searchable(stack, depth); depth++) {
        const struct open_span *span = get_span(stack, depth);
        if (!is_candidate(span->begin, end))
            continue;
        candidate_count += span->begin->time_ns < end->time_ns;
        if (span->is_gpu_event)
            selected_depth = depth;
    }
    stack->gpu_overlap_count += candidate_count > 1;
    return selected_depth;
}

static size_t find_innermost_candidate(const struct span_stack *stack, const struct pair_event *end)
{
    for (size_t depth = 0; is_searchable(stack, depth); depth++) {
        if (is_candidate(get_span(stack, depth)->begin, end))
            return depth;
    }
    return NO_DEPTH;
}

static size_t select_span(struct span_stack *stack, const struct pair_event *end)
{
    size_t depth = NO_DEPTH;
    if (stack->is_time_ordered && stack->is_gpu_row)
        depth = select_gpu_event(stack, end);
    if (depth != NO_DEPTH)
        return depth;
    bool is_anonymous = end->name == EMPTY_STRING && end->category == EMPTY_STRING && end->id < 0;
    if (is_anonymous && stack->is_time_ordered && stack->frame_category != NO_ID)
        return select_host_span(stack);

    depth = find_innermost_candidate(stack, end);
    if (depth != NO_DEPTH || end->name == EMPTY_STRING)
        return depth != NO_DEPTH ? depth : 0;
    depth = find_innermost_candidate(stack, &(struct pair_event){.name = end->name, .id = NO_LINK});
    stack->name_mismatch_count += depth == NO_DEPTH && stack->open.count > 1;
    return depth != NO_DEPTH ? depth : 0;
}

static uint32_t find_string(const struct trace *trace, const char *text)
{
    return string_pool_find(&trace->strings, text, strlen(text));
}

struct span_stack span_stack_create(const struct trace *trace)
{
    return (struct span_stack){
        .trace = trace,
        .frame_category = find_string(trace, "python_function"),
        .annotation_category = find_string(trace, "user_annotation"),
    };
}

void span_stack_start_row(struct span_stack *stack, bool is_time_ordered)
{
    stack->open.count = 0;
    stack->is_gpu_row = false;
    stack->is_time_ordered = is_time_ordered;
    stack->has_record_function_frames = false;
    stack->row_frame_overlap_count = 0;
}

void span_stack_push(struct span_stack *stack, const struct pair_event *begin)
{
    enum node_kind kind = begin->node != NO_ID ? stack->trace->nodes.kind[begin->node] : NODE_OTHER;
    bool is_gpu_event = node_kind_runs_on_gpu(kind);
    ARRAY_PUSH(stack->open, (struct open_span){.begin = begin, .is_gpu_event = is_gpu_event});
    stack->is_gpu_row |= is_gpu_event || kind == NODE_GPU_ANNOTATION;
    if (stack->frame_category != NO_ID && stack->open.count > 1 && !is_frame(stack, 0) &&
        is_enter_call(stack, 1) && !is_enter_call(stack, 0)) {
        get_span(stack, 0)->outlives_parent = true;
        stack->has_record_function_frames = true;
    }
}

const struct pair_event *span_stack_pop(struct span_stack *stack, const struct pair_event *end)
{
    size_t depth = select_span(stack, end);
    struct open_span *span = get_span(stack, depth);
    const struct pair_event *begin = span->begin;
    memmove(span, span + 1, depth * sizeof(*span));
    stack->open.count--;
    return begin;
}

void span_stack_finish_row(struct span_stack *stack)
{
    /* If the profiler recorded record_function's calls, all other annotations nest. */
    if (!stack->has_record_function_frames)
        stack->frame_overlap_count += stack->row_frame_overlap_count;
}

void span_stack_report_ambiguity(const struct span_stack *stack, struct trace *trace)
{
    REPORT_COUNT(trace_warn, trace, stack->frame_overlap_count,
                 "Found %zu ambiguous end event%s without a name or category, where an "
                 "annotation and Python frames are open together. They were paired as nested "
                 "spans; if they overlap partly, their durations are wrong. Write \"name\" or "
                 "\"cat\" in end events.");
    REPORT_COUNT(trace_warn, trace, stack->gpu_overlap_count,
                 "Found %zu ambiguous end event%s where GPU events or annotations overlap on one "
                 "stream. The earliest open GPU event was closed first, so durations may be "
                 "wrong. Write \"name\" in end events, and \"correlation\" in their arguments.");
    REPORT_COUNT(trace_warn, trace, stack->name_mismatch_count,
                 "Found %zu ambiguous end event%s whose name matches no open span. The innermost "
                 "span was closed, so its duration may be wrong.");
}

void span_stack_free(struct span_stack *stack)
{
    ARRAY_FREE(stack->open);
}
