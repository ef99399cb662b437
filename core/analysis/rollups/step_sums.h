/* Fills the tables of schema/trace/step_sums.sql while a trace is analysed. */
#pragma once

#include "core/analysis/operators/attribution.h"
#include "core/db/writer.h"

void step_sums_write(const struct attribution *attribution, const struct trace *trace,
                     struct db_writer *writer);
