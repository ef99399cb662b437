/* Any bytes that are taken for one of JAX's two formats must import or be rejected, with the same
 * result in chunks as in one write. Each part must satisfy the builder's invariants, and analyse.
 */
#include "core/analysis/analyse.h"
#include "core/base/text.h"
#include "tests/fuzz/require.h"
#include "tests/unit/import_support.h"

#include <stdio.h>

/* Returns the number of parts. */
static uint32_t analyse_part(const struct buffer *file, const struct import_options *options)
{
    struct trace *trace = trace_new();
    struct error err;
    uint32_t part_count = 0;
    if (import_in_chunks(file, options, SIZE_MAX, SIZE_MAX, trace, &err) == 0 &&
        text_equals(trace->info.format, "jax")) {
        const char *violation = find_invariant_violation(trace);
        require(violation == nullptr, violation, "");
        part_count = trace->info.part_count;
        (void)trace_analyse(trace, nullptr, &err);
    }
    trace_free(trace);
    return part_count;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    if (length == 0 || (bytes[0] != '\n' && bytes[0] != '{'))
        return -1;
    SCOPED(buffer_free) struct buffer file = {};
    buffer_append(&file, bytes, length);
    struct import_options options = {.file_name = length % 2 ? "rank1/host.xplane.pb" : "host"};

    char *unchunked = describe_import(&file, &options, SIZE_MAX, SIZE_MAX);
    char *chunked = describe_import(&file, &options, 1, 1 + length % 97);
    require(text_equals(unchunked, chunked), "the result depends on the chunks", "");
    free(unchunked);
    free(chunked);

    uint32_t part_count = analyse_part(&file, &options);
    if (part_count > 1) {
        options.part = part_count - 1;
        require(analyse_part(&file, &options) == part_count, "the last part differs", "");
    }
    return 0;
}
