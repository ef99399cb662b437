#include "tests/fuzz/checked_import.h"

extern const struct importer rocprof_importer;

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    trace_free(checked_import(&rocprof_importer, bytes, length));
    return 0;
}
