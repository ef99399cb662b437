#include "core/db/encoding/name_periods.h"
#include "core/analysis/rollups/rollups.h"
#include "core/db/writer.h"
#include "schema/trace/tables.h"

void name_periods_write(const struct trace *trace, struct db_writer *writer)
{
    const struct nodes *nodes = &trace->nodes;
    size_t cell_count = string_pool_count(&trace->strings) * (size_t)PERIOD_COUNT;
    /* Packed spans are fast to scan, so this rollup needs a stricter row limit. */
    if (cell_count >= rollup_row_limit(nodes->count) / 4)
        return;
    SCOPED_FREE uint32_t *counts = xcalloc(cell_count, sizeof(*counts));
    int64_t length_ns = period_length_ns(trace->info.duration_ns);
    for (uint32_t node = 0; node < nodes->count; node++) {
        if (node_is_recorded(nodes, node))
            counts[(size_t)nodes->name[node] * PERIOD_COUNT +
                   (size_t)period_find_index(nodes->start_ns[node], length_ns)]++;
    }
    for (size_t cell = 0; cell < cell_count; cell++) {
        if (counts[cell] > 0)
            DB_INSERT(writer, trace_name_periods, .name = (int64_t)(cell / PERIOD_COUNT),
                      .period = (int64_t)(cell % PERIOD_COUNT), .spans = counts[cell]);
    }
}
