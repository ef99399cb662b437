/**
 * Loads and caches tiles. Each frame requests the tiles that it draws and gets the best cached
 * resolution; `load()` then fetches the missing tiles and aborts obsolete requests.
 */
import {
  getJson,
  getRunPath,
  getTracePath,
  toError,
  type ActivityTile,
  type SpanTile,
} from '../../api';
import { Store } from '../../util';
import type { RunScope } from '../../hooks';
import type { Rank, Tile } from './types';
import type { Scale } from './viewport';

export const TILE_BUCKETS = 256;
const BAND_LANES = 16;
const MAX_LEVEL = 50;
const MAX_REQUESTS = 4;
const MAX_CACHED_TILES = 1500;
/** Up to this many activity tiles are fetched individually, so that the browser can cache them. */
const MAX_UNBATCHED_TILES = 8;
const BATCH_TILES = 64;
/** Requests younger than this are not aborted, because finishing costs less than reconnecting. */
const GRACE_MS = 100;
const RETRY_MS = 3000;
/** The minimum bucket width on screen; the maximum is twice this. */
const ACTIVITY_BUCKET_PX = 1;
const SPAN_BUCKET_PX = 1.5;

interface TileId {
  rank: Rank;
  /** The index of a group of BAND_LANES lanes; null for an activity tile. */
  band: number | null;
  level: number;
  index: number;
}

/** A tile and the range of it to use, in nanoseconds on the trace's clock. */
export interface TileRange<T extends Tile> {
  tile: T;
  fromNs: number;
  toNs: number;
}

interface Request {
  keys: string[];
  startMs: number;
  controller: AbortController;
}

function getTileKey({ rank, band, level, index }: TileId): string {
  return `${rank.trace.id} ${rank.trace.revision} ${band} ${level} ${index}`;
}

function getTileNs(level: number): number {
  return TILE_BUCKETS * 2 ** level;
}

export class TileSource {
  /** Incremented when a request completes. */
  readonly version = new Store(0);
  readonly isBusy = new Store(true);
  readonly failure = new Store<Error | null>(null);

  private readonly cache = new Map<string, Tile>();
  private readonly requests = new Set<Request>();
  private visible = new Map<string, TileId>();
  /** Tiles adjacent to the visible range, prefetched at low priority for panning. */
  private nearby = new Map<string, TileId>();
  private pausedUntilMs = 0;
  private isClosed = false;

  constructor(private readonly scope: { readonly current: RunScope }) {}

  startFrame(): void {
    this.visible = new Map();
    this.nearby = new Map();
  }

  getActivity(rank: Rank, scale: Scale): TileRange<ActivityTile>[] {
    return this.cover(rank, null, scale, ACTIVITY_BUCKET_PX) as TileRange<ActivityTile>[];
  }

  getSpans(rank: Rank, lane: number, scale: Scale): TileRange<SpanTile>[] {
    const band = Math.floor(lane / BAND_LANES);
    return this.cover(rank, band, scale, SPAN_BUCKET_PX) as TileRange<SpanTile>[];
  }

  load(): void {
    const now = performance.now();
    for (const request of this.requests) {
      const isNeeded = request.keys.some((key) => this.visible.has(key) || this.nearby.has(key));
      if (!isNeeded && now - request.startMs > GRACE_MS) request.controller.abort();
    }
    const isBusy = [...this.visible.keys()].some((key) => !this.cache.has(key));
    if (isBusy !== this.isBusy.value) this.isBusy.set(isBusy);
    if (this.isClosed || now < this.pausedUntilMs) return;

    const inFlight = new Set([...this.requests].flatMap((request) => request.keys));
    const missing = [...(isBusy ? this.visible : this.nearby)]
      .filter(([key]) => !this.cache.has(key) && !inFlight.has(key))
      .map(([, id]) => id);
    const activity = missing.filter((id) => id.band === null);
    const batchSize = activity.length > MAX_UNBATCHED_TILES ? BATCH_TILES : 1;
    const spans = missing.filter((id) => id.band !== null);
    while (this.requests.size < MAX_REQUESTS && activity.length + spans.length > 0)
      this.send(activity.length > 0 ? activity.splice(0, batchSize) : spans.splice(0, 1));
  }

  close(): void {
    this.isClosed = true;
    this.requests.forEach((request) => request.controller.abort());
  }

  private cover(
    rank: Rank,
    band: number | null,
    scale: Scale,
    bucketPx: number,
  ): TileRange<Tile>[] {
    const exponent = Math.ceil(Math.log2(scale.usPerPixel * 1000 * bucketPx));
    const level = Math.max(0, Math.min(MAX_LEVEL, exponent));
    const getIndexAt = (traceUs: number) => Math.floor((traceUs * 1000) / getTileNs(level));
    const first = getIndexAt(scale.shown.start - rank.shiftUs);
    const last = getIndexAt(scale.shown.end - rank.shiftUs);
    const lastRecorded = getIndexAt(rank.trace.duration_us);

    const ranges: TileRange<Tile>[] = [];
    for (let index = Math.max(0, first - 1); index <= Math.min(last + 1, lastRecorded); index++) {
      const id = { rank, band, level, index };
      const isOnScreen = index >= first && index <= last;
      (isOnScreen ? this.visible : this.nearby).set(getTileKey(id), id);
      if (isOnScreen) ranges.push(...this.findBestCached(id));
    }
    return ranges;
  }

  /** The exact tile if it is cached, else a coarser one, else any cached finer ones. */
  private findBestCached(id: TileId): TileRange<Tile>[] {
    const fromNs = id.index * getTileNs(id.level);
    const toNs = fromNs + getTileNs(id.level);
    const exact = this.cache.get(getTileKey(id));
    if (exact) return [{ tile: exact, fromNs, toNs }];

    const halves = this.findFiner(id, 1);
    if (halves.length === 2) return halves;
    for (let level = id.level + 1; level <= MAX_LEVEL; level++) {
      const tile = this.cache.get(
        getTileKey({ ...id, level, index: Math.floor(fromNs / getTileNs(level)) }),
      );
      if (tile) return [{ tile, fromNs, toNs }];
    }
    return this.findFiner(id, 3);
  }

  private findFiner(id: TileId, depth: number): TileRange<Tile>[] {
    if (depth === 0 || id.level === 0) return [];
    return [0, 1].flatMap((half) => {
      const part = { ...id, level: id.level - 1, index: 2 * id.index + half };
      const tile = this.cache.get(getTileKey(part));
      if (!tile) return this.findFiner(part, depth - 1);
      return [{ tile, fromNs: tile.start_ns, toNs: tile.start_ns + getTileNs(part.level) }];
    });
  }

  private send(ids: TileId[]): void {
    const request = {
      keys: ids.map(getTileKey),
      startMs: performance.now(),
      controller: new AbortController(),
    };
    this.requests.add(request);
    void this.fetch(ids, request.controller.signal)
      .then(
        () => this.failure.value && this.failure.set(null),
        (error) => request.controller.signal.aborted || this.fail(toError(error)),
      )
      .then(() => {
        this.requests.delete(request);
        this.evictOldest();
        this.version.set(this.version.value + 1);
      });
  }

  /** Multiple `ids` must all be activity tiles of one level. */
  private async fetch(ids: TileId[], signal: AbortSignal): Promise<void> {
    const [first] = ids;
    if (!first) return;
    const { rank, band, level, index } = first;
    if (ids.length === 1) {
      const suffix = `/timeline/${band === null ? 'activity' : 'spans'}/${level}/${index}` as const;
      const lanes = band === null ? {} : { first_lane: band * BAND_LANES, lanes: BAND_LANES };
      const params = { ...lanes, revision: rank.trace.revision };
      const tile = await getJson(getTracePath(rank.trace.id, suffix), params, signal);
      this.cache.set(getTileKey(first), tile);
      return;
    }

    const { run, runParams, capture } = this.scope.current;
    const byPair = new Map(ids.map((id) => [`${id.rank.trace.id}:${id.index}`, id]));
    const { rows } = await getJson(
      getRunPath(run.name, '/timeline/activity'),
      { ...runParams, level, tiles: [...byPair.keys()].join(','), revision: capture.revision },
      signal,
    );
    for (const tile of rows) {
      const id = byPair.get(`${tile.trace}:${tile.index}`);
      if (id) this.cache.set(getTileKey(id), tile);
    }
  }

  private fail(error: Error): void {
    this.failure.set(error);
    this.pausedUntilMs = performance.now() + RETRY_MS;
    setTimeout(() => this.load(), RETRY_MS + 1);
  }

  private evictOldest(): void {
    for (const key of this.cache.keys()) {
      if (this.cache.size <= MAX_CACHED_TILES) return;
      if (!this.visible.has(key) && !this.nearby.has(key)) this.cache.delete(key);
    }
  }
}
