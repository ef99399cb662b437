/** The bytes sent between each pair of ranks in all-to-all collectives. */
import type { ProcessGroup, TrafficMatrix } from '../../api';
import { clamp, formatBytes, formatPercent, percentOf, sum } from '../../util';
import { useRoute, useRunJson } from '../../hooks';
import { Card, EmptyState, Loaded, TooltipBody } from '../../components';
import { formatBinName, formatBinRange } from '../../features/collectives';
import { HeatLegend, Heatmap } from './Heatmap';
import type { Cell, HeatScale } from './heatmapGrid';

const createScale = (max: number): HeatScale => ({ color: 'compute', max, exponent: 1 });

function renderTooltip(matrix: TrafficMatrix, { row, column }: Cell) {
  const source = matrix.ranks[row];
  const target = matrix.ranks[column];
  if (!source || !target) return null;
  const bytes = matrix.bytes[row]?.[column];
  const sentBytes = sum(matrix.bytes[row] ?? [], (cell) => cell);
  return (
    <TooltipBody
      title={`${formatBinName(source)} to ${formatBinName(target).toLowerCase()}`}
      lines={[
        { label: 'Sent', value: formatBytes(bytes) },
        { label: '% of sender’s bytes', value: formatPercent(percentOf(bytes, sentBytes)) },
      ]}
    />
  );
}

/** Names the rank that receives the most bytes, such as the host of a hot MoE expert. */
function describeTopReceiver(matrix: TrafficMatrix): string {
  const received = matrix.ranks.map((bin, column) => ({
    bin,
    bytesEach: sum(matrix.bytes, (row) => row[column]) / bin.count,
  }));
  const meanBytes = (matrix.total_bytes ?? 0) / sum(matrix.ranks, (bin) => bin.count);
  const [busiest] = received.sort((a, b) => b.bytesEach - a.bytesEach);
  if (!busiest || meanBytes === 0) return '';
  const ratio = busiest.bytesEach / meanBytes;
  return ratio < 1.1
    ? 'Traffic is balanced across receivers.'
    : `Top receiver: ${formatBinName(busiest.bin).toLowerCase()}, at ${ratio.toFixed(1)}× the mean.`;
}

function Matrix({ matrix }: { matrix: TrafficMatrix }) {
  const size = matrix.ranks.length;
  return (
    <>
      <p>
        {formatBytes(matrix.total_bytes)} total. {describeTopReceiver(matrix)}
      </p>
      <Heatmap
        label="Bytes sent between each pair of ranks"
        heightPx={size * clamp(Math.floor(280 / size), 3, 44)}
        data={{
          rows: matrix.ranks,
          columnLabels: matrix.ranks.map(formatBinRange),
          cells: matrix.bytes,
          scale: createScale(matrix.max_bytes ?? 0),
        }}
        renderTooltip={(cell) => renderTooltip(matrix, cell)}
      />
    </>
  );
}

export function Traffic({ groups }: { groups: ProcessGroup[] }) {
  const { group } = useRoute().params;
  const hasMatrix = groups.some((row) => row.has_matrix);
  const load = useRunJson(hasMatrix ? '/all-to-all-matrix' : null, {
    group_id: group,
  });
  if (!hasMatrix) return null;
  const max = load.data?.max_bytes;
  return (
    <Card
      title="All-to-all traffic"
      help="Bytes sent from the row’s rank to the column’s rank, over all steps. A cell is empty if the ranks have no process group in common, or split sizes were not recorded."
      subtitle="Rows send, columns receive; all steps"
      actions={max != null && <HeatLegend scale={createScale(max)} format={formatBytes} />}
    >
      <Loaded load={load}>
        {(matrix) =>
          matrix.max_bytes === null ? (
            <EmptyState title="This group has no all-to-all with recorded split sizes" />
          ) : (
            <Matrix matrix={matrix} />
          )
        }
      </Loaded>
    </Card>
  );
}
