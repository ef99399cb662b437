/* Writes the tables of schema/trace/rollups.sql, which let queries avoid scanning a long trace. */
#pragma once

#include "core/analysis/operators/attribution.h"
#include "core/db/writer.h"

/* A rollup is written only if it has fewer rows than this. Small source tables are fast enough to
 * scan. */
static inline size_t rollup_row_limit(size_t summed_rows)
{
    return summed_rows < 50000 ? 0 : summed_rows / 4;
}

void step_ranges_write(const struct trace *trace, struct db_writer *writer);
void stack_groups_write(const struct trace *trace, struct db_writer *writer);
void name_periods_write(const struct trace *trace, struct db_writer *writer);
void top_nodes_write(const struct trace *trace, struct db_writer *writer);

void call_groups_write(const struct attribution *attribution, const struct trace *trace,
                       struct db_writer *writer);
void kernel_groups_write(const struct attribution *attribution, const struct trace *trace,
                         struct db_writer *writer);
