/** Values derived from the selected rank and step. */
import type { Step, Trace } from '../../api';
import { averageGpuTime, sumGpuTime } from '../../util';
import type { RunScope } from '../../hooks';

/**
 * Per-device times for the mean step, which the findings also use. Without steps, from the first
 * GPU event to the last.
 */
export function getDefaultDeviceTimes(trace: Trace): Trace['mean_step'][number][] {
  return trace.mean_step.length > 0 ? trace.mean_step : trace.devices;
}

export function getSelectedDeviceTimes({ trace, step }: RunScope): Trace['mean_step'][number][] {
  return step?.devices ?? getDefaultDeviceTimes(trace);
}

/** The steps that the metrics cover. */
export function getSelectedSteps({ step, steps }: RunScope): Step[] {
  return step ? [step] : steps.filter((each) => each.counted);
}

/** A trace without steps has one placeholder step that covers all of it. */
export function hasSteps({ steps }: RunScope): boolean {
  return steps.some((step) => step.node !== null);
}

/** Describes the interval that the percentages cover; null for a single step. */
export function formatPeriod(scope: RunScope): string | null {
  if (!hasSteps(scope)) return 'first to last GPU event';
  const count = getSelectedSteps(scope).length;
  return count < 2 ? null : `mean of ${count} steps`;
}

/** Labels totals over the entire trace, to distinguish them from the per-step metrics above. */
export function formatTotalLabel(scope: RunScope, metricLabel: string): string {
  return hasSteps(scope) && !scope.step ? `${metricLabel}, entire trace` : metricLabel;
}

/**
 * For a trace without steps, the time before the first GPU event and after the last, which the
 * breakdown omits.
 */
export function getMarginUs(scope: RunScope): number {
  const time = averageGpuTime(scope.trace.devices);
  return hasSteps(scope) || !time ? 0 : scope.trace.duration_us - sumGpuTime(time);
}

export function getUnknownIdleReason({ trace }: RunScope): string {
  return trace.omits_gpu_work ? 'only some GPU events are recorded' : 'GPU records were dropped';
}
