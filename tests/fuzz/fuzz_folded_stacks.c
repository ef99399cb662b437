#include "tests/fuzz/companion_check.h"

extern const struct importer folded_stacks_importer;

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    return check_companion(&folded_stacks_importer, "flame", bytes, length);
}
