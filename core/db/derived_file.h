/* A derived file is built once under a temporary name, and published atomically. */
#pragma once

#include "core/db/db.h"

/* In bytes. Each table takes at least one page, and larger pages are quicker to write and scan. */
enum page_size {
    SMALL_PAGES = 2048,
    LARGE_PAGES = 8192,
};

/* Starts the derived file `path`, with the tables of every file in schema/`schema_directory`/. */
[[nodiscard]] sqlite3 *derived_file_create(const char *path, const char *schema_directory,
                                           enum page_size page_bytes, struct error *err);
/* Closes `db`. If `status` is 0 it publishes the file; otherwise it leaves nothing behind.
 * Returns the overall status. */
[[nodiscard]] int derived_file_finish(sqlite3 *db, const char *path, int status, struct error *err);
