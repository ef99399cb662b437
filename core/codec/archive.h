/* The files inside a zip or tar archive (plain, gzip, zstd, xz or bzip2), one after another, in
 * fixed memory. A member's name is a label: nothing here creates a file or follows a link.
 * Corruption is ERROR_BAD_INPUT. A reader belongs to the thread that opened it. */
#pragma once

#include "core/base/sink.h"

#include <stdint.h>

struct archive_limits {
    int64_t max_members;        /* of any kind, directories too */
    int64_t max_expanded_bytes; /* all members together */
};

struct archive_reader;

/* nullptr if the file's content is not an archive. */
struct archive_reader *archive_reader_open(const char *path, const struct archive_limits *limits);
void archive_reader_close(struct archive_reader *reader);

/* Moves to the next member that is no directory: 1, 0 at the end, or -1, after which nothing more
 * can be read. `name` is valid until the next call. */
[[nodiscard]] int archive_reader_next(struct archive_reader *reader, const char **name,
                                      struct error *err);
/* The size in the current member's header, or 0. It is not verified. */
int64_t archive_reader_get_declared_bytes(const struct archive_reader *reader);
/* Streams that member. After a failure the next member may still be readable. If the archive is
 * truncated within it, this writes the available bytes, and the next archive_reader_next() reports
 * the truncation. */
[[nodiscard]] int archive_reader_copy(struct archive_reader *reader, const struct sink *sink,
                                      struct error *err);
/* True after a failure that also invalidates the members read so far: the archive exceeds a limit,
 * or a checksum over all of it is wrong. */
bool archive_reader_is_rejected(const struct archive_reader *reader);
