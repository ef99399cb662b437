/** The time axis and the steps. Dragging on it selects a range over all ranks. */
import { useLayoutEffect } from 'preact/hooks';
import { fitText, formatTime, getTickInterval, type Store } from '../../util';
import { useCanvas } from '../../hooks';
import { hideTooltip, showTooltip, TooltipBody } from '../../components';
import { useTimeline } from './context';
import { useGestures, type Point } from './gestures';
import { createPainter, snapToPixel, type Painter } from './painter';
import { startRangeDrag } from './rangeDrag';
import type { SelectedRange } from './selection';
import type { Interval } from './types';
import { jumpTo } from './urlState';
import { getLength, Scale } from './viewport';

export interface RulerStep extends Interval {
  label: string;
  /** Includes the GPU events that the step launched. */
  window: Interval;
  /** The step time that other views report. `start` and `end` are the step's CPU interval. */
  stepTimeUs: number;
}

const TICKS_PX = 20;
const STEP_PX = 16;
const DIGIT_PX = 6.5;
const UNITS = [
  { name: 's', us: 1e6 },
  { name: 'ms', us: 1e3 },
  { name: 'µs', us: 1 },
] as const;

function formatTick(timeUs: number, intervalUs: number): string {
  const unit = UNITS.find(({ us }) => intervalUs >= us / 10) ?? UNITS[2];
  const digits = Math.max(0, Math.ceil(-Math.log10(intervalUs / unit.us) - 1e-9));
  const options = { minimumFractionDigits: digits, maximumFractionDigits: digits };
  return `${(timeUs / unit.us || 0).toLocaleString('en-US', options)} ${unit.name}`;
}

function drawTicks({ context, palette, scale }: Painter): void {
  const widestPx = formatTick(scale.shown.end, 80 * scale.usPerPixel).length * DIGIT_PX;
  const intervalUs = getTickInterval(Math.max(80, widestPx + 20) * scale.usPerPixel);
  const first = Math.floor(scale.shown.start / intervalUs);
  for (let tick = 0; tick <= getLength(scale.shown) / intervalUs + 1; tick++) {
    const timeUs = (first + tick) * intervalUs;
    const x = snapToPixel(scale.x(timeUs));
    context.fillStyle = palette.color('muted');
    context.fillRect(x, 4, 1, TICKS_PX - 4);
    const label = formatTick(timeUs, intervalUs);
    const fits = x >= 0 && x + 5 + context.measureText(label).width <= scale.width;
    if (fits) context.fillText(label, x + 5, TICKS_PX / 2);
  }
}

/** Labels the duration as CPU time if it differs from the step time. */
function formatStepDuration(step: RulerStep): string {
  const onHost = formatTime(getLength(step));
  return onHost === formatTime(step.stepTimeUs) ? onHost : `${onHost} on the CPU`;
}

function drawSteps({ context, palette, scale }: Painter, steps: RulerStep[]): void {
  for (const step of steps) {
    if (step.end < scale.shown.start || step.start > scale.shown.end) continue;
    const [left, width] = scale.box(step);
    context.fillStyle = palette.color('selected');
    context.fillRect(snapToPixel(left), TICKS_PX, Math.max(1, snapToPixel(width) - 1), STEP_PX);
    const x = Math.max(0, left) + 5;
    const maxWidth = left + width - x - 4;
    const timed = `${step.label} · ${formatStepDuration(step)}`;
    const label =
      fitText(context, timed, maxWidth) === timed ? timed : fitText(context, step.label, maxWidth);
    context.fillStyle = palette.color('text');
    context.fillText(label, x, TICKS_PX + STEP_PX / 2 + 0.5);
  }
}

function drawRangeLength({ context, palette, scale }: Painter, range: Interval): void {
  if (range.end < scale.shown.start || range.start > scale.shown.end) return;
  const [left, width] = scale.box(range);
  const label = formatTime(getLength(range));
  const labelWidth = context.measureText(label).width + 12;
  const boxWidth = Math.max(width, labelWidth);
  const middle = left + width / 2;
  context.fillStyle = palette.color('accent');
  context.fillRect(snapToPixel(middle - boxWidth / 2), 2, snapToPixel(boxWidth), TICKS_PX - 3);
  context.fillStyle = palette.color('on-accent');
  context.textAlign = 'center';
  context.fillText(label, middle, TICKS_PX / 2 + 0.5);
}

export function Ruler({
  steps,
  draft,
}: {
  steps: RulerStep[];
  draft: Store<SelectedRange | null>;
}) {
  const { viewport, selection } = useTimeline();
  const { ref, size, redraw } = useCanvas((context, { width }, palette) => {
    const painter = createPainter(context, palette, viewport.value, width);
    const range = draft.value ?? selection.range;
    drawTicks(painter);
    drawSteps(painter, steps);
    if (range) drawRangeLength(painter, range);
  });
  useLayoutEffect(() => {
    const stops = [viewport, draft].map((store) => store.subscribe(redraw));
    return () => stops.forEach((stop) => stop());
  }, [viewport, draft, redraw]);

  const getStepAt = ({ x, y }: Point) => {
    const timeUs = new Scale(viewport.value, size.width).time(x);
    return y < TICKS_PX
      ? undefined
      : steps.find(({ start, end }) => start <= timeUs && timeUs < end);
  };
  useGestures(ref, viewport, {
    startDrag: (from) => startRangeDrag(viewport, size.width, from, draft, () => []),
    click: (at) => {
      const step = getStepAt(at);
      if (step) jumpTo(viewport, step.window);
    },
    hover: (at, event) => {
      const step = at && getStepAt(at);
      if (!step || !event) return hideTooltip();
      const lines = [
        { label: 'Step time', value: formatTime(step.stepTimeUs) },
        { label: 'CPU duration', value: formatTime(getLength(step)) },
      ];
      showTooltip(
        <TooltipBody title={step.label} lines={lines} hint="Click to zoom to it" />,
        event,
      );
    },
  });

  const height = `${TICKS_PX + (steps.length > 0 ? STEP_PX + 2 : 0)}px`;
  return (
    <canvas ref={ref} class="timeline-ruler" style={{ height }} role="img" aria-label="Ruler" />
  );
}
