/* Predicts the memory that the analysis of a trace will need, while the trace is being imported.
 * The stages after the import cannot be interrupted, so their memory is reserved in advance. */
#pragma once

#include "core/base/memory_task.h"
#include "core/trace/trace.h"

/* Of one attempt. Set `task`, and zero the rest. */
struct memory_watch {
    struct memory_task *task;
    size_t seen_spans;
    size_t gpu_spans; /* among those */
};

/* Reserves what the analysis of `trace` will add, and calls memory_task_check(). `watch` may be
 * nullptr. */
[[nodiscard]] int memory_watch_check(struct memory_watch *watch, const struct trace *trace,
                                     struct error *err);
