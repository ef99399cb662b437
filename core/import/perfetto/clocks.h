/* Brings the timestamps of a Perfetto trace's clocks onto one, by the snapshots read so far.
 * Zeroed structs are empty. */
#pragma once

#include "core/base/id_map.h"
#include "core/codec/protobuf_reader.h"

/* From this clock value on, adding the offset gives the trace's time. */
struct clock_point {
    int64_t clock_ns;
    int64_t offset_ns;
};

typedef ARRAY(struct clock_point) clock_history;

/* A clock that only one packet sequence knows. */
struct sequence_clock {
    bool is_incremental;
    int64_t unit_ns;
    int64_t latest_ns;
    uint32_t global_clock; /* which its snapshot read as well; 0 if none */
    int64_t offset_ns;     /* to that clock */
};

struct perfetto_clocks {
    uint32_t trace_clock; /* 0 until the first snapshot or timestamp chooses it */
    struct id_map history_of_clock;
    ARRAY(clock_history) histories;
    struct id_map by_sequence_and_id;
    ARRAY(struct sequence_clock) sequence_clocks;
};

void perfetto_clocks_add_snapshot(struct perfetto_clocks *clocks, uint32_t sequence,
                                  struct protobuf_reader snapshot);
/* `clock` is 0 for a packet that names none. Every timestamp must pass through, in the file's
 * order, since an incremental clock sums them. False if the clock is unknown or the time is out of
 * range. */
bool perfetto_clocks_convert(struct perfetto_clocks *clocks, uint32_t sequence, uint32_t clock,
                             uint64_t timestamp, int64_t *time_ns);
/* What to add to the trace's time to count from 1970; 0 if no snapshot has it. */
int64_t perfetto_clocks_get_epoch_offset_ns(const struct perfetto_clocks *clocks);
void perfetto_clocks_free(struct perfetto_clocks *clocks);
