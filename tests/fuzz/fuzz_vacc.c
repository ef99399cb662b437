#include "tests/fuzz/checked_import.h"

extern const struct importer vacc_importer;

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    trace_free(checked_import(&vacc_importer, bytes, length));
    return 0;
}
