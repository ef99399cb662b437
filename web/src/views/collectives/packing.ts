/**
 * With sub-groups, a collective fills only a few cells of its column. Collectives with disjoint
 * ranks are packed into one column, preserving each rank's order.
 */
import type { WaitHeatmap } from '../../api';
import type { Cells } from './heatmapGrid';

export interface PackedMap {
  cells: Cells;
  /** For each cell, the column of the server's map that it came from. */
  sources: Cells;
  /** For each column, the start time of its first collective. */
  startsUs: number[];
}

export function packColumns({ wait_us: waits, collectives }: WaitHeatmap): PackedMap {
  const rows = waits.map((values) => ({ values, cells: [] as Cells[0], sources: [] as Cells[0] }));
  const startsUs: number[] = [];
  collectives.forEach((bin, source) => {
    const members = rows.filter((row) => row.values[source] != null);
    if (members.length === 0) return;
    const column = Math.max(...members.map((row) => row.cells.length));
    startsUs[column] ??= bin.start_us;
    for (const row of members) {
      row.cells[column] = row.values[source] ?? null;
      row.sources[column] = source;
    }
  });
  const filled = (sparse: Cells[0]) => startsUs.map((_, column) => sparse[column] ?? null);
  return {
    cells: rows.map((row) => filled(row.cells)),
    sources: rows.map((row) => filled(row.sources)),
    startsUs,
  };
}
