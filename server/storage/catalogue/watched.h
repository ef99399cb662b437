/* The stored state of the watched directory: schema/catalogue/005_watched_files.sql. */
#pragma once

#include "server/storage/catalogue/catalogue.h"

struct watched_file {
    const char *path; /* relative to the watched directory */
    int64_t size_bytes;
    int64_t modified_ns;
    int64_t inode;

    bool is_done;
    int64_t attempts;
    int64_t last_error_kind;
};

/* Fills in the last three members. A file that has changed retains only its last error kind. */
[[nodiscard]] int catalogue_load_watched_file(struct catalogue *catalogue,
                                              struct watched_file *file, struct error *err);
[[nodiscard]] int catalogue_store_watched_file(struct catalogue *catalogue,
                                               const struct watched_file *file, struct error *err);

/* 1 if this content was ingested from this file before, at any path; 0; or -1. */
[[nodiscard]] int catalogue_was_ingested(struct catalogue *catalogue,
                                         const struct watched_file *file, const char *sha256,
                                         struct error *err);
/* Records that permanently, and binds `directory` to the run of `trace`, if that exists. */
[[nodiscard]] int catalogue_record_ingested(struct catalogue *catalogue,
                                            const struct watched_file *file, const char *sha256,
                                            const char *directory, int64_t trace,
                                            struct error *err);
/* The current name of the run that `directory` is bound to, or of the run named `directory`. If
 * there is none, or it is a saved baseline, an unused name based on `directory`. The caller frees
 * it. */
[[nodiscard]] char *catalogue_find_run_of_directory(struct catalogue *catalogue,
                                                    const char *directory, struct error *err);
