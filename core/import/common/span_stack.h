/* The open spans of one row, and the rules that select the span that an end event closes.
 *
 * The candidates are the open spans that agree with the end's name, category and id, where it has
 * them. The innermost candidate is closed, except on a time-ordered row, whose spans may overlap
 * without nesting:
 * - GPU events of one stream end in the order in which they began.
 * - A PyTorch record_function range begins inside the Python frames of its __enter__ call and ends
 *   inside those of its __exit__ call.
 *
 * For each row: start_row, push and pop in event order, finish_row. */
#pragma once

#include "core/import/common/span_pairs.h"

struct open_span {
    const struct pair_event *begin;
    bool is_gpu_event;
    bool outlives_parent;  /* a range that began inside record_function's __enter__ */
    bool has_closed_range; /* an __exit__ frame, which closes at most one range */
};

struct span_stack {
    const struct trace *trace;
    uint32_t frame_category; /* both are NO_ID if the trace has no such string */
    uint32_t annotation_category;

    ARRAY(struct open_span) open; /* innermost last */
    bool is_gpu_row;
    bool is_time_ordered;
    bool has_record_function_frames;
    size_t row_frame_overlap_count;

    /* Ambiguous end events of all finished rows, by cause. */
    size_t frame_overlap_count;
    size_t gpu_overlap_count;
    size_t name_mismatch_count;
};

struct span_stack span_stack_create(const struct trace *trace);
void span_stack_start_row(struct span_stack *stack, bool is_time_ordered);
/* Borrows `begin` until the row is finished. */
void span_stack_push(struct span_stack *stack, const struct pair_event *begin);
/* Removes and returns the begin event that `end` closes. The stack must not be empty. */
const struct pair_event *span_stack_pop(struct span_stack *stack, const struct pair_event *end);
void span_stack_finish_row(struct span_stack *stack);
/* Adds a warning to `trace` for each cause of ambiguous end events. */
void span_stack_report_ambiguity(const struct span_stack *stack, struct trace *trace);
void span_stack_free(struct span_stack *stack);
