/** The critical path in time order, with a lane for each rank that it runs through. */
import type { CriticalPath } from '../../api';
import { formatPercent, formatTime, formatTimestamp, percentOf, sum } from '../../util';
import { useCanvas, useRunJson } from '../../hooks';
import { hideTooltip, showTooltip, TooltipBody } from '../../components';
import { CAUSES } from '../../features/waits';

const LANE_PX = 20;
const MAX_LANES = 8;
const LABEL_PX = 150;

function buildLanes({ ranks }: CriticalPath) {
  const largest = new Set(ranks.toSorted((a, b) => b.time_us - a.time_us).slice(0, MAX_LANES));
  const others = ranks.filter((rank) => !largest.has(rank));
  const lanes = ranks
    .filter((rank) => largest.has(rank))
    .map(({ rank, trace, time_us }) => ({
      label: rank === null ? 'In time order' : `Rank ${rank}`,
      trace,
      time_us,
    }));
  const rest = {
    label: `${others.length} more`,
    trace: -1,
    time_us: sum(others, (rank) => rank.time_us),
  };
  return others.length > 0 ? [...lanes, rest] : lanes;
}

export function PathStrip({ path }: { path: CriticalPath }) {
  const response = useRunJson('/critical-path/spans', {
    trace: path.trace,
    step: path.step,
  }).data;
  const spans = response?.trace === path.trace && response.step === path.step ? response.rows : [];
  const lanes = buildLanes(path);
  const [startUs, lengthUs] = [path.start_us ?? 0, path.duration_us || 1];

  const { ref, size } = useCanvas((context, { width }, palette) => {
    const x = (us: number) =>
      Math.round(LABEL_PX + ((us - startUs) / lengthUs) * (width - LABEL_PX));
    lanes.forEach(({ label, time_us }, lane) => {
      const middle = (lane + 0.5) * LANE_PX - 1;
      context.fillStyle = palette.color('grid');
      context.fillRect(LABEL_PX, lane * LANE_PX, width, LANE_PX - 2);
      context.fillStyle = palette.color('muted');
      context.textAlign = 'left';
      context.fillText(label, 0, middle);
      context.textAlign = 'right';
      if (lanes.length > 1)
        context.fillText(formatPercent(percentOf(time_us, lengthUs)), LABEL_PX - 10, middle);
    });
    for (const { trace, start_us, duration_us, cause } of spans) {
      const lane = lanes.findIndex((each) => each.trace === trace || each.trace < 0);
      context.fillStyle = palette.color(CAUSES[cause].color);
      context.fillRect(
        x(start_us),
        lane * LANE_PX,
        x(start_us + duration_us) - x(start_us),
        LANE_PX - 2,
      );
    }
  });

  const hover = (event: PointerEvent) => {
    const us = startUs + ((event.offsetX - LABEL_PX) / (size.width - LABEL_PX)) * lengthUs;
    const span = spans.findLast(({ start_us }) => start_us <= us);
    if (!span) return hideTooltip();
    const lines = [
      { label: 'Offset in step', value: formatTimestamp(span.start_us - startUs) },
      { label: 'Duration', value: formatTime(span.duration_us) },
    ];
    const where = span.rank === null ? '' : ` on rank ${span.rank}`;
    showTooltip(<TooltipBody title={CAUSES[span.cause].label + where} lines={lines} />, event);
  };
  return (
    <canvas
      ref={ref}
      class="waits-strip"
      style={{ height: `${lanes.length * LANE_PX}px` }}
      role="img"
      aria-label={`In time order, through ${lanes.map(({ label }) => label).join(', ')}`}
      onPointerMove={hover}
      onPointerLeave={hideTooltip}
    />
  );
}
