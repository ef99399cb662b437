#include "core/db/early_sync.h"

#include "core/base/files.h"

static void *run_sync(void *state)
{
    struct early_sync *sync = state;
    sync->status = sync_path(sync->path, &sync->failure);
    return nullptr;
}

void early_sync_start(struct early_sync *sync, const char *path)
{
    if (sync->is_running && pthread_tryjoin_np(sync->thread, nullptr) != 0)
        return;
    sync->path = path;
    sync->is_running =
        sync->status == 0 && pthread_create(&sync->thread, nullptr, run_sync, sync) == 0;
}

int early_sync_end(struct early_sync *sync, struct error *err)
{
    if (sync->is_running)
        pthread_join(sync->thread, nullptr);
    sync->is_running = false;
    if (sync->status != 0)
        *err = sync->failure;
    return sync->status;
}
