/* Which importer reads a file. */
#pragma once

#include "core/import/common/importer.h"

struct format {
    const struct importer *importer;
    bool is_companion;
    /* Optional. Applies a producer's conventions to the trace after `importer` has finished. */
    int (*convert)(struct trace *trace, const struct import_options *options, struct error *err);
};

/* The format of a file that starts with `head`. Without one it fails with what the file seems to
 * be, for which alone its name is used. */
[[nodiscard]] const struct format *format_detect(const char *head, size_t length,
                                                 const char *file_name, struct error *err);
