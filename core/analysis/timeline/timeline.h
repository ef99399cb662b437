/* The rows of a trace's timeline, stored at every level of detail: see schema/trace/timeline.sql.
 * Time and space are linear in the spans. */
#pragma once

#include "core/db/writer.h"
#include "core/trace/trace.h"

void timeline_write(const struct trace *trace, struct db_writer *tables);
