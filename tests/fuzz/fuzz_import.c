/* Any input must be imported or rejected, with the same result on the fast path in chunks as on the
 * slow path in one write. What imports must satisfy the builder's invariants, and analyse. */
#include "core/analysis/analyse.h"
#include "core/base/text.h"
#include "core/import/common/importer.h"
#include "tests/fuzz/require.h"
#include "tests/unit/import_support.h"

#include <stdio.h>

static void compare_paths(const struct buffer *file, struct import_options options)
{
    SCOPED_FREE char *fast = describe_import(file, &options, 1, 1 + file->length % 97);
    options.scanner = JSON_SCAN_PORTABLE;
    options.skip_event_cache = true;
    SCOPED_FREE char *slow = describe_import(file, &options, SIZE_MAX, SIZE_MAX);
    require(text_equals(fast, slow), fast, slow);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    SCOPED(buffer_free) struct buffer file = {};
    /* Corrupt compressed data is noticed at a point that depends on the chunks, and is not
     * compared. */
    bool is_json = length > 1 && (bytes[0] == '{' || bytes[0] == '[');
    buffer_append(&file, bytes, length);

    struct import_options options = {.max_text_bytes = 1 << 20};
    if (length % 4 == 0) {
        options.max_event_bytes = 600;
        options.max_header_bytes = 300;
        options.max_depth = 4;
    }
    if (is_json)
        compare_paths(&file, options);

    struct trace *trace = trace_new();
    struct error err;
    if (import_in_chunks(&file, &options, SIZE_MAX, SIZE_MAX, trace, &err) == 0) {
        const char *violation = find_invariant_violation(trace);
        require(violation == nullptr, "an invariant violation", violation);
        (void)trace_analyse(trace, nullptr, &err);
    } else if (is_json) {
        require(strstr(err.message, "byte ") != nullptr, "an error without an offset", err.message);
    }
    trace_free(trace);
    return 0;
}
