#include "tests/fuzz/companion_check.h"

extern const struct importer key_averages_importer;

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    return check_companion(&key_averages_importer, "table", bytes, length);
}
