/* Turns one rank's calls into spans. Set `trace` and zero the rest; add the calls in
 * any order, finish, and free. */
#pragma once

#include "core/import/xpu_timer/normalized_call.h"

struct xpu_spans {
    struct trace *trace;

    struct string_pool known_calls; /* details and a name */
    ARRAY(struct xpu_normalized_call) normalized_calls;
    struct buffer key;
    size_t invalid_time_count;
    bool has_transfers;
};

/* A Python function that xpu_timer watched, or a garbage collection. */
struct xpu_host_call {
    const char *name;
    int64_t start_ns;
    int64_t duration_ns;
    bool is_collection;
    uint32_t collected;
    uint32_t uncollectable;
};

/* `name` is bare, or nullptr until the .meta file is joined. */
void xpu_spans_add_record(struct xpu_spans *spans, const struct xpu_record *record,
                          const char *name);
void xpu_spans_add_host_call(struct xpu_spans *spans, const struct xpu_host_call *call);
/* `process` is -1 if unknown. */
void xpu_spans_finish(struct xpu_spans *spans, int64_t process);
void xpu_spans_free(struct xpu_spans *spans);
