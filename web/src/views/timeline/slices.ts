/** Reads cached tiles for drawing and hit testing. */
import type { ActivityTile } from '../../api';
import { clamp } from '../../util';
import { TILE_BUCKETS, type TileRange, type TileSource } from './tiles';
import type { ActivityBuckets, Interval, Rank, SpanName } from './types';
import type { Scale } from './viewport';

/** A span, or merged short spans named after the longest. */
export interface DrawnSlice extends Interval {
  span: SpanName;
  node: number;
  count: number;
  busyUs: number;
}

/** The visible slices of a lane, in time order. */
export function getSlices(tiles: TileSource, rank: Rank, lane: number, scale: Scale): DrawnSlice[] {
  const slices: DrawnSlice[] = [];
  let latestStartNs = -1;
  for (const { tile, fromNs, toNs } of tiles.getSpans(rank, lane, scale)) {
    const columns = tile.lanes.find((candidate) => candidate.lane === lane);
    columns?.start_ns.forEach((startNs, i) => {
      const endNs = startNs + (columns.duration_ns[i] ?? 0);
      // A slice that crosses a tile's edge is in both tiles.
      if (startNs <= latestStartNs || startNs >= toNs || endNs < fromNs) return;
      latestStartNs = startNs;
      const start = startNs / 1000 + rank.shiftUs;
      const end = endNs / 1000 + rank.shiftUs;
      const span = tile.names[columns.name[i] ?? 0];
      if (!span || end < scale.shown.start || start > scale.shown.end) return;
      const busyUs = (columns.busy_ns[i] ?? 0) / 1000;
      slices.push({
        start,
        end,
        span,
        node: columns.node[i] ?? 0,
        count: columns.count[i] ?? 1,
        busyUs,
      });
    });
  }
  return slices;
}

/** The fractions of an interval, each from 0 to 1. */
export interface Bucket extends Interval {
  compute: number;
  communication: number;
  copy: number;
  /** Communication that overlaps compute. */
  hidden: number;
}

function getRangeBuckets(
  range: TileRange<ActivityTile>,
  times: ActivityBuckets,
  rank: Rank,
): Bucket[] {
  const { start_ns: startNs, bucket_ns: bucketNs } = range.tile;
  const first = clamp(Math.floor((range.fromNs - startNs) / bucketNs), 0, TILE_BUCKETS);
  const end = clamp(Math.ceil((range.toNs - startNs) / bucketNs), 0, TILE_BUCKETS);
  const buckets: Bucket[] = [];
  for (let i = first; i < end; i++) {
    buckets.push({
      start: Math.max(range.fromNs, startNs + i * bucketNs) / 1000 + rank.shiftUs,
      end: Math.min(range.toNs, startNs + (i + 1) * bucketNs) / 1000 + rank.shiftUs,
      compute: (times.computation_ns[i] ?? 0) / bucketNs,
      communication: (times.exposed_comm_ns[i] ?? 0) / bucketNs,
      copy: (times.exposed_memcpy_ns[i] ?? 0) / bucketNs,
      hidden: (times.hidden_comm_ns[i] ?? 0) / bucketNs,
    });
  }
  return buckets;
}

/** An activity row's buckets in and around the visible range, in time order. */
export function getBuckets(tiles: TileSource, rank: Rank, row: number, scale: Scale): Bucket[] {
  const ranges = tiles.getActivity(rank, scale).map((range) => {
    const times = range.tile.activity[row];
    return times ? getRangeBuckets(range, times, rank) : [];
  });
  return ([] as Bucket[]).concat(...ranges);
}
