#pragma once

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length);

/* Unless `condition` is true, prints `message` and `details` and aborts. */
static inline void require(bool condition, const char *message, const char *details)
{
    if (condition)
        return;
    fprintf(stderr, "%s\n--\n%s\n", message, details);
    abort();
}
