/** Hit testing and tooltips. */
import { getRows, getTracePath } from '../../api';
import {
  formatPercent,
  formatTime,
  GPU_TIME_PARTS,
  KIND_LABELS,
  pluralize,
  shortenName,
} from '../../util';
import { TooltipBody, type TooltipLine } from '../../components';
import { getSpanColor } from './colors';
import { HIDDEN_STRIP_FRACTION } from './drawRows';
import type { Point } from './gestures';
import type { RowCache } from './rowCache';
import {
  findRowAt,
  getDevices,
  getLaneTop,
  LANE_PX,
  ROW_PADDING_PX,
  type LayoutRow,
  type Screen,
} from './rows';
import { getBuckets, getSlices, type Bucket, type DrawnSlice } from './slices';
import type { TileSource } from './tiles';
import type { Interval, TimelineSlice } from './types';
import { createCentredInterval, getLength, type Scale } from './viewport';

/** The hit tolerance for narrow spans. */
const HIT_TOLERANCE_PX = 3;

interface SpanHit {
  layoutRow: LayoutRow;
  lane: number;
  slice: DrawnSlice;
}

export interface ActivityHit {
  layoutRow: LayoutRow;
  bucket: Bucket;
  /** The interval within HIT_TOLERANCE_PX of the pointer. */
  near: Interval;
  /** Whether the pointer is over the communication part of the bar. */
  isOnCommunication: boolean;
}

export type Hit = SpanHit | ActivityHit;

function getDistance({ start, end }: Interval, timeUs: number): number {
  return Math.max(0, start - timeUs, timeUs - end);
}

function findNearest<T extends Interval>(
  items: T[],
  timeUs: number,
  toleranceUs: number,
): T | undefined {
  const candidates = items.filter((item) => getDistance(item, timeUs) <= toleranceUs);
  return candidates.sort((a, b) => getDistance(a, timeUs) - getDistance(b, timeUs))[0];
}

export function findHit(at: Point, screen: Screen, scale: Scale, tiles: TileSource): Hit | null {
  const layoutRow = findRowAt(screen, at.y);
  if (!layoutRow) return null;
  const { row, top } = layoutRow;
  const timeUs = scale.time(at.x);
  const toleranceUs = HIT_TOLERANCE_PX * scale.usPerPixel;

  if (row.kind === 'activity') {
    const bucket = findNearest(getBuckets(tiles, row.rank, row.id, scale), timeUs, 0);
    if (!bucket || timeUs > row.rank.shiftUs + row.rank.trace.duration_us) return null;
    const fraction = (top + row.height - ROW_PADDING_PX - at.y) / (row.height - 2 * ROW_PADDING_PX);
    const isOnCommunication =
      fraction > bucket.compute
        ? bucket.communication > 0
        : fraction < bucket.hidden * HIDDEN_STRIP_FRACTION;
    return {
      layoutRow,
      bucket,
      near: createCentredInterval(timeUs, 2 * toleranceUs),
      isOnCommunication,
    };
  }
  const depth = Math.floor((at.y - getLaneTop(layoutRow, row.firstLane)) / LANE_PX);
  if (depth < 0 || depth >= row.lanes) return null;
  const lane = row.firstLane + depth;
  const slice = findNearest(getSlices(tiles, row.rank, lane, scale), timeUs, toleranceUs);
  return slice ? { layoutRow, lane, slice } : null;
}

/** Fetches the span under a hit on an activity row, preferring the class that is drawn there. */
export async function fetchSpanAt(
  hit: ActivityHit,
  rowCache: RowCache,
  signal?: AbortSignal,
): Promise<TimelineSlice | undefined> {
  const { rank, id } = hit.layoutRow.row;
  const all = await rowCache.load(rank.trace);
  const activity = all[id];
  const rows = all.filter((row) =>
    activity?.is_gpu
      ? row.kind === 'stream' && row.device === activity.device
      : row.kind === (hit.isOnCommunication ? 'annotations' : 'operators'),
  );
  if (rows.length === 0) return undefined;
  const slices = await getRows(
    getTracePath(rank.trace.id, '/timeline'),
    {
      start_us: hit.near.start - rank.shiftUs,
      end_us: hit.near.end - rank.shiftUs,
      resolution_us: getLength(hit.near) / (2 * HIT_TOLERANCE_PX),
      rows: rows.map((row) => row.id).join(','),
    },
    signal,
  );
  const timeUs = (hit.near.start + hit.near.end) / 2 - rank.shiftUs;
  const isOtherClass = (slice: TimelineSlice) =>
    Number((slice.class === 'communication') !== hit.isOnCommunication);
  const getTimeDistance = (slice: TimelineSlice) =>
    getDistance({ start: slice.start_us, end: slice.start_us + slice.duration_us }, timeUs);
  // On the CPU, communication is the innermost annotation, and compute is the outermost operator.
  const depth = (slice: TimelineSlice) => (slice.kind === 'annotation' ? -slice.lane : slice.lane);
  return slices.sort(
    (a, b) =>
      isOtherClass(a) - isOtherClass(b) ||
      getTimeDistance(a) - getTimeDistance(b) ||
      depth(a) - depth(b),
  )[0];
}

export function SpanTooltip({ slice }: { slice: DrawnSlice }) {
  const { span, count } = slice;
  const name = shortenName(span.name, span.kind);
  const color = getSpanColor(span);
  if (count > 1) {
    const lines = [{ label: 'Total', color, value: formatTime(slice.busyUs) }];
    return (
      <TooltipBody title={pluralize(count, 'short span')} lines={lines} hint={`Longest: ${name}`} />
    );
  }
  const lines = [{ label: KIND_LABELS[span.kind], color, value: formatTime(slice.busyUs) }];
  return <TooltipBody title={name} lines={lines} />;
}

export function ActivityTooltip({ hit, span }: { hit: ActivityHit; span?: TimelineSlice }) {
  const { row } = hit.layoutRow;
  const { compute, communication, copy, hidden } = hit.bucket;
  const isIdleKnown = getDevices(row.rank)[row.id]?.idle_us !== null;
  const fractions = {
    computation_us: compute,
    exposed_comm_us: communication,
    exposed_memcpy_us: copy,
    idle_us: isIdleKnown ? 1 - compute - communication - copy : 0,
  };
  const line = (label: string, color: TooltipLine['color'], fraction: number) =>
    fraction > 1e-9 ? [{ label, color, value: formatPercent(100 * fraction) }] : [];
  const lines = [
    ...GPU_TIME_PARTS.flatMap(({ key, label, color }) => line(label, color, fractions[key])),
    ...line('Overlapped communication', 'communication', hidden),
  ];
  const prefix = compute + communication + copy > 0 ? '' : 'Nearby: ';
  const duration = span?.count === 1 ? formatTime(span.duration_us) : 'longest of several';
  return (
    <TooltipBody
      title={row.label}
      lines={lines}
      hint={span && `${prefix}${shortenName(span.name, span.kind)} · ${duration}`}
    />
  );
}
