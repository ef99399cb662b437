/** A run's labels, as links to the runs that share them. */
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import type { Params, Run } from '../../api';
import { useSize } from '../../hooks';
import { getTooltipProps } from '../../components';
import './filters.css';

export const LABEL_PREFIX = 'label.';

export function getLabelFilters(params: Record<string, string>): Record<string, string> {
  return Object.fromEntries(Object.entries(params).filter(([key]) => key.startsWith(LABEL_PREFIX)));
}

export function LabelText({ name, value }: { name: string; value: string }) {
  return (
    <span class="ellipsis">
      <span class="muted">{name}</span> {value}
    </span>
  );
}

interface LabelsProps {
  run: Pick<Run, 'labels'>;
  link: (filter: Params) => string;
}

export function Labels({ run, link }: LabelsProps) {
  return (
    <span class="run-labels">
      {Object.entries(run.labels).map(([key, value]) => (
        <a
          key={key}
          class="run-label"
          href={link({ [LABEL_PREFIX + key]: value })}
          {...getTooltipProps(`Show the runs with ${key}=${value}`)}
        >
          <LabelText name={key} value={value} />
        </a>
      ))}
    </span>
  );
}

/** Hides the labels that overflow the cell, and shows their count with a tooltip of all labels. */
export function LabelsCell({ run, link }: LabelsProps) {
  const cell = useRef<HTMLSpanElement>(null);
  const { width } = useSize(cell);
  const [hidden, setHidden] = useState(0);
  const text = formatLabels(run.labels);
  useLayoutEffect(() => {
    const labels = [...(cell.current?.querySelectorAll('a') ?? [])];
    setHidden(labels.filter(({ offsetTop }) => offsetTop !== labels[0]?.offsetTop).length);
  }, [width, text]);
  return (
    <span ref={cell} class="run-labels-cell">
      <Labels run={run} link={link} />
      {hidden > 0 && (
        <span class="muted number" {...getTooltipProps(() => <pre>{text}</pre>)}>
          +{hidden}
        </span>
      )}
    </span>
  );
}

export function formatLabels(labels: Run['labels']): string {
  return Object.entries(labels)
    .map(([key, value]) => `${key}=${value}`)
    .join('\n');
}
