/* A lane's spans in a window, summed by name, and the encoding of timeline_sums.sums. The sums of
 * adjacent windows add up to those of their union. */
#pragma once

#include "core/base/id_map.h"
#include "core/db/encoding/timeline_slice.h"

struct span_sum {
    struct slice longest; /* the first, if several tie; without its start and end */
    int64_t count;
    int64_t total_ns; /* within the window */
    int64_t self_ns;  /* the part of total_ns that the child lane does not cover */
};

/* Zero-initialise it, and release it with lane_sums_free(). */
struct lane_sums {
    ARRAY(struct span_sum) sums; /* in the order of their first spans */
    struct id_map sum_of_name;
};

/* Slices in time order. */
struct slice_run {
    const struct slice *next;
    const struct slice *end;
};

struct slice_run slice_run_from_array(const slice_array *slices);

/* Advances `run` past the slices that end before `time_ns`. */
void slice_run_skip_before(struct slice_run *run, int64_t time_ns);
/* The time in `window` that the slices cover. Advances `run` past those that end earlier. */
int64_t slices_covered_ns(struct slice_run *run, struct window window);

/* Replaces `sums` with those of the spans that overlap `window`. If `is_continuation`, spans that
 * start before `window` add their time but are not counted again. */
void lane_sums_measure(struct lane_sums *sums, struct slice_run spans, struct slice_run children,
                       struct window window, bool is_continuation);
void span_sum_pack(struct buffer *packed, const struct span_sum *sum);
/* Replaces `sums` with the stored ones. They continue an earlier window. */
void lane_sums_unpack(struct lane_sums *sums, const uint8_t *bytes, size_t length);
void lane_sums_free(struct lane_sums *sums);
