/* Kineto's [memory] and [OutOfMemory] events. */
#pragma once

#include "core/import/chrome/kineto.h"

/* False if the instant event is another. The caller finds its row. */
bool kineto_memory_interpret(struct chrome_event *parsed, struct kineto_event *event);
void kineto_memory_add(struct trace *trace, const struct kineto_event *event);
