#include "core/import/perfetto/clocks.h"

#include "core/base/algorithms.h"
#include "core/trace/builder.h"

#include <stdckdint.h>

/* Field numbers, by message. */
constexpr int SNAPSHOT_CLOCK = 1;
constexpr int SNAPSHOT_PRIMARY_CLOCK = 2;

constexpr int CLOCK_ID = 1;
constexpr int CLOCK_TIMESTAMP = 2;
constexpr int CLOCK_IS_INCREMENTAL = 3;
constexpr int CLOCK_UNIT_NS = 4;

/* Clock ids. */
constexpr int REALTIME = 1;
constexpr int BOOTTIME = 6;
constexpr int FIRST_SEQUENCE_CLOCK = 64;
constexpr int LAST_SEQUENCE_CLOCK = 127;

struct clock_sample {
    uint32_t clock;
    bool is_incremental;
    int64_t unit_ns;
    int64_t time_ns;
};

typedef ARRAY(struct clock_sample) sample_list;

static bool is_sequence_clock(uint32_t clock)
{
    return clock >= FIRST_SEQUENCE_CLOCK && clock <= LAST_SEQUENCE_CLOCK;
}

static bool add_offset(int64_t time_ns, int64_t offset_ns, int64_t *shifted_ns)
{
    return !ckd_add(shifted_ns, time_ns, offset_ns) && is_valid_time(*shifted_ns);
}

static bool scale_timestamp(uint64_t timestamp, int64_t unit_ns, int64_t *time_ns)
{
    return !ckd_mul(time_ns, timestamp, unit_ns) && is_valid_time(*time_ns);
}

static bool read_clock(struct protobuf_reader message, struct clock_sample *sample)
{
    *sample = (struct clock_sample){.unit_ns = 1};
    uint64_t timestamp = 0;
    for (struct protobuf_field field; protobuf_next(&message, &field);) {
        if (field.number == CLOCK_ID)
            sample->clock = (uint32_t)field.value;
        else if (field.number == CLOCK_TIMESTAMP)
            timestamp = field.value;
        else if (field.number == CLOCK_IS_INCREMENTAL)
            sample->is_incremental = field.value != 0;
        else if (field.number == CLOCK_UNIT_NS && (int64_t)field.value > 0)
            sample->unit_ns = (int64_t)field.value;
    }
    return sample->clock != 0 && scale_timestamp(timestamp, sample->unit_ns, &sample->time_ns);
}

static bool convert_global(const struct perfetto_clocks *clocks, uint32_t clock, int64_t clock_ns,
                           int64_t *time_ns)
{
    if (clock == clocks->trace_clock)
        return add_offset(clock_ns, 0, time_ns);
    uint32_t known = id_map_get(&clocks->history_of_clock, clock);
    if (known == NO_ID)
        return false;

    /* The last point at or before `clock_ns`, or else the first. */
    const clock_history *history = &clocks->histories.items[known];
    size_t low = 0;
    for (size_t high = history->count; high - low > 1;) {
        size_t middle = low + (high - low) / 2;
        if (history->items[middle].clock_ns <= clock_ns)
            low = middle;
        else
            high = middle;
    }
    return add_offset(clock_ns, history->items[low].offset_ns, time_ns);
}

static void add_point(struct perfetto_clocks *clocks, const struct clock_sample *sample,
                      int64_t trace_time_ns)
{
    uint32_t known = ARRAY_GET_OR_ADD(clocks->histories, &clocks->history_of_clock, sample->clock,
                                      (clock_history){});
    clock_history *history = &clocks->histories.items[known];
    if (history->count == 0 || ARRAY_LAST(*history).clock_ns < sample->time_ns)
        ARRAY_PUSH(*history,
                   (struct clock_point){sample->time_ns, trace_time_ns - sample->time_ns});
}

/* The global clock of a snapshot that best relates to the trace's clock; nullptr if it has none. */
static const struct clock_sample *find_anchor(const struct perfetto_clocks *clocks,
                                              const sample_list *samples)
{
    uint32_t best_clock = clocks->trace_clock != 0 ? clocks->trace_clock : BOOTTIME;
    const struct clock_sample *anchor = nullptr;
    for (size_t i = 0; i < samples->count; i++) {
        const struct clock_sample *sample = &samples->items[i];
        if (sample->clock == best_clock)
            return sample;
        bool is_known = id_map_get(&clocks->history_of_clock, sample->clock) != NO_ID;
        if (!is_sequence_clock(sample->clock) && (anchor == nullptr || is_known))
            anchor = sample;
    }
    return anchor;
}

static void set_sequence_clock(struct perfetto_clocks *clocks, uint32_t sequence,
                               const struct clock_sample *sample, const struct clock_sample *anchor)
{
    struct sequence_clock clock = {
        .is_incremental = sample->is_incremental,
        .unit_ns = sample->unit_ns,
        .latest_ns = sample->time_ns,
        .global_clock = anchor != nullptr ? anchor->clock : 0,
        .offset_ns = anchor != nullptr ? anchor->time_ns - sample->time_ns : 0,
    };
    uint64_t key = id_pair(sequence, sample->clock);
    uint32_t known =
        ARRAY_GET_OR_ADD(clocks->sequence_clocks, &clocks->by_sequence_and_id, key, clock);
    clocks->sequence_clocks.items[known] = clock;
}

void perfetto_clocks_add_snapshot(struct perfetto_clocks *clocks, uint32_t sequence,
                                  struct protobuf_reader snapshot)
{
    SCOPED_FREE sample_list samples = {};
    for (struct protobuf_field field; protobuf_next(&snapshot, &field);) {
        struct clock_sample sample;
        if (field.number == SNAPSHOT_CLOCK &&
            read_clock(protobuf_enter(&snapshot, &field), &sample))
            ARRAY_PUSH(samples, sample);
        if (field.number == SNAPSHOT_PRIMARY_CLOCK && clocks->trace_clock == 0 &&
            field.value < FIRST_SEQUENCE_CLOCK)
            clocks->trace_clock = (uint32_t)field.value;
    }
    const struct clock_sample *anchor = find_anchor(clocks, &samples);
    if (anchor != nullptr && clocks->trace_clock == 0)
        clocks->trace_clock = anchor->clock;
    int64_t now_ns = 0;
    bool is_synchronized =
        anchor != nullptr && convert_global(clocks, anchor->clock, anchor->time_ns, &now_ns);

    for (size_t i = 0; i < samples.count; i++) {
        const struct clock_sample *sample = &samples.items[i];
        if (is_sequence_clock(sample->clock))
            set_sequence_clock(clocks, sequence, sample, anchor);
        else if (is_synchronized && sample != anchor)
            add_point(clocks, sample, now_ns);
    }
}

static bool convert_sequence_clock(const struct perfetto_clocks *clocks,
                                   struct sequence_clock *clock, uint64_t timestamp,
                                   int64_t *time_ns)
{
    int64_t clock_ns;
    if (!scale_timestamp(timestamp, clock->unit_ns, &clock_ns) ||
        (clock->is_incremental && !add_offset(clock->latest_ns, clock_ns, &clock_ns)))
        return false;
    clock->latest_ns = clock_ns;
    return clock->global_clock != 0 && add_offset(clock_ns, clock->offset_ns, &clock_ns) &&
           convert_global(clocks, clock->global_clock, clock_ns, time_ns);
}

bool perfetto_clocks_convert(struct perfetto_clocks *clocks, uint32_t sequence, uint32_t clock,
                             uint64_t timestamp, int64_t *time_ns)
{
    if (is_sequence_clock(clock)) {
        uint32_t known = id_map_get(&clocks->by_sequence_and_id, id_pair(sequence, clock));
        return known != NO_ID &&
               convert_sequence_clock(clocks, &clocks->sequence_clocks.items[known], timestamp,
                                      time_ns);
    }
    if (clocks->trace_clock == 0)
        clocks->trace_clock = clock != 0 ? clock : BOOTTIME;
    return convert_global(clocks, clock != 0 ? clock : clocks->trace_clock, (int64_t)timestamp,
                          time_ns);
}

int64_t perfetto_clocks_get_epoch_offset_ns(const struct perfetto_clocks *clocks)
{
    uint32_t known = id_map_get(&clocks->history_of_clock, REALTIME);
    return known != NO_ID ? -clocks->histories.items[known].items[0].offset_ns : 0;
}

void perfetto_clocks_free(struct perfetto_clocks *clocks)
{
    for (size_t i = 0; i < clocks->histories.count; i++)
        ARRAY_FREE(clocks->histories.items[i]);
    ARRAY_FREE(clocks->histories);
    ARRAY_FREE(clocks->sequence_clocks);
    id_map_free(&clocks->history_of_clock);
    id_map_free(&clocks->by_sequence_and_id);
}
