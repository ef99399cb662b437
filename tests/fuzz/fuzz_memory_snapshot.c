#include "tests/fuzz/companion_check.h"

extern const struct importer memory_snapshot_importer;

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    return check_companion(&memory_snapshot_importer, "memory", bytes, length);
}
