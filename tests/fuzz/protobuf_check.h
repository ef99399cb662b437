/* What the fuzz targets of the protobuf formats require of every file. */
#pragma once

#include "tests/fuzz/checked_import.h"

/* It must import or be rejected with an offset, the same in chunks as in one write, and satisfy the
 * builder's invariants. nullptr if it is rejected, or is no protobuf and not xpu_timer's names. */
static struct trace *import_checked(const uint8_t *bytes, size_t length, uint32_t part)
{
    if (length == 0 || (bytes[0] != '\n' && (bytes[0] < '0' || bytes[0] > '9')))
        return nullptr;
    const struct buffer file = {.bytes = (char *)bytes, .length = length};
    const struct import_options options = {
        .file_name = "00000-00002",
        .part = part,
        .max_text_bytes = 1 << 20,
        .max_event_bytes = length % 4 == 0 ? 600 : 0,
    };
    char *chunked = describe_import(&file, &options, 1, 1 + length % 97);
    char *unchunked = describe_import(&file, &options, SIZE_MAX, SIZE_MAX);
    require(text_equals(chunked, unchunked), chunked, unchunked);
    free(chunked);
    free(unchunked);

    struct trace *trace = trace_new();
    struct error err;
    if (import_in_chunks(&file, &options, SIZE_MAX, SIZE_MAX, trace, &err) != 0) {
        require(strstr(err.message, "byte ") != nullptr, "an error without an offset", err.message);
        trace_free(trace);
        return nullptr;
    }
    const char *violation = find_invariant_violation(trace);
    require(violation == nullptr, "an invariant violation", violation);
    return trace;
}
