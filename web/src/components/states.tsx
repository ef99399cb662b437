/** Empty, loading and error states. */
import type { ComponentChildren } from 'preact';
import { useContext } from 'preact/hooks';
import { isPytorch } from '../util';
import { RunContext, type LoadState } from '../hooks';
import { Button } from './buttons';
import { Icon, type IconName } from './Icon';
import { CodeBlock } from './panels';

export function EmptyState(props: {
  title: string;
  icon?: IconName;
  children?: ComponentChildren;
}) {
  return (
    <div class="state">
      <Icon name={props.icon ?? 'chart'} size={26} />
      <h2>{props.title}</h2>
      {props.children && <div class="state-text">{props.children}</div>}
    </div>
  );
}

const PROFILER_OPTIONS = {
  shapes: 'record_shapes=True',
  stacks: 'with_stack=True',
  memory: 'profile_memory=True',
  gpu: 'activities=[ProfilerActivity.CPU, ProfilerActivity.CUDA]',
};

interface MissingProfilerOptionProps {
  title: string;
  option: keyof typeof PROFILER_OPTIONS;
  /** Shown only for PyTorch traces. */
  children?: ComponentChildren;
}

/** An empty state that names the torch.profiler option that records the missing data. */
export function MissingProfilerOption({ title, option, children }: MissingProfilerOptionProps) {
  const trace = useContext(RunContext)?.trace;
  if (trace && !isPytorch(trace)) {
    return (
      <EmptyState title={title}>The profiler that wrote this trace did not record that.</EmptyState>
    );
  }
  return (
    <EmptyState title={title}>
      <p>{children} Record the trace with this option:</p>
      <CodeBlock text={`torch.profiler.profile(${PROFILER_OPTIONS[option]})`} />
    </EmptyState>
  );
}

export function Loading() {
  return (
    <div class="state loading" role="status" aria-label="Loading" aria-busy="true">
      <span class="spinner" />
    </div>
  );
}

export function ErrorState({ error, onRetry }: { error: Error; onRetry?: () => void }) {
  return (
    <div class="state failure" role="alert">
      <Icon name="warning" size={26} />
      <p class="state-text">{error.message}</p>
      {onRetry && <Button onClick={onRetry}>Try again</Button>}
    </div>
  );
}

/** A spinner, the error, or `children(data)`, dimmed while newer data loads. */
export function Loaded<T>(props: { load: LoadState<T>; children: (data: T) => ComponentChildren }) {
  const { data, error, loading, reload } = props.load;
  if (error && !loading) return <ErrorState error={error} onRetry={reload} />;
  if (data === undefined) return <Loading />;
  return (
    <>
      {loading && <span class="reloading" aria-busy="true" />}
      {props.children(data)}
    </>
  );
}
