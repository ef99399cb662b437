#include "core/trace/memory_validation.h"

#include "core/base/text.h"

constexpr int64_t MAX_BLOCK_BYTES = INT64_C(1) << 50;
constexpr int64_t MAX_SUM_BYTES = INT64_C(1) << 60;

static int64_t validate_total(int64_t bytes)
{
    return bytes >= 0 && bytes <= MAX_BLOCK_BYTES ? bytes : MEMORY_UNKNOWN;
}

void memory_events_validate(memory_events *events, struct trace *trace)
{
    size_t retained = 0;
    int64_t sum_bytes = 0;
    for (size_t i = 0; i < events->count; i++) {
        struct memory_event event = events->items[i];
        /* An out-of-memory event may have any size. */
        if (event.action != MEMORY_OOM) {
            if (event.bytes < 0 ||
                event.bytes > min_i64(MAX_BLOCK_BYTES, MAX_SUM_BYTES - sum_bytes))
                continue;
            sum_bytes += event.bytes;
        }
        event.allocated_bytes = validate_total(event.allocated_bytes);
        event.reserved_bytes = validate_total(event.reserved_bytes);
        events->items[retained++] = event;
    }
    size_t dropped = events->count - retained;
    events->count = retained;
    if (dropped > 0)
        trace_warn(
            trace,
            "Dropped %zu memory record%s whose size, time or device is missing or out of range; "
            "the memory metrics exclude them.",
            dropped, get_plural_suffix(dropped));
}
