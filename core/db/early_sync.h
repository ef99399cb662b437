/* Syncs a growing file on a background thread, so that the final sync is short. */
#pragma once

#include "core/base/error.h"

#include <pthread.h>

/* A zeroed one was never started; early_sync_end() then returns 0. */
struct early_sync {
    bool is_running;
    pthread_t thread;
    const char *path;
    int status;
    struct error failure;
};

/* Borrows `path`. May be called again as the file grows. Does nothing while a sync is running, or
 * if no thread can be created. */
void early_sync_start(struct early_sync *sync, const char *path);
/* Callers must handle a failure: the kernel reports a writeback error only once. */
[[nodiscard]] int early_sync_end(struct early_sync *sync, struct error *err);
