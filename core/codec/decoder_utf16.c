#include "core/base/memory.h"
#include "core/codec/decoder.h"
#include "core/codec/unicode.h"

constexpr int INVALID_UTF8_BYTE = 0xff;

struct utf16 {
    bool is_big_endian;
    bool has_first_byte;
    uint8_t first_byte;
    uint32_t high_surrogate; /* 0 unless a low surrogate is expected */
};

static void *utf16le_open()
{
    return xcalloc(1, sizeof(struct utf16));
}

static void *utf16be_open()
{
    struct utf16 *utf16 = utf16le_open();
    utf16->is_big_endian = true;
    return utf16;
}

/* Writes at most UTF8_MAX_BYTES, and returns how many. */
static size_t convert_unit(struct utf16 *utf16, uint32_t unit, uint8_t *out)
{
    uint32_t high = utf16->high_surrogate;
    utf16->high_surrogate = 0;
    if (high != 0 && is_low_surrogate(unit))
        return utf8_encode(join_surrogates(high, unit), out);

    size_t length = 0;
    if (high != 0 || is_low_surrogate(unit))
        out[length++] = INVALID_UTF8_BYTE;
    if (is_high_surrogate(unit))
        utf16->high_surrogate = unit;
    else if (!is_low_surrogate(unit))
        length += utf8_encode(unit, out + length);
    return length;
}

static enum decode_status utf16_step(void *state, struct decode_io *io)
{
    struct utf16 *utf16 = state;
    while (io->in_bytes > 0 && io->out_bytes >= UTF8_MAX_BYTES) {
        uint32_t byte = *io->in;
        size_t written_bytes = 0;
        if (utf16->has_first_byte) {
            uint32_t first = utf16->first_byte;
            uint32_t unit = utf16->is_big_endian ? first << 8 | byte : byte << 8 | first;
            written_bytes = convert_unit(utf16, unit, io->out);
        }
        utf16->first_byte = (uint8_t)byte;
        utf16->has_first_byte = !utf16->has_first_byte;
        decode_io_advance(io, 1, written_bytes);
    }
    return DECODE_CONTINUE;
}

const struct decoder utf16le_decoder = {"UTF-16", utf16le_open, utf16_step, nullptr, free};
const struct decoder utf16be_decoder = {"UTF-16", utf16be_open, utf16_step, nullptr, free};
