/** GPU time by rank or by step: labelled bars for a few, columns on a canvas for many. */
import { useState } from 'preact/hooks';
import {
  clamp,
  formatTime,
  getGpuTimeSegments,
  getTickInterval,
  maxOf,
  sumGpuTime,
  type Color,
  type GpuTimeParts,
  type Palette,
} from '../../util';
import { useCanvas, type Size } from '../../hooks';
import {
  Badge,
  formatSegmentLines,
  hideTooltip,
  showTooltip,
  StackedBar,
  TooltipBody,
} from '../../components';

export interface TimeBar {
  label: string;
  /** The axis label. */
  tick: string;
  time: GpuTimeParts;
  selected: boolean;
  straggler?: boolean;
  select?: () => void;
}

const MAX_LABELLED_BARS = 8;
const AXIS_PX = 52;
const TOP_PX = 12;
const BOTTOM_PX = 24;
const TICK_SPACING_PX = 38;

function LabelledBars({ bars }: { bars: TimeBar[] }) {
  const longest = maxOf(bars, (bar) => sumGpuTime(bar.time));
  return (
    <div class="time-bars">
      {bars.map((bar, index) => (
        <button key={index} type="button" aria-pressed={bar.selected} onClick={bar.select}>
          <span class="row">
            <span class="ellipsis">{bar.label}</span>
            {bar.straggler && <Badge tone="warning">straggler</Badge>}
          </span>
          <StackedBar title={bar.label} segments={getGpuTimeSegments(bar.time)} max={longest} />
          <span class="muted number">{formatTime(sumGpuTime(bar.time))}</span>
        </button>
      ))}
    </div>
  );
}

/** Column geometry. */
interface Scale {
  baseline: number;
  pxPerUs: number;
  slot: number;
  gap: number;
}

function drawColumn(
  context: CanvasRenderingContext2D,
  palette: Palette,
  scale: Scale,
  bar: TimeBar,
  index: number,
) {
  // Snap to device pixels, so that thin columns do not blur.
  const edge = (at: number) =>
    Math.round((AXIS_PX + at * scale.slot) * devicePixelRatio) / devicePixelRatio;
  const width = Math.max(1, edge(index + 1) - edge(index) - scale.gap);
  let y = scale.baseline;
  for (const { color, value } of getGpuTimeSegments(bar.time)) {
    const height = (value ?? 0) * scale.pxPerUs;
    y -= height;
    context.fillStyle = palette.color(color);
    context.fillRect(edge(index), y, width, height);
  }
}

function drawLabels(
  context: CanvasRenderingContext2D,
  palette: Palette,
  scale: Scale,
  bars: TimeBar[],
) {
  const { baseline, slot } = scale;
  const tickEvery = 2 ** Math.max(0, Math.ceil(Math.log2(TICK_SPACING_PX / slot)));
  context.textAlign = 'center';
  bars.forEach((bar, index) => {
    const drawLabel = (text: string, y: number, color: Color) => {
      context.fillStyle = palette.color(color);
      context.fillText(text, AXIS_PX + (index + 0.5) * slot - scale.gap / 2, y);
    };
    if (index % tickEvery === 0) drawLabel(bar.tick, baseline + 17, 'muted');
    if (bar.selected) drawLabel('▲', baseline + 6, 'text');
    if (bar.straggler)
      drawLabel('▼', baseline - sumGpuTime(bar.time) * scale.pxPerUs - 6, 'danger');
  });
}

function drawColumns(
  context: CanvasRenderingContext2D,
  size: Size,
  palette: Palette,
  bars: TimeBar[],
  hovered: number | null,
) {
  const longest = maxOf(bars, (bar) => sumGpuTime(bar.time)) || 1;
  const baseline = size.height - BOTTOM_PX;
  const slot = (size.width - AXIS_PX) / bars.length;
  const gap = slot >= 4 ? Math.max(1, slot * 0.18) : 0;
  const scale = { baseline, pxPerUs: (baseline - TOP_PX) / longest, slot, gap };

  context.textAlign = 'right';
  for (let us = 0; us <= longest; us += getTickInterval(longest / 4)) {
    const y = Math.round(baseline - us * scale.pxPerUs);
    context.fillStyle = palette.color('grid');
    context.fillRect(AXIS_PX, y, size.width, 1);
    context.fillStyle = palette.color('muted');
    context.fillText(formatTime(us), AXIS_PX - 6, y);
  }

  // Where columns overlap in one pixel, the one with the most compute time is drawn last.
  const sorted = [...bars.entries()].sort(
    ([, a], [, b]) => a.time.computation_us - b.time.computation_us,
  );
  for (const [index, bar] of sorted) {
    context.globalAlpha = index === hovered ? 0.7 : 1;
    drawColumn(context, palette, scale, bar, index);
  }
  context.globalAlpha = 1;
  drawLabels(context, palette, scale, bars);
}

function Columns({ bars, label }: { bars: TimeBar[]; label: string }) {
  const [hovered, setHovered] = useState<number | null>(null);
  const { ref, size } = useCanvas((...canvas) => drawColumns(...canvas, bars, hovered));
  const getIndexAt = ({ offsetX }: MouseEvent) =>
    clamp(
      Math.floor(((offsetX - AXIS_PX) / (size.width - AXIS_PX)) * bars.length),
      0,
      bars.length - 1,
    );
  const hover = (event: PointerEvent) => {
    const bar = bars[getIndexAt(event)];
    if (!bar) return;
    setHovered(getIndexAt(event));
    const title = `${bar.label}${bar.straggler ? ' (straggler)' : ''}: ${formatTime(sumGpuTime(bar.time))}`;
    showTooltip(
      <TooltipBody title={title} lines={formatSegmentLines(getGpuTimeSegments(bar.time))} />,
      event,
    );
  };
  const leave = () => {
    setHovered(null);
    hideTooltip();
  };
  const step = ({ key }: KeyboardEvent) => {
    const at = bars.findIndex((bar) => bar.selected);
    if (key === 'ArrowRight') bars[at + 1]?.select?.();
    if (key === 'ArrowLeft') bars[at - 1]?.select?.();
  };
  return (
    <canvas
      ref={ref}
      class="time-columns"
      tabIndex={0}
      aria-label={label}
      onPointerMove={hover}
      onPointerLeave={leave}
      onKeyDown={step}
      onClick={(event) => bars[getIndexAt(event)]?.select?.()}
    />
  );
}

export function TimeBars({ bars, label }: { bars: TimeBar[]; label: string }) {
  return bars.length <= MAX_LABELLED_BARS ? (
    <LabelledBars bars={bars} />
  ) : (
    <Columns bars={bars} label={label} />
  );
}
