#include "core/codec/decoder.h"

#include <stdlib.h>
#include <zstd.h>

static void *zstd_open()
{
    ZSTD_DCtx *context = ZSTD_createDCtx();
    if (context == nullptr)
        abort(); /* out of memory: see core/base/memory.h */
    return context;
}

static enum decode_status zstd_step(void *state, struct decode_io *io)
{
    ZSTD_inBuffer in = {io->in, io->in_bytes, 0};
    ZSTD_outBuffer out = {io->out, io->out_bytes, 0};
    size_t result = ZSTD_decompressStream(state, &out, &in);
    decode_io_advance(io, in.pos, out.pos);
    if (ZSTD_isError(result)) {
        io->problem = ZSTD_getErrorName(result);
        return DECODE_CORRUPT;
    }
    return result == 0 ? DECODE_END : DECODE_CONTINUE;
}

static void zstd_close(void *state)
{
    ZSTD_freeDCtx(state);
}

const struct decoder zstd_decoder = {"zstd", zstd_open, zstd_step, nullptr, zstd_close};
