#include "core/base/json.h"
#include "core/import/execution_trace/execution_trace.h"
#include "tests/fuzz/checked_import.h"

extern const struct importer execution_trace_importer;

/* Operands become a trace's arguments as they are. */
static void check_operands(const struct execution_trace *execution, uint32_t id)
{
    const char *text = string_pool_text(&execution->texts, id);
    SCOPED_JSON json_t *operands = json_loads(text, 0, nullptr);
    require(json_is_object(operands), "operands that are no JSON object", text);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    struct trace *trace = checked_import(&execution_trace_importer, bytes, length);
    if (trace == nullptr)
        return 0;
    if (trace->companion_type == &execution_trace_companion) {
        const struct execution_trace *execution = trace->companion;
        for (size_t i = 0; i < execution->calls.count; i++) {
            check_operands(execution, execution->calls.items[i].inputs);
            check_operands(execution, execution->calls.items[i].outputs);
        }
    }
    trace_free(trace);
    return 0;
}
