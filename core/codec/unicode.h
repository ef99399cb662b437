/* What UTF-16 text and JSON's \u escapes have in common. */
#pragma once

#include <stddef.h>
#include <stdint.h>

constexpr int UTF8_MAX_BYTES = 4;

static inline bool is_high_surrogate(uint32_t unit)
{
    return unit >= 0xd800 && unit < 0xdc00;
}

static inline bool is_low_surrogate(uint32_t unit)
{
    return unit >= 0xdc00 && unit < 0xe000;
}

static inline uint32_t join_surrogates(uint32_t high, uint32_t low)
{
    return 0x10000 + ((high - 0xd800) << 10) + (low - 0xdc00);
}

/* Returns the number of bytes written. */
static inline size_t utf8_encode(uint32_t code_point, uint8_t *out)
{
    static const uint8_t lead_of_length[] = {0, 0, 0xc0, 0xe0, 0xf0};
    size_t length = 1 + (code_point >= 0x80) + (code_point >= 0x800) + (code_point >= 0x10000);
    for (size_t i = length - 1; i > 0; i--) {
        out[i] = 0x80 | (code_point & 0x3f);
        code_point >>= 6;
    }
    out[0] = (uint8_t)(lead_of_length[length] | code_point);
    return length;
}
