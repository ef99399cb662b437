/* Reads the calls back out of the Perfetto trace that xpu_timer's converter writes, one rank of it.
 * Set `spans.trace` and `part`, and zero the rest. */
#pragma once

#include "core/import/perfetto/events.h"
#include "core/import/xpu_timer/spans.h"

struct xpu_converted {
    struct xpu_spans spans;
    uint32_t part;

    struct id_map ranks; /* a set */
    int64_t rank;
    uint64_t first_uuid; /* of that rank's tracks; 0 until it is found */

    /* The converter writes each slice's end right after its beginning. */
    enum {
        NOTHING_OPEN,
        RECORD_OPEN,
        HOST_CALL_OPEN,
        LAUNCH_OPEN,
    } open;
    const char *name;
    struct xpu_record record;
    struct xpu_host_call host_call;
    double rate; /* the record's TFLOPS/s or GiB/s, from its true duration */

    size_t restored_count;
    size_t ambiguous_count;
    size_t unpaired_count;
};

/* True for a track of the converter's, of any rank. */
bool xpu_converted_is_track(const struct perfetto_track *track);
/* As the members of struct perfetto_handler. */
bool xpu_converted_add_track(struct xpu_converted *converted, const struct perfetto_track *track);
void xpu_converted_add_event(struct xpu_converted *converted, const struct perfetto_event *event);
void xpu_converted_finish(struct xpu_converted *converted);
void xpu_converted_free(struct xpu_converted *converted);
