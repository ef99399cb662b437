/* Takes an upload to disk as it arrives, in fixed memory: it hashes the bytes, and compresses them
 * unless they come compressed. The result does not depend on how they are split. */
#pragma once

#include "server/storage/objects/file_store.h"

struct spool;

[[nodiscard]] struct spool *spool_open(struct file_store *store, struct error *err);
[[nodiscard]] int spool_write(struct spool *spool, const void *bytes, size_t length,
                              struct error *err);
/* Frees the spool. On success the file is synced, and the caller must discard it in the end. */
[[nodiscard]] int spool_finish(struct spool *spool, struct spooled_file *file, struct error *err);
/* Frees the spool, which may be nullptr, and removes its file. */
void spool_discard(struct spool *spool);

/* Removes the file, if it is still in incoming/. A zeroed one is harmless. */
void spooled_file_discard(struct spooled_file *file);
