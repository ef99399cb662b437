/* The free space on the data directory's disk, and a reserve of it.
 *
 * The catalogue needs free space to open, and to record a deletion. Without the reserve, a user
 * could not get out of a full disk by deleting runs. */
#pragma once

#include "server/storage/objects/file_store.h"

/* Both are -1 if the system does not report them. */
struct disk_space {
    int64_t size_bytes;
    int64_t available_bytes;
};

struct disk_space disk_get_space(const struct file_store *store);

/* Sets aside a few megabytes, or as many as there are. One thread at a time. */
void disk_fill_reserve(const struct file_store *store);
void disk_release_reserve(const struct file_store *store);
