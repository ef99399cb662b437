/* The interface of an output format of the fused trace. */
#pragma once

#include "core/export/fuse/rank.h"

struct fuse_output {
    struct buffer pending; /* formats append here */
    struct sink sink;
    int64_t origin_ns;         /* the capture's time 0, since the Unix epoch */
    struct fuse_totals totals; /* of the ranks before this one */
};

[[nodiscard]] static inline int fuse_output_flush(struct fuse_output *output, struct error *err)
{
    size_t length = output->pending.length;
    output->pending.length = 0;
    return length > 0 ? sink_write(&output->sink, output->pending.bytes, length, err) : 0;
}

/* Flushes `pending` once it is large. Call it only between complete events. */
[[nodiscard]] static inline int fuse_output_drain(struct fuse_output *output, struct error *err)
{
    constexpr size_t min_flush_bytes = 256 * 1024;
    return output->pending.length < min_flush_bytes ? 0 : fuse_output_flush(output, err);
}

/* Unique in the file, and never 0. `flow_end` is an entry of `flow_ends`. */
static inline uint64_t fuse_get_flow_id(const struct fuse_output *output, uint32_t flow_end)
{
    return output->totals.arrows + flow_end / 2 + 1;
}

static inline bool is_flow_target(uint32_t flow_end)
{
    return flow_end % 2 == 1;
}

struct fuse_writer {
    void (*begin)(struct fuse_output *output);
    int (*write_rank)(struct fuse_output *output, const struct fused_rank *rank, struct error *err);
    const char *ending; /* the file's last bytes */
};

extern const struct fuse_writer fuse_json_writer;
extern const struct fuse_writer fuse_perfetto_writer;
