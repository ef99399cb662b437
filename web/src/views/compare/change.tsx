/** Formatting, colours and table columns for time differences. */
import type { Change } from '../../api';
import {
  DASH,
  formatChange,
  formatChangePercent,
  formatNumber,
  formatTime,
  maxOf,
  type Color,
} from '../../util';
import { Badge, type Column } from '../../components';

export const HELP = {
  noise:
    'A change is within noise if step-to-step variance explains it (Student’s t-test, 95% confidence).',
  change: 'New minus base. Orange is slower, blue is faster, and grey is within noise.',
};

/** Percent thresholds of the three colour intensities. */
const SMALL_PERCENT = 3;
const MEDIUM_PERCENT = 15;
const LARGE_PERCENT = 50;

export function formatCalls(calls: number | null): string {
  return calls !== null && Number.isInteger(calls)
    ? calls.toLocaleString('en-US')
    : formatNumber(calls);
}

export function getChangeColor(baseUs: number, newUs: number): Color {
  const percent = (100 * Math.abs(newUs - baseUs)) / Math.min(baseUs, newUs);
  if (!(percent >= SMALL_PERCENT)) return 'unchanged';
  return `${newUs > baseUs ? 'slower' : 'faster'}-${percent >= LARGE_PERCENT ? 3 : percent >= MEDIUM_PERCENT ? 2 : 1}`;
}

export function StatusBadge({ status }: { status: string }) {
  if (status === 'both' || status === 'same') return null;
  const tone = status === 'added' ? 'warning' : status === 'removed' ? 'accent' : 'muted';
  return <Badge tone={tone}>{status.replace('_', ' ')}</Badge>;
}

type ChangeEstimate = Pick<Change, 'change_us' | 'change_percent' | 'margin_us' | 'verdict'>;

interface Timed extends Partial<ChangeEstimate> {
  base_us: number | null;
  new_us: number | null;
}

function ChangeBar({ row, largestUs }: { row: Timed; largestUs: number }) {
  const changeUs = row.change_us ?? 0;
  const width = `${largestUs > 0 ? (50 * Math.abs(changeUs)) / largestUs : 0}%`;
  const direction = row.verdict === 'within_noise' ? 'noise' : changeUs > 0 ? 'slower' : 'faster';
  return (
    <>
      <span class="change-bar">
        <span
          data-direction={direction}
          style={{ width, [changeUs > 0 ? 'left' : 'right']: '50%' }}
        />
      </span>
      <span class={direction === 'noise' ? 'change-number muted' : 'change-number'}>
        {formatChange(row.change_us ?? null)}
      </span>
    </>
  );
}

/** Base, new, and their difference with a bar. */
export function createTimeColumns<Row extends Timed>(rows: readonly Row[]): Column<Row>[] {
  const largestUs = maxOf(rows, ({ change_us }) => Math.abs(change_us ?? 0));
  return [
    {
      key: 'base_us',
      title: 'Base',
      type: 'time',
      width: 80,
      help: 'Time in the base run.',
    },
    {
      key: 'new_us',
      title: 'New',
      type: 'time',
      width: 80,
      help: 'Time in the new run.',
    },
    {
      key: 'change_us',
      title: 'Change',
      type: 'time',
      width: 200,
      grow: 0.6,
      help: HELP.change,
      render: (row) => <ChangeBar row={row} largestUs={largestUs} />,
    },
  ];
}

export function createNoiseColumns<Row extends ChangeEstimate>(
  rows: readonly Row[],
): Column<Row>[] {
  const percent: Column<Row> = {
    key: 'change_percent',
    title: '%',
    type: 'percent',
    width: 72,
    help: 'The change as a percentage of the base time.',
    render: (row) => (
      <span class={row.verdict === 'within_noise' ? 'muted' : ''}>
        {formatChangePercent(row.change_percent)}
      </span>
    ),
  };
  const noise: Column<Row> = {
    key: 'margin_us',
    title: 'Noise',
    type: 'time',
    width: 100,
    help: HELP.noise,
    render: ({ verdict, margin_us }) =>
      verdict === 'within_noise' ? (
        <Badge help={`Noise margin: ±${formatTime(margin_us)}.`}>within noise</Badge>
      ) : (
        <span class="muted">{margin_us === null ? DASH : `± ${formatTime(margin_us)}`}</span>
      ),
  };
  const verdict: Column<Row> = { key: 'verdict', title: 'Verdict', only: 'csv' };
  return rows.some(({ margin_us }) => margin_us !== null) ? [percent, noise, verdict] : [percent];
}
