/** The step and module that the operators, roofline and kernels views are limited to. */
import type { ComponentChildren } from 'preact';
import type { ModelCoverage } from '../../api';
import { formatCount, getUrlWithParams } from '../../util';
import { useRoute, useRun, useTraceJson, useTraceRows } from '../../hooks';
import { Alert, EmptyState, Loaded, MissingProfilerOption } from '../../components';
import './operators.css';

/** Parameters for the operator routes. With `fold`, a row has both its time and its FLOPs. */
export function useOperatorParams() {
  const { step } = useRun();
  const { module } = useRoute().params;
  return { step: step?.id, module, fold: 1 };
}

/** `module` is one id, or several with commas. */
function ModuleFilterAlert({ module }: { module: string }) {
  const [first, ...others] = module.split(',').map(Number);
  const modules = useTraceRows('/modules').data;
  const name = modules?.find((row) => row.id === first)?.name ?? 'one module';
  return (
    <Alert>
      Filtered to <strong>{name}</strong>
      {others.length > 0 && ` and ${formatCount(others.length)} more like it`}, with submodules.{' '}
      <a href={getUrlWithParams({ module: null })}>Show all modules</a>
    </Alert>
  );
}

function NoGpuEvents() {
  const { trace } = useRun();
  if (trace.gpu_us > 0) return <EmptyState title="No GPU activity in this step or module" />;
  return (
    <MissingProfilerOption title="No GPU activity" option="gpu">
      The profiler recorded only the CPU.
    </MissingProfilerOption>
  );
}

interface ScopedPageProps {
  /** Renders `children` even if the scope has no GPU time. */
  allowsCpuOnly?: boolean;
  children: (coverage: ModelCoverage) => ComponentChildren;
}

/** The page layout of the operators, roofline and kernels views. */
export function ScopedPage({ allowsCpuOnly, children }: ScopedPageProps) {
  const { step, module } = useOperatorParams();
  const load = useTraceJson('/model', { step, module });
  return (
    <div class="page">
      {module && <ModuleFilterAlert module={module} />}
      <Loaded load={load}>
        {(coverage) =>
          coverage.gpu_us > 0 || allowsCpuOnly ? children(coverage) : <NoGpuEvents />
        }
      </Loaded>
    </div>
  );
}

export function UnknownGpu({ coverage }: { coverage: ModelCoverage }) {
  if (!coverage.gpu) {
    return <Alert>The trace does not name its GPU, so there are no peaks to compare with.</Alert>;
  }
  return (
    <Alert>
      The peaks of “{coverage.gpu}” are not known. Pass them to the daemon with{' '}
      <code>--gpu-peaks FILE</code>.
    </Alert>
  );
}
