#pragma once

#include "core/trace/trace.h"

/* Drops the events whose size is missing or out of range, and adds a warning to `trace`. */
void memory_events_validate(memory_events *events, struct trace *trace);
