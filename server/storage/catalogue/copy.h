/* The catalogue as a file, for backups. These take any version up to this release's and migrate
 * nothing, so a data directory can be backed up before it is upgraded. */
#pragma once

#include "server/storage/catalogue/catalogue.h"

/* Writes the catalogue at `path` as a consistent snapshot, without blocking a daemon that uses it.
 */
[[nodiscard]] int catalogue_write_snapshot(const char *path, const char *copy_path,
                                           struct error *err);
/* Whether that catalogue has the file now: 1, 0 or -1. */
[[nodiscard]] int catalogue_lists_file(const char *path, int64_t file, struct error *err);

struct catalogue_contents {
    int64_t version;
    int64_t run_count;
    char *identity; /* "" before version 3 */
    /* One file for each original, named "RUN/FILE". Each hash is safe as part of a path. */
    struct catalogue_rows rows;
};

/* Checks a copy's integrity too. Free the contents after a failure too. */
[[nodiscard]] int catalogue_read_contents(const char *copy_path,
                                          struct catalogue_contents *contents, struct error *err);
void catalogue_contents_free(struct catalogue_contents *contents);
/* Queues every ready trace of a copy, for a directory without the derived files. */
[[nodiscard]] int catalogue_requeue_ready_traces(const char *copy_path, struct error *err);
