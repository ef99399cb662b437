/* Progress reports and cancellation for long-running tasks. */
#pragma once

#include "core/base/error.h"

#include <stddef.h>

struct progress {
    /* Optional. `fraction` is from 0 to 1. Returns false to cancel the task. */
    bool (*report)(void *state, double fraction);
    void *state;
};

/* Fails with ERROR_CANCELLED if the task is cancelled. */
static inline int progress_report(const struct progress *progress, double fraction,
                                  struct error *err)
{
    if (progress == nullptr || progress->report == nullptr ||
        progress->report(progress->state, fraction))
        return 0;
    return error_set(err, ERROR_CANCELLED, "cancelled");
}
