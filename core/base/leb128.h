/* Unsigned LEB128: seven bits per byte, least significant first. */
#pragma once

#include <stdint.h>

constexpr int LEB128_MAX_BYTES = 10;

/* Returns the position after the last byte written. */
static inline uint8_t *leb128_write(uint8_t *out, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *out++ = (uint8_t)(value | 0x80);
    *out++ = (uint8_t)value;
    return out;
}

/* Advances `*next`, but never past `end`. */
static inline uint64_t leb128_read(const uint8_t **next, const uint8_t *end)
{
    uint64_t value = 0;
    for (int shift = 0; *next < end && shift < 64; shift += 7) {
        uint8_t byte = *(*next)++;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            break;
    }
    return value;
}
