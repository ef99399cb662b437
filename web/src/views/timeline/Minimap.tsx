/** An overview of the entire capture, with the visible range outlined. */
import { useLayoutEffect, useMemo, useRef } from 'preact/hooks';
import { clamp } from '../../util';
import { useCanvas, useStore } from '../../hooks';
import { useTimeline } from './context';
import { drawActivityBars } from './drawRows';
import { useGestures, type Drag, type Point } from './gestures';
import { createPainter, snapToPixel, type Painter } from './painter';
import { getDevices } from './rows';
import { getBuckets, type Bucket } from './slices';
import type { TileSource } from './tiles';
import type { Rank } from './types';
import { useTiles } from './useTiles';
import {
  createCentredInterval,
  createInterval,
  getLength,
  getMiddle,
  Scale,
  shiftInterval,
} from './viewport';

const SAMPLED_RANKS = 8;
const COLUMN_PX = 2;
const HANDLE_TOLERANCE_PX = 5;
const ACTIVITY_CLASSES = ['compute', 'communication', 'copy'] as const;

function sampleEvenly(ranks: Rank[]): Rank[] {
  const stride = Math.max(1, ranks.length / SAMPLED_RANKS);
  return ranks.filter((_, index) => index % stride < 1);
}

/** The mean activity of the ranks' devices, per screen column. */
function computeMeanActivity(tiles: TileSource, ranks: Rank[], fullScale: Scale): Bucket[] {
  const scale = new Scale(fullScale.shown, Math.ceil(fullScale.width / COLUMN_PX));
  const columns = Array.from({ length: scale.width }, (_, x) => ({
    ...createInterval(scale.time(x), scale.time(x + 1)),
    ...{ compute: 0, communication: 0, copy: 0, hidden: 0 },
  }));
  const rows = ranks.flatMap((rank) =>
    Array.from({ length: Math.max(1, getDevices(rank).length) }, (_, id) =>
      getBuckets(tiles, rank, id, scale),
    ),
  );
  for (const bucket of rows.flat()) {
    const [left, right] = [scale.x(bucket.start), scale.x(bucket.end)];
    for (let x = Math.floor(left); x < right; x++) {
      const column = columns[x];
      const weight = (Math.min(right, x + 1) - Math.max(left, x)) / rows.length;
      if (column) for (const name of ACTIVITY_CLASSES) column[name] += bucket[name] * weight;
    }
  }
  return columns;
}

function drawFrame(
  { context, palette, scale }: Painter,
  [left, width]: [number, number],
  height: number,
): void {
  context.fillStyle = `${palette.color('surface')}b0`;
  context.fillRect(0, 0, left, height);
  context.fillRect(left + width, 0, scale.width, height);
  context.strokeStyle = palette.color('text');
  context.lineWidth = 1;
  context.strokeRect(snapToPixel(left) + 0.5, 0.5, snapToPixel(width) - 1, height - 1);
  context.fillStyle = palette.color('text');
  for (const x of [left, left + width - 3])
    context.fillRect(snapToPixel(x), height / 4, 3, height / 2);
}

export function Minimap() {
  const { viewport, selectedRanks } = useTimeline();
  const tiles = useTiles();
  const sample = useMemo(() => sampleEvenly(selectedRanks), [selectedRanks]);
  useStore(tiles.version);
  /** Recomputed after each render, but not when the viewport moves. */
  const columns = useRef<Bucket[]>(null);
  columns.current = null;

  const { ref, size, redraw } = useCanvas((context, { width, height }, palette) => {
    const painter = createPainter(context, palette, viewport.bounds, width);
    if (!columns.current) {
      tiles.startFrame();
      columns.current = computeMeanActivity(tiles, sample, painter.scale);
      tiles.load();
    }
    context.fillStyle = palette.color('grid');
    context.fillRect(0, 0, width, height);
    drawActivityBars(painter, columns.current, 0, height);
    drawFrame(painter, painter.scale.box(viewport.value, 4), height);
  });
  useLayoutEffect(() => viewport.subscribe(redraw), [viewport, redraw]);

  /**
   * Dragging an edge of the frame resizes it, dragging inside moves it, and dragging outside draws
   * a new one.
   */
  const startDrag = (from: Point): Drag => {
    const scale = new Scale(viewport.bounds, size.width);
    const initial = viewport.value;
    const [left, right] = [scale.x(initial.start), scale.x(initial.end)];
    const resizeFrom = (fixedUs: number) => ({
      move: ({ x }: Point) =>
        viewport.show(createInterval(fixedUs, scale.time(clamp(x, 0, size.width)))),
    });
    const hasHandles = right - left > 4 * HANDLE_TOLERANCE_PX;
    if (hasHandles && Math.abs(from.x - left) <= HANDLE_TOLERANCE_PX)
      return resizeFrom(initial.end);
    if (hasHandles && Math.abs(from.x - right) <= HANDLE_TOLERANCE_PX)
      return resizeFrom(initial.start);
    const isInside = from.x > left - HANDLE_TOLERANCE_PX && from.x < right + HANDLE_TOLERANCE_PX;
    if (!isInside || right - left > size.width - 1) return resizeFrom(scale.time(from.x));
    return {
      move: ({ x }) => viewport.show(shiftInterval(initial, (x - from.x) * scale.usPerPixel)),
    };
  };
  useGestures(ref, viewport, {
    startDrag,
    click: ({ x }) =>
      viewport.animateTo(
        createCentredInterval(
          new Scale(viewport.bounds, size.width).time(x),
          getLength(viewport.target),
        ),
      ),
    zoomAnchor: () => getMiddle(viewport.target),
  });

  return (
    <canvas
      ref={ref}
      class="timeline-minimap"
      role="img"
      aria-label="Minimap"
      aria-busy={useStore(tiles.isBusy)}
    />
  );
}
