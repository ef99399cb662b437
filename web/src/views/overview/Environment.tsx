/** The run's title and environment. */
import type { CaptureOverview, Trace } from '../../api';
import {
  formatBytes,
  formatCount,
  formatOrigin,
  formatTime,
  getFormatLabel,
  getTraceLabel,
  isPytorch,
  pluralize,
} from '../../util';
import { useRun } from '../../hooks';
import { Card, PropertyList, ReportMenu, type Property } from '../../components';
import { hasSteps } from './selection';

function getDistinctValues(traces: Trace[], field: 'gpu' | 'host'): string[] {
  return [...new Set(traces.flatMap((trace) => trace[field] ?? []))];
}

export function Title({ capture }: { capture?: CaptureOverview }) {
  const scope = useRun();
  const { traces, steps } = scope;
  const worldSize = capture?.world_size ?? 0;
  const hosts = getDistinctValues(traces, 'host').length;
  const ranks =
    worldSize > traces.length
      ? `${formatCount(traces.length)} of ${pluralize(worldSize, 'rank')}`
      : pluralize(traces.length, 'rank');
  const onGpu = traces.some(({ gpu_us }) => gpu_us > 0);
  const [title, ...details] = [
    onGpu ? getDistinctValues(traces, 'gpu').join(', ') : isPytorch(scope.trace) && 'CPU only',
    !isPytorch(scope.trace) && getFormatLabel(scope.trace.format),
    hosts > 1 ? `${ranks} on ${pluralize(hosts, 'host')}` : ranks,
    hasSteps(scope) && pluralize(steps.length, 'step'),
    `${formatTime(scope.capture.duration_us)} recorded`,
  ].filter(Boolean);
  return (
    <div class="row overview-title">
      <h2 class="ellipsis">{title}</h2>
      <span class="muted ellipsis spacer">{details.join(' · ')}</span>
      <ReportMenu />
    </div>
  );
}

export function Environment() {
  const { trace, traces } = useRun();
  const formatRecorded = (isRecorded: boolean) =>
    isRecorded ? 'recorded' : isPytorch(trace) && 'not recorded';
  const formatOptionHelp = (name: string) =>
    isPytorch(trace) ? `${name} records them.` : undefined;
  return (
    <Card
      title="Environment"
      class="overview-environment"
      subtitle={traces.length > 1 && getTraceLabel(trace)}
    >
      <PropertyList
        properties={[
          ['GPU', trace.gpu],
          ['Host', trace.host],
          ['Format', !isPytorch(trace) && getFormatLabel(trace.format)],
          ['Recorded', formatOrigin(trace.origin_ns)],
          ...Object.entries(trace.versions).map((version): Property => version),
          ['Trace', `${pluralize(trace.nodes, 'span')}, ${pluralize(trace.kernels, 'kernel')}`],
          ['Raw size', formatBytes(trace.text_bytes)],
          ['Shapes', formatRecorded(trace.has_shapes), formatOptionHelp('record_shapes=True')],
          ['Python stacks', formatRecorded(trace.has_stacks), formatOptionHelp('with_stack=True')],
          ['Graphs', trace.replays_graphs && 'replayed'],
        ]}
      />
    </Card>
  );
}
