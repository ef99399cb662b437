#include "core/codec/decoder.h"

#include "core/base/memory.h"

#include <isa-l/igzip_lib.h>

struct isal {
    struct inflate_state inflate;
    /* Read here, since isal_inflate() forgets the flags of a header that arrives in chunks. */
    struct isal_gzip_header header;
    bool has_header;
};

static void isal_restart(void *state)
{
    struct isal *isal = state;
    isal_inflate_reset(&isal->inflate);
    isal->inflate.crc_flag = ISAL_GZIP_NO_HDR_VER;
    isal_gzip_header_init(&isal->header);
    isal->has_header = false;
}

static void *isal_open()
{
    struct isal *isal = xcalloc(1, sizeof(*isal));
    isal_inflate_init(&isal->inflate);
    isal_restart(isal);
    return isal;
}

static enum decode_status isal_step(void *state, struct decode_io *io)
{
    struct isal *isal = state;
    struct inflate_state *inflate = &isal->inflate;
    inflate->next_in = (uint8_t *)io->in;
    inflate->avail_in = (uint32_t)io->in_bytes;
    inflate->next_out = io->out;
    inflate->avail_out = (uint32_t)io->out_bytes;

    int status = ISAL_DECOMP_OK;
    if (!isal->has_header) {
        status = isal_read_gzip_header(inflate, &isal->header);
        isal->has_header = status == ISAL_DECOMP_OK;
    }
    if (isal->has_header)
        status = isal_inflate(inflate);
    decode_io_advance(io, io->in_bytes - inflate->avail_in, io->out_bytes - inflate->avail_out);

    if (status == ISAL_DECOMP_OK || status == ISAL_END_INPUT)
        return inflate->block_state == ISAL_BLOCK_FINISH ? DECODE_END : DECODE_CONTINUE;
    io->problem = status == ISAL_INCORRECT_CHECKSUM ? "incorrect data check" : "invalid data";
    return DECODE_CORRUPT;
}

static void *open_zlib_wrapper()
{
    struct isal *isal = isal_open();
    isal->inflate.crc_flag = ISAL_ZLIB;
    isal->has_header = true; /* isal_inflate() parses it */
    return isal;
}

const struct decoder gzip_decoder = {"gzip", isal_open, isal_step, isal_restart, free};
const struct decoder deflate_decoder = {"zlib", open_zlib_wrapper, isal_step, nullptr, free};
