/** Stacked bars and legends, as DOM elements. */
import {
  formatPercent,
  formatTime,
  getCssColor,
  percentOf,
  sum,
  type Formatter,
  type LegendItem,
  type Segment,
} from '../util';
import { Swatch } from './Swatch';
import { getTooltipProps, Term, TooltipBody, type TooltipLine } from './Tooltip';

export function Legend({ items }: { items: readonly LegendItem[] }) {
  return (
    <div class="legend">
      {items.map((item) => (
        <span key={item.label}>
          <Swatch color={item.color} />
          <Term help={item.help}>{item.label}</Term>
        </span>
      ))}
    </div>
  );
}

/** Each segment's value and percentage, for a tooltip. */
export function formatSegmentLines(
  segments: Segment[],
  format: Formatter = formatTime,
): TooltipLine[] {
  const total = sum(segments, (segment) => segment.value);
  return segments.map(({ label, color, value }) => ({
    label,
    color,
    value: value ? `${format(value)} · ${formatPercent(percentOf(value, total))}` : format(value),
  }));
}

interface StackedBarProps {
  segments: Segment[];
  /** The value at full width. Defaults to the sum of `segments`. */
  max?: number;
  title?: string;
  format?: Formatter;
}

export function StackedBar({ segments, max, title = '', format }: StackedBarProps) {
  const total = max ?? sum(segments, (segment) => segment.value);
  const lines = formatSegmentLines(segments, format);
  return (
    <div
      class="stacked-bar"
      role="img"
      aria-label={lines.map((line) => `${line.label} ${line.value}`).join(', ')}
      {...getTooltipProps(() => <TooltipBody title={title} lines={lines} />)}
    >
      {segments.map(({ label, color, value }) => (
        <span
          key={label}
          style={{ width: `${percentOf(value, total) ?? 0}%`, background: getCssColor(color) }}
        />
      ))}
    </div>
  );
}
