/** A uPlot chart that follows its container's size and the theme. */
import type { ComponentChildren } from 'preact';
import { useLayoutEffect, useRef } from 'preact/hooks';
import uPlot from 'uplot';
import 'uplot/dist/uPlot.min.css';
import type { Formatter, Palette } from '../util';
import { useLatest, usePalette, useSize } from '../hooks';
import { hideTooltip, showTooltip } from './Tooltip';

export type PlotOptions = Omit<uPlot.Options, 'width' | 'height'>;

/** Axis options with the theme's colours and fonts. */
export function createPlotAxis(palette: Palette, format?: Formatter, label?: string): uPlot.Axis {
  return {
    label,
    stroke: palette.color('muted'),
    font: `11px ${palette.font}`,
    labelFont: `12px ${palette.font}`,
    grid: { stroke: palette.color('grid'), width: 1 },
    ticks: { show: false },
    ...(format && {
      values: (_, ticks) => ticks.map((tick) => (tick == null ? '' : format(tick))),
    }),
  };
}

/** A y scale from zero to just above the maximum. */
export const ZERO_BASED_SCALE: uPlot.Scale = {
  range: (_plot, _min, max) => [0, (max || 1) * 1.05],
};

/** Shows the tooltip that `render` returns while the pointer is over the plot area. */
export function addPlotTooltip(
  plot: uPlot,
  render: (event: PointerEvent) => ComponentChildren,
): void {
  plot.over.addEventListener('pointermove', (event) => showTooltip(render(event), event));
  plot.over.addEventListener('pointerleave', hideTooltip);
}

interface PlotProps {
  label: string;
  data: uPlot.AlignedData;
  /** Memoize it with useCallback: a new function recreates the plot. */
  options: (palette: Palette) => PlotOptions;
  /** By default the plot fills the remaining height of a flex column. */
  height?: number;
}

/** uPlot's own legend is off: use Legend and addPlotTooltip. */
export function Plot({ label, data, options, height }: PlotProps) {
  const container = useRef<HTMLDivElement>(null);
  const plot = useRef<uPlot>(null);
  const size = useSize(container);
  const palette = usePalette();
  const latest = useLatest({ data, size });
  const measured = size.width > 0;

  useLayoutEffect(() => {
    if (!container.current || !measured) return;
    const settings = { legend: { show: false }, ...options(palette), ...latest.current.size };
    const created = new uPlot(settings, latest.current.data, container.current);
    plot.current = created;
    return () => {
      created.destroy();
      plot.current = null;
    };
  }, [options, palette, measured, latest]);
  useLayoutEffect(() => plot.current?.setData(data), [data]);
  useLayoutEffect(() => plot.current?.setSize(size), [size]);

  return (
    <div
      ref={container}
      class={height ? 'plot' : 'plot grow'}
      role="img"
      aria-label={label}
      style={{ height: height && `${height}px` }}
    />
  );
}
