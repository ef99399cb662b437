/* The two operands of a comparison. */
#pragma once

#include <stdint.h>

enum operand : uint8_t {
    BASE,
    NEW,
    OPERAND_COUNT
};

/* As in the API. Ends with nullptr. */
static const char *const operand_keys[] = {"base", "new", nullptr};
/* For messages. */
static const char *const operand_labels[OPERAND_COUNT] = {"the base", "the new run"};
