/* A PyTorch execution trace has the operands of every operator call, but no times. They are joined
 * to the profiler's trace of the same process. */
#pragma once
#include "core/base/string_pool.h"
#include "core/trace/companion_type.h"

/* A row of execution_calls (schema/companion/execution_trace.sql). */
struct execution_call {
    int64_t record_function;
    uint32_t name;
    uint32_t inputs;
    uint32_t outputs;
};

struct execution_trace {
    ARRAY(struct execution_call) calls;
    struct string_pool texts;
};

extern const struct companion_type execution_trace_companion;
