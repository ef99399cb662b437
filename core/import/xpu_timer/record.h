/* One call that xpu_timer timed (KernelTrace in its hook.proto). */
#pragma once

#include "core/codec/protobuf_reader.h"

/* The key of all its files: their ranks determine which belong together. */
#define XPU_TIMER_JOIN_KEY "xpu_timer"

enum xpu_call_type {
    XPU_UNKNOWN,
    XPU_MATMUL,
    XPU_GROUPED_MATMUL,
    XPU_ATTENTION,
    XPU_COLLECTIVE,
    XPU_MEMORY,
};

enum xpu_transfer {
    XPU_SEND = 1,
    XPU_RECEIVE = 2,
};

constexpr int XPU_LABEL_BYTES = 48;

struct xpu_numbers {
    int64_t items[4];
    int64_t count;
};

/* What is equal among repeated calls. Zero it with memset(): its bytes serve as a key. The labels
 * are printable ASCII. */
struct xpu_details {
    enum xpu_call_type type;
    bool is_host;
    int64_t code; /* which the rank's .meta file names; -1 if there is none */
    char dtype[XPU_LABEL_BYTES];

    struct xpu_numbers shape; /* b, m, n, k; or batch, queries, keys, heads times head size */
    struct xpu_numbers leading_dims;
    struct xpu_numbers strides;
    int32_t algorithm;
    char api[XPU_LABEL_BYTES];
    char transposes[XPU_LABEL_BYTES];
    double flops; /* of a grouped GEMM */

    uint64_t bytes;     /* copied or allocated; of a collective, one rank's shard */
    uint64_t bus_bytes; /* 0 if unknown */
    uint64_t communicator;
    uint64_t sequence;
    uint32_t ranks;
    uint32_t hosts;
    uint64_t transfer; /* enum xpu_transfer, or 0 */
    struct xpu_numbers grid;
    struct xpu_numbers block;
    char direction[XPU_LABEL_BYTES];
};

struct xpu_record {
    int64_t start_ns; /* since 1970; -1 if out-of-range */
    int64_t duration_ns;
    int64_t delay_ns; /* from the launch to the start */
    struct xpu_details details;
};

void xpu_record_read(struct xpu_record *record, struct protobuf_reader message);
/* `message` is that of `type`, such as a MatmulDebugData. */
void xpu_details_read(struct xpu_details *details, enum xpu_call_type type,
                      struct protobuf_reader message);
/* True if the message has the fields of a record, with their types. */
bool xpu_record_sniff(struct protobuf_reader message);

void xpu_numbers_add(struct xpu_numbers *numbers, int64_t value);
void xpu_label_set(char label[XPU_LABEL_BYTES], const char *bytes, size_t length);
/* -1 if no time is that large. */
int64_t xpu_convert_to_ns(uint64_t time_us);
/* Of a file named as in "00003-00008.timeline"; otherwise false. */
bool xpu_parse_file_name(const char *name, int64_t *rank, int64_t *world_size);
/* A kernel's name as the files have it, without the prefix that most share. */
const char *xpu_strip_name_prefix(const char *name);
