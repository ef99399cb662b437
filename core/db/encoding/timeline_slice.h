/* The contents of a timeline lane: spans, and at coarser levels of detail runs of short spans.
 *
 * Level L divides time into buckets of 2^L ns. The spans of a lane that lie entirely within one
 * bucket become one slice, and a span that crosses a bucket's edge stays as it is. So nothing is
 * dropped, a lane has about two slices per bucket at most, the busy time of each bucket stays
 * exact, and any level can be made from any finer one.
 *
 * In a lane, starts increase strictly and ends never decrease. */
#pragma once

#include "core/base/array.h"
#include "core/base/buffer.h"
#include "core/base/id_map.h"

/* Buckets of 13 days. */
constexpr int MAX_LEVEL = 50;

struct slice {
    int64_t start_ns;
    int64_t end_ns;
    int64_t busy_ns; /* the summed durations of its spans */
    uint32_t count;  /* of spans */

    /* Its longest span; the first of them if several tie. */
    int64_t longest_ns;
    uint32_t node;
    uint32_t name;
    uint8_t kind;  /* enum node_kind */
    uint8_t class; /* enum gpu_class, for GPU events */
};

typedef ARRAY(struct slice) slice_array;

/* The half-open interval [start_ns, end_ns). */
struct window {
    int64_t start_ns;
    int64_t end_ns;
};

/* The last nanosecond that it occupies. A span without duration occupies its start. */
static inline int64_t slice_last_ns(const struct slice *slice)
{
    return max_i64(slice->start_ns, slice->end_ns - 1);
}

/* Equal for slices of the same name, kind and class, within one trace. */
static inline uint64_t slice_name_key(const struct slice *slice)
{
    return id_pair(slice->name, slice->kind << 8 | slice->class);
}

/* How much of the time from `start_ns` to `end_ns` lies in the window. */
static inline int64_t window_overlap_ns(struct window window, int64_t start_ns, int64_t end_ns)
{
    return max_i64(0, min_i64(end_ns, window.end_ns) - max_i64(start_ns, window.start_ns));
}

/* The finest level at which a slice and the next in its lane become one. At most 63. */
static inline int slices_merge_level(const struct slice *slice, const struct slice *next)
{
    uint64_t differing_bits = (uint64_t)(slice->start_ns ^ slice_last_ns(next));
    return differing_bits == 0 ? 0 : 64 - __builtin_clzll(differing_bits);
}

/* Adds the next slice of a lane to `slices`, merging it with the last one where `level` requires
 * it. */
void slices_append(slice_array *slices, const struct slice *next, int level);

/* A packed slice is a byte (kind in bits 0-3, class in bits 4-5, bit 6 for a run) and then LEB128
 * numbers: its start since the previous start, its duration, its name, its node minus the previous
 * node modulo 2^32, and for a run count, busy_ns and longest_ns. The first slice of a chunk follows
 * a zeroed one. */
void slice_pack(struct buffer *packed, const struct slice *previous, const struct slice *slice);

/* Initialise it with a chunk's bytes and a zeroed slice. */
struct slice_unpacker {
    const uint8_t *next;
    const uint8_t *end;
    struct slice slice;
};

/* Decodes the next slice into `slice`. Returns false at the end of the bytes. */
bool slice_unpack(struct slice_unpacker *unpacker);
