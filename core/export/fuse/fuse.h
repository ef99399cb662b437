/* The fused trace: a capture's ranks on one clock, for Perfetto and other Chrome trace viewers.
 *
 * Ranks are read from their derived files and written one after another, so memory follows the
 * largest rank and not their number. */
#pragma once

#include "core/base/rank_set.h"
#include "core/base/string_pool.h"
#include "core/query/query.h"

enum fuse_format {
    FUSE_CHROME_JSON,
    FUSE_PERFETTO,
};

struct fuse_options {
    enum fuse_format format;
    bool is_gzipped;
    struct rank_set ranks;
    int64_t start_ns; /* on the capture's clock */
    int64_t end_ns;
    struct string_pool categories; /* empty for all */
    bool only_communication;
    bool includes_python;
};

struct fuse_totals {
    uint64_t ranks;
    uint64_t spans;
    uint64_t arrows; /* flow events */
};

/* Sets all but the format and the compression from the parameters ranks, start_us, end_us,
 * categories, communication and python. Free the options even after a failure. */
[[nodiscard]] int fuse_options_parse(struct fuse_options *options, const struct query *query,
                                     struct error *err);
void fuse_options_free(struct fuse_options *options);

/* `capture` is a query on a capture. If `options` select no span, it fails with ERROR_BAD_REQUEST
 * and has written nothing to `sink`. */
[[nodiscard]] int fuse_capture(const struct query *capture, const struct fuse_options *options,
                               const struct sink *sink, struct fuse_totals *totals,
                               struct error *err);
