/* The bits of calls.flags, which schema/trace/operators.sql describes. */
#pragma once

#include <stdint.h>

enum call_flag : uint8_t {
    CALL_ABSORBS = 1,
    CALL_NESTED = 2,
    CALL_REPEATS = 4,
    CALL_RECOMPUTE = 8,
    CALL_CONTINUATION = 16,
    CALL_WRAPS = 32,
};

/* A kernel is short below this duration. */
constexpr int SHORT_KERNEL_NS = 10000;
