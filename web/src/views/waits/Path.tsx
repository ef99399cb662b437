/** One step's critical path, across the ranks. */
import type { PathPart } from '../../api';
import { findMedianStep, formatTime, getStepLabel, getViewUrl, setParams } from '../../util';
import { useRoute, useRun, useRunJson } from '../../hooks';
import { Card, EmptyState, Loaded } from '../../components';
import { PathStrip } from './PathStrip';
import { CauseBar, useCause, WithExample } from './shared';
import { SourceTable, useGrouping } from './SourceTable';

function getExampleKey({ trace, node }: PathPart): string | null {
  return node === null ? null : `${trace}:${node}`;
}

export function Path() {
  const { trace, traces, step, steps } = useRun();
  const [by, setGrouping] = useGrouping('path.by');
  const [cause, selectCause] = useCause('path.cause');
  const load = useRunJson('/critical-path', {
    trace: trace.id,
    step: (step ?? findMedianStep(steps))?.id,
    by,
    cause,
  });
  const path = load.data;
  const example = useRoute().params.example;
  const selected = path?.rows.find((row) => getExampleKey(row) === example);

  const shown = steps.find(({ id }) => id === path?.step);
  const stepNote = !step && steps.length > 1 ? ', the median counted step' : '';
  const timeline =
    shown &&
    getViewUrl('timeline', { trace: trace.id, step: shown.id, path: `${trace.id}:${shown.id}` });
  return (
    <Card
      title="Critical path"
      help="The dependency chain across threads, streams and ranks that determines step time. Only shortening this chain shortens the step."
      subtitle={shown && `${getStepLabel(shown)}${stepNote}: ${formatTime(path?.duration_us)}`}
      flush
      actions={
        timeline && (
          <a class="button" href={timeline}>
            Show in timeline
          </a>
        )
      }
    >
      <Loaded load={load}>
        {(found) =>
          found.causes_us === null ? (
            <EmptyState title="No critical path">
              Some of this step’s GPU events are missing from the trace.
            </EmptyState>
          ) : (
            <>
              <CauseBar times={found.causes_us} selected={cause} onSelect={selectCause} />
              <PathStrip path={found} />
              <WithExample
                node={selected?.node}
                trace={traces.find(({ id }) => id === selected?.trace)}
                onClose={() => setParams({ example: null })}
              >
                <SourceTable
                  id="path"
                  label="Critical path"
                  list={found}
                  timeKey="time_us"
                  timeTitle="Path time"
                  timeHelp="Critical path time attributed to this source."
                  totalUs={found.duration_us ?? 0}
                  by={by}
                  onGroup={setGrouping}
                  selected={selected}
                  onSelect={(row) => setParams({ example: getExampleKey(row) })}
                  empty="Nothing on the path has this cause."
                />
              </WithExample>
            </>
          )
        }
      </Loaded>
    </Card>
  );
}
