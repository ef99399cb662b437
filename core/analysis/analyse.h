/* Analyses an imported trace: fills the fields that core/trace/trace.h labels "analysed". */
#pragma once

#include "core/trace/trace.h"

struct graph_library;

/* `graphs` may be nullptr. Fails only if no span has a valid timestamp. */
[[nodiscard]] int trace_analyse(struct trace *trace, const struct graph_library *graphs,
                                struct error *err);
