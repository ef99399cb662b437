/* Writes the tables collectives, messages and process_groups: one rank's input to the cross-rank
 * analysis. */
#pragma once

#include "core/db/writer.h"
#include "core/trace/trace.h"

void collectives_write(const struct trace *trace, struct db_writer *writer);
