/* Splits a Perfetto file into its packets, and opens the compressed ones. Write the bytes to
 * `file`, and free it. */
#pragma once

#include "core/import/common/options.h"
#include "core/import/common/record_file.h"

/* Borrows a packet that is well formed at its top level. A failure ends the write. */
typedef int packet_receiver(void *state, struct protobuf_reader packet, struct error *err);

struct perfetto_packets {
    struct record_file file;
    packet_receiver *receive;
    void *state;
    const struct trace *trace;
    const struct import_options *options;
    int64_t expanded_bytes;
    size_t unchecked_bytes; /* since memory was last checked */
};

/* Whether a file begins with packets. */
bool perfetto_packets_sniff(const char *head, size_t length);
/* `packets` must not move afterwards. */
void perfetto_packets_init(struct perfetto_packets *packets, packet_receiver *receive, void *state,
                           const struct trace *trace, const struct import_options *options);
/* Counts bytes that decompression and interning produce, and fails past a limit. */
[[nodiscard]] int perfetto_packets_expand(struct perfetto_packets *packets, size_t length,
                                          struct error *err);
