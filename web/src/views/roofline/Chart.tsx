/** The roofline plot: a point for each shape, and the GPU's ceilings. */
import { useMemo, useRef } from 'preact/hooks';
import type { Shape } from '../../api';
import {
  formatNumber,
  formatPercent,
  formatTime,
  getCssColor,
  maxOf,
  pluralize,
  type Color,
} from '../../util';
import { useSize } from '../../hooks';
import { getTooltipProps, TooltipBody } from '../../components';
import { formatPeakName, formatShape, getEstimateNote } from '../../features/operators';
import {
  createLogScale,
  separateLabels,
  type Ceiling,
  type LogScale,
  type Point,
} from './geometry';

const MARGIN = { top: 8, right: 16, bottom: 42, left: 62 };
const CEILING_LABELS_PX = 116;
const MIN_RADIUS_PX = 3;
const MAX_RADIUS_PX = 17;
const LABEL_HEIGHT_PX = 14;

interface Scales {
  x: LogScale;
  y: LogScale;
}

function formatTick(value: number): string {
  return value.toLocaleString('en-US', { maximumSignificantDigits: 1 });
}

function Axes({ x, y }: Scales) {
  const [left, right] = [x.toPixel(x.low), x.toPixel(x.high)];
  const [bottom, top] = [y.toPixel(y.low), y.toPixel(y.high)];
  return (
    <g class="roofline-axes">
      {x.ticks.map((tick) => (
        <g key={tick} transform={`translate(${x.toPixel(tick)})`}>
          <line y1={top} y2={bottom} />
          <text y={bottom + 16} text-anchor="middle">
            {formatTick(tick)}
          </text>
        </g>
      ))}
      {y.ticks.map((tick) => (
        <g key={tick} transform={`translate(0 ${y.toPixel(tick)})`}>
          <line x1={left} x2={right} />
          <text x={left - 7} y={4} text-anchor="end">
            {formatTick(tick)}
          </text>
        </g>
      ))}
      <path d={`M${left} ${top}V${bottom}H${right}`} />
      <text x={(left + right) / 2} y={bottom + 34} text-anchor="middle">
        Arithmetic intensity (FLOPs per byte)
      </text>
      <text transform={`translate(14 ${(top + bottom) / 2}) rotate(-90)`} text-anchor="middle">
        Achieved TFLOPS/s
      </text>
    </g>
  );
}

/** Formats "FP16 matrix" and "BF16 matrix" as "FP16, BF16". Matrix peaks take precedence. */
function formatCeilingLabel({ peaks }: Ceiling): string {
  const matrix = peaks.filter((peak) => peak.startsWith('matrix_'));
  if (matrix.length === 0 || peaks.length === 1) return formatPeakName(peaks[0] ?? '');
  return matrix.map((peak) => formatPeakName(peak).replace(' matrix', '')).join(', ');
}

function Roof({ x, y, ceilings, tbPerS }: Scales & { ceilings: Ceiling[]; tbPerS: number }) {
  const right = x.toPixel(x.high);
  const onSlope = (rate: number) => [x.toPixel(rate / tbPerS), y.toPixel(rate)] as const;
  const lowest = Math.max(y.low, x.low * tbPerS);
  const [startX, startY] = onSlope(lowest);
  const [ridgeX, ridgeY] = onSlope(ceilings[0]?.rate ?? Math.min(y.high, x.high * tbPerS));
  const slopeDegrees = (Math.atan2(ridgeY - startY, ridgeX - startX) * 180) / Math.PI;
  const labelYs = separateLabels(
    ceilings.map((ceiling) => y.toPixel(ceiling.rate) + 4),
    LABEL_HEIGHT_PX,
  );
  const areaPath = `H${right}V${y.toPixel(y.low)}H${startX}Z`;
  return (
    <g class="roofline-roof">
      <path class="roofline-attainable" d={`M${startX} ${startY}L${ridgeX} ${ridgeY}${areaPath}`} />
      <line x1={startX} y1={startY} x2={ridgeX} y2={ridgeY} />
      <text
        transform={`translate(${0.4 * startX + 0.6 * ridgeX} ${0.4 * startY + 0.6 * ridgeY}) rotate(${slopeDegrees})`}
        y={-8}
        text-anchor="middle"
      >
        Memory <tspan>{formatNumber(tbPerS)} TB/s</tspan>
      </text>
      {ceilings.map((ceiling, index) => {
        const [fromX, atY] = onSlope(ceiling.rate);
        const names = ceiling.peaks.map(formatPeakName).join(', ');
        return (
          <g key={ceiling.rate} class="roofline-ceiling">
            <line class={index > 0 ? 'lower' : ''} x1={fromX} y1={atY} x2={right} y2={atY} />
            <text
              x={right + 6}
              y={labelYs[index]}
              {...getTooltipProps(`${names}: ${ceiling.rate} TFLOPS/s`)}
            >
              {formatCeilingLabel(ceiling)} <tspan>{formatNumber(ceiling.rate)}</tspan>
            </text>
          </g>
        );
      })}
    </g>
  );
}

function PointTooltip({ shape, isOffScale }: { shape: Shape; isOffScale: boolean }) {
  const lines = [
    { label: 'Inputs', value: formatShape(shape).slice(0, 48) },
    {
      label: 'GPU time',
      value: `${formatTime(shape.gpu_us)} in ${pluralize(shape.count, 'call')}`,
    },
    { label: 'TFLOPS/s', value: formatNumber(shape.tflops_per_s) },
    { label: 'TB/s', value: formatNumber(shape.tb_per_s) },
    { label: 'FLOPs per byte', value: formatNumber(shape.flops_per_byte) },
  ];
  if (shape.bound) {
    lines.push(
      { label: `% of ${shape.bound} roof`, value: formatPercent(shape.percent_of_roofline) },
      { label: 'Headroom', value: formatTime(shape.saving_us) },
    );
  }
  const hints = [
    isOffScale && 'This point is outside the axis range.',
    getEstimateNote(shape),
    shape.no_roofline_reason,
  ];
  return <TooltipBody title={shape.name} lines={lines} hint={hints.filter(Boolean).join(' ')} />;
}

interface ChartProps {
  /** Largest first, so that smaller points are drawn on top. */
  points: Point[];
  /** Determines the axis ranges, so that hiding a category does not rescale the plot. */
  allPoints: Point[];
  ceilings: Ceiling[];
  /** The memory bandwidth; null for an unknown GPU. */
  tbPerS: number | null;
  getColor: (category: string) => Color;
  selected: number | null;
  onSelect: (shape: Shape) => void;
  onOpen: (shape: Shape) => void;
}

function useScales({ allPoints, ceilings, tbPerS }: ChartProps, width: number, height: number) {
  return useMemo((): Scales => {
    const rates = ceilings.map((ceiling) => ceiling.rate);
    const ridges = tbPerS === null ? [] : rates.map((rate) => (2 * rate) / tbPerS);
    const intensities = allPoints.map((point) => point.intensity);
    const right = width - MARGIN.right - (ceilings.length > 0 ? CEILING_LABELS_PX : 0);
    return {
      x: createLogScale([...intensities, ...ridges], MARGIN.left, right),
      y: createLogScale(
        [...allPoints.map((point) => point.rate), ...rates],
        height - MARGIN.bottom,
        MARGIN.top,
      ),
    };
  }, [allPoints, ceilings, tbPerS, width, height]);
}

export function Chart(props: ChartProps) {
  const { points, ceilings, tbPerS } = props;
  const box = useRef<HTMLDivElement>(null);
  const { width, height } = useSize(box);
  const { x, y } = useScales(props, width, height);
  const longestUs = maxOf(props.allPoints, (point) => point.shape.gpu_us);
  const circle = ({ shape, intensity, rate }: Point, extraPx = 0) => ({
    cx: x.toPixel(intensity),
    cy: y.toPixel(rate),
    r: Math.max(MIN_RADIUS_PX, MAX_RADIUS_PX * Math.sqrt(shape.gpu_us / longestUs)) + extraPx,
  });
  const isOffScale = (point: Point) => point.rate < y.low || point.intensity < x.low;
  const selected = points.find((point) => point.shape.id === props.selected);
  return (
    <div ref={box} class="roofline-chart">
      {width > 0 && (
        <svg role="img" aria-label="Roofline plot. The table beside it lists its points.">
          <Axes x={x} y={y} />
          {tbPerS !== null && <Roof x={x} y={y} ceilings={ceilings} tbPerS={tbPerS} />}
          {points.map((point) => (
            <circle
              key={point.shape.id}
              class={isOffScale(point) ? 'roofline-point off-scale' : 'roofline-point'}
              data-shape={point.shape.id}
              {...circle(point)}
              style={{ color: getCssColor(props.getColor(point.shape.category)) }}
              onClick={() => props.onSelect(point.shape)}
              onDblClick={() => props.onOpen(point.shape)}
              {...getTooltipProps(() => (
                <PointTooltip shape={point.shape} isOffScale={isOffScale(point)} />
              ))}
            />
          ))}
          {selected && <circle class="roofline-selected" {...circle(selected, 3)} />}
        </svg>
      )}
    </div>
  );
}
