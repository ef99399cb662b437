/* Any input must be imported or rejected, with the same result in chunks as in one write. What
 * imports must satisfy the builder's invariants, and analyse. */
#pragma once

#include "core/analysis/analyse.h"
#include "core/base/text.h"
#include "core/import/common/importer.h"
#include "tests/fuzz/require.h"
#include "tests/unit/import_support.h"

#include <stdio.h>

/* The trace or companion, which the caller frees; nullptr if `importer` does not take the bytes. */
static inline struct trace *checked_import(const struct importer *importer, const uint8_t *bytes,
                                           size_t length)
{
    if (length == 0 || !importer->sniff((const char *)bytes, length))
        return nullptr;
    struct buffer file = {};
    buffer_append(&file, bytes, length);
    struct import_options options = {
        .max_text_bytes = 1 << 20,
        .max_event_bytes = length % 4 == 1 ? 300 : 0,
        .part = length % 8 == 2,
    };
    char *chunked = describe_import(&file, &options, 1, 1 + length % 97);
    char *unchunked = describe_import(&file, &options, SIZE_MAX, SIZE_MAX);
    /* Where corruption to compressed data is noticed depends on the chunks. */
    require(text_equals(chunked, unchunked) || strstr(unchunked, "data is corrupt") != nullptr,
            chunked, unchunked);
    free(chunked);
    free(unchunked);

    struct trace *trace = trace_new();
    struct error err;
    int status = import_in_chunks(&file, &options, SIZE_MAX, SIZE_MAX, trace, &err);
    buffer_free(&file);
    if (status != 0) {
        trace_free(trace);
        return nullptr;
    }
    const char *violation = find_invariant_violation(trace);
    require(violation == nullptr, "an invariant violation", violation);
    if (trace->companion_type == nullptr)
        (void)trace_analyse(trace, nullptr, &err);
    return trace;
}
