#include "core/analysis/timeline/lane_tables.h"

#include "schema/trace/tables.h"

/* An interval ends after this many spans of its lane or of the child lane. */
constexpr int INTERVAL_SPANS = 4096;
constexpr int MAX_STORED_NAMES = INTERVAL_SPANS / 8;
constexpr int CHUNK_BYTES = 1980; /* four to a page */
constexpr int SHRINK_FACTOR = 4;
constexpr int MAX_UNMERGED_SLICES =
    128; /* merging this many at each read costs no more than finding a level */

static void write_level(struct db_writer *writer, int64_t *chunk_count, uint32_t lane, int level,
                        const slice_array *slices)
{
    static const struct slice chunk_start;
    SCOPED(buffer_free) struct buffer packed = {};
    for (size_t i = 0; i < slices->count; i++) {
        const struct slice *slice = &slices->items[i];
        slice_pack(&packed, packed.length == 0 ? &chunk_start : slice - 1, slice);
        if (packed.length < CHUNK_BYTES && i + 1 < slices->count)
            continue;
        DB_INSERT(writer, trace_timeline_chunks, .id = ++*chunk_count, .lane = lane, .level = level,
                  .end_ns = slice->end_ns, .slices = {packed.bytes, packed.length});
        packed.length = 0;
    }
}

/* In place: the write index never passes the read index. */
static void coarsen_slices(slice_array *slices, int level)
{
    size_t count = slices->count;
    slices->count = 0;
    for (size_t i = 0; i < count; i++) {
        struct slice next = slices->items[i];
        slices_append(slices, &next, level);
    }
}

void lane_write_levels(struct db_writer *writer, int64_t *chunk_count, uint32_t lane,
                       slice_array *spans)
{
    write_level(writer, chunk_count, lane, 0, spans);

    /* Each pair of neighbours merges at one level, which gives every level's size in one pass. */
    size_t merges[64 + 1] = {};
    for (size_t i = 1; i < spans->count; i++)
        merges[slices_merge_level(&spans->items[i - 1], &spans->items[i])]++;

    size_t count = spans->count;
    for (int level = 1; level <= MAX_LEVEL && spans->count > MAX_UNMERGED_SLICES; level++) {
        count -= merges[level];
        if (count * SHRINK_FACTOR <= spans->count) {
            coarsen_slices(spans, level);
            write_level(writer, chunk_count, lane, level, spans);
        }
    }
}

/* INT64_MAX if too few slices remain. */
static int64_t find_interval_end_ns(struct slice_run run)
{
    bool has_enough = run.next != run.end && run.end - run.next > INTERVAL_SPANS;
    return has_enough ? run.next[INTERVAL_SPANS].start_ns : INT64_MAX;
}

static void write_interval_sums(struct db_writer *writer, uint32_t lane, struct window interval,
                                const struct lane_sums *sums)
{
    SCOPED(buffer_free) struct buffer packed = {};
    for (size_t i = 0; i < sums->sums.count; i++)
        span_sum_pack(&packed, &sums->sums.items[i]);
    DB_INSERT(writer, trace_timeline_sums, .lane = lane, .start_ns = interval.start_ns,
              .end_ns = interval.end_ns, .sums = {buffer_text(&packed), packed.length});
}

void lane_write_sums(struct db_writer *writer, uint32_t lane, struct slice_run spans,
                     struct slice_run children)
{
    SCOPED(lane_sums_free) struct lane_sums sums = {};
    for (struct window interval = {};; interval.start_ns = interval.end_ns) {
        slice_run_skip_before(&spans, interval.start_ns);
        slice_run_skip_before(&children, interval.start_ns);
        interval.end_ns = min_i64(find_interval_end_ns(spans), find_interval_end_ns(children));
        if (interval.end_ns == INT64_MAX || interval.end_ns <= interval.start_ns)
            break;
        lane_sums_measure(&sums, spans, children, interval, true);
        if (sums.sums.count <= MAX_STORED_NAMES)
            write_interval_sums(writer, lane, interval, &sums);
    }
}
