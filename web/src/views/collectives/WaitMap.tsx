/** Wait time by rank and collective. The server bins both axes to bound the response size. */

import {
  encodeQuery,
  getJson,
  getRows,
  getRunPath,
  type Params,
  type RankStats,
  type WaitHeatmap,
} from '../../api';
import {
  clamp,
  formatCount,
  formatTime,
  formatTimestamp,
  METRIC_HELP,
  setParams,
} from '../../util';
import { useLoad, useRoute, useRun, useUrlNumber, type LoadState } from '../../hooks';
import { Button, Card, EmptyState, Loaded, TooltipBody } from '../../components';
import { formatBinName } from '../../features/collectives';
import { HeatLegend, Heatmap } from './Heatmap';
import type { Block, Cell, HeatScale } from './heatmapGrid';
import { packColumns, type PackedMap } from './packing';
import { NO_ZOOM, selectCollective, useFilters } from './state';

const MAX_ROWS = 128;
const MAX_COLUMNS = 256;
/** With sub-groups, packing often leaves far fewer columns than were requested. */
const MAX_UNPACKED_COLUMNS = 1024;
/** Up to this many rows are all legible, so zooming changes only the columns. */
const MAX_UNZOOMED_ROWS = 16;

type PackedHeatmap = WaitHeatmap & PackedMap;

const createScale = (max: number): HeatScale => ({ color: 'wait', max, exponent: 0.7 });

function renderTooltip(map: PackedHeatmap, { row, column }: Cell) {
  const ranks = map.ranks[row];
  const bin = map.collectives[map.sources[row]?.[column] ?? -1];
  if (!ranks || !bin) return null;
  const where =
    bin.count === 1 ? `collective ${bin.first}` : `a bin of ${formatCount(bin.count)} collectives`;
  const lines = [
    {
      label: ranks.count > 1 || bin.count > 1 ? 'Mean wait' : 'Wait',
      value: formatTime(map.cells[row]?.[column]),
    },
    { label: 'Start', value: formatTimestamp(bin.start_us) },
  ];
  return (
    <TooltipBody
      title={`${formatBinName(ranks)} in ${where}`}
      lines={lines}
      hint="Click for details. Drag to zoom."
    />
  );
}

/**
 * The interval in which the collectives of source columns `first` to `last` start. The final column
 * is unbounded.
 */
function getTimeRange(map: PackedHeatmap, first: number, last: number) {
  const start = map.collectives[first]?.start_us ?? 0;
  const next = map.collectives[last + 1]?.start_us;
  // `end` is inclusive, so subtract 1 ns to exclude the next column.
  return { start, end: next === undefined ? undefined : Math.max(start, next - 0.001).toFixed(3) };
}

function zoomTo(map: PackedHeatmap, { from, to }: Block): void {
  const zoomsRows = map.ranks.length > MAX_UNZOOMED_ROWS && from.row < to.row;
  const rows = zoomsRows ? map.sources.slice(from.row, to.row + 1) : map.sources;
  const inBlock = rows.flatMap((row) => row.slice(from.column, to.column + 1));
  const sources = [...new Set(inBlock)].filter((source) => source !== null);
  if (sources.length === 0) return;
  const { start, end } = getTimeRange(map, Math.min(...sources), Math.max(...sources));
  setParams({
    'map.start': start,
    ...(end && { 'map.end': end }),
    ...(zoomsRows && { 'map.ranks': `${map.ranks[from.row]?.first}-${map.ranks[to.row]?.last}` }),
  });
}

/** The cells that came from one source column. */
function getBlock(map: PackedHeatmap, source: number): Block | undefined {
  const containsSource = (row: PackedMap['sources'][0]) => row.includes(source);
  const row = map.sources.findIndex(containsSource);
  const column = map.sources[row]?.indexOf(source);
  if (column === undefined) return undefined;
  return { from: { row, column }, to: { row: map.sources.findLastIndex(containsSource), column } };
}

/**
 * Returns a handler that selects the cell's collective with the longest wait that includes the
 * row's rank.
 */
function useSelectCell(map: PackedHeatmap) {
  const { run, runParams } = useRun();
  const filters = useFilters();
  return async ({ row, column }: Cell) => {
    const source = map.sources[row]?.[column] ?? -1;
    const bin = map.collectives[source];
    if (!bin) return;
    if (bin.count === 1) return selectCollective(bin.first);
    const { start, end } = getTimeRange(map, source, source);
    const candidates = await getRows(getRunPath(run.name, '/collectives'), {
      ...runParams,
      ...filters,
      rank: map.ranks[row]?.first,
      start_us: start,
      end_us: end,
      sort: '-wait_us',
      limit: 100,
    }).catch(() => []);
    selectCollective(
      candidates.find(({ id }) => bin.first <= id && id <= bin.last)?.id ?? bin.worst,
    );
  };
}

function Cells({ map, ranks }: { map: PackedHeatmap; ranks: RankStats[] }) {
  const selectCell = useSelectCell(map);
  const [selected] = useUrlNumber('collective');
  const source = map.collectives.findIndex(
    (bin) => selected !== null && bin.first <= selected && selected <= bin.last,
  );
  const step = (by: number) => {
    const next = map.collectives[source < 0 ? 0 : source + by];
    if (next) selectCollective(next.worst);
  };
  const rowCount = map.ranks.length;
  return (
    <Heatmap
      label={`Wait time in ${rowCount} rows of ranks and ${map.startsUs.length} columns of collectives`}
      heightPx={rowCount * clamp(Math.floor(260 / rowCount), 3, 30)}
      data={{
        rows: map.ranks,
        columnLabels: map.startsUs.map(formatTime),
        cells: map.cells,
        scale: createScale(map.max_wait_us ?? 0),
        highlightedRanks: ranks.flatMap((row) =>
          row.straggler && row.rank !== null ? [row.rank] : [],
        ),
      }}
      selected={getBlock(map, source)}
      renderTooltip={(cell) => renderTooltip(map, cell)}
      onSelect={(cell) => void selectCell(cell)}
      onZoom={(block) => zoomTo(map, block)}
      onStep={step}
    />
  );
}

function useHeatmap(query: Params, hasSubGroups: boolean): LoadState<PackedHeatmap> {
  const { run, runParams, revision } = useRun();
  const path = getRunPath(run.name, '/wait-heatmap');
  const params = { ...runParams, ...query, rows: MAX_ROWS };
  const fetchHeatmap = async (signal: AbortSignal) => {
    const fetchColumns = async (columns: number) => {
      const response = await getJson(path, { ...params, columns }, signal);
      return { ...response, ...packColumns(response) };
    };
    const fine = hasSubGroups ? await fetchColumns(MAX_UNPACKED_COLUMNS) : null;
    return fine && fine.startsUs.length <= MAX_COLUMNS ? fine : fetchColumns(MAX_COLUMNS);
  };
  return useLoad(path, fetchHeatmap, encodeQuery({ ...params, hasSubGroups, revision }));
}

export function WaitMap({ ranks, hasSubGroups }: { ranks: RankStats[]; hasSubGroups: boolean }) {
  const { params } = useRoute();
  const zoom = {
    ranks: params['map.ranks'],
    start_us: params['map.start'],
    end_us: params['map.end'],
  };
  const load = useHeatmap({ ...useFilters(), ...zoom }, hasSubGroups);
  const max = load.data?.max_wait_us;
  return (
    <Card
      title="Wait time heatmap"
      help={`${METRIC_HELP.wait} Collectives are in time order; those of disjoint process groups use the same column. Collectives recorded by only one rank are omitted.`}
      subtitle="Collectives in time order. The rank that arrives last does not wait."
      actions={
        <>
          {Object.values(zoom).some(Boolean) && (
            <Button onClick={() => setParams(NO_ZOOM)}>Reset zoom</Button>
          )}
          {max != null && <HeatLegend scale={createScale(max)} format={formatTime} />}
        </>
      }
    >
      <Loaded load={load}>
        {(map) =>
          map.max_wait_us === null ? (
            <EmptyState title="No wait time data">
              None of the selected collectives was recorded by two ranks that synchronise with each
              other.
            </EmptyState>
          ) : (
            <Cells map={map} ranks={ranks} />
          )
        }
      </Loaded>
    </Card>
  );
}
