/* The decoders that unpack.c chains. Each accepts any split of its input. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum decode_status {
    DECODE_CONTINUE, /* it needs more input, or more output space */
    DECODE_END,      /* a gzip member or zstd frame is complete and checked */
    DECODE_CORRUPT,  /* see `problem` */
};

/* A step advances `in` and `out` past the bytes consumed and produced. */
struct decode_io {
    const uint8_t *in;
    size_t in_bytes; /* below 4 GiB */
    uint8_t *out;
    size_t out_bytes;
    const char *problem;
};

struct decoder {
    const char *name;
    void *(*open)(void);
    enum decode_status (*step)(void *state, struct decode_io *io);
    /* After DECODE_END, resets the state for another member. nullptr if it needs nothing. */
    void (*restart)(void *state);
    void (*close)(void *state);
};

extern const struct decoder gzip_decoder;
/* One deflate stream in the zlib wrapper. The first step must include the 2-byte header. */
extern const struct decoder deflate_decoder;
extern const struct decoder zstd_decoder;
/* These give UTF-8, never end, and may leave up to 3 output bytes unused. An unpaired surrogate
 * becomes an invalid byte, which the reader of the text repairs and reports. */
extern const struct decoder utf16le_decoder;
extern const struct decoder utf16be_decoder;

static inline void decode_io_advance(struct decode_io *io, size_t read_bytes, size_t written_bytes)
{
    io->in += read_bytes;
    io->in_bytes -= read_bytes;
    io->out += written_bytes;
    io->out_bytes -= written_bytes;
}
