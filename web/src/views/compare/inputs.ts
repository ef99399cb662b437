/**
 * The two comparison inputs in the URL. The page's run is the candidate (`new`) and uses the usual
 * parameters. The baseline uses `base` for its run, and the same parameters prefixed with `base_`.
 */
import {
  encodeQuery,
  getJson,
  getRunPath,
  type ApiPath,
  type Comparison,
  type ComparisonSide,
  type Params,
  type Responses,
} from '../../api';
import { getRoute, getRouteUrl } from '../../util';
import { useLoad, useRoute, useRun, type LoadState } from '../../hooks';

export type InputRole = 'base' | 'new';
export type Measure = Comparison['measure'];
type CompareResponses = Responses<'/runs/{run}/compare'>;

export interface InputSelection {
  run?: string;
  capture?: string;
  trace?: string;
  step?: string;
}

export type InputSelections = Record<InputRole, InputSelection>;

export const ROLE_LABELS: Record<InputRole, string> = { base: 'Base', new: 'New' };

export function useInputSelections(): InputSelections {
  const { run, params } = useRoute();
  return {
    base: {
      run: params.base,
      capture: params.base_capture,
      trace: params.base_trace,
      step: params.base_step,
    },
    new: { run: run ?? undefined, capture: params.capture, trace: params.trace, step: params.step },
  };
}

function encodeSelections({ base, new: { capture, trace, step } }: InputSelections): Params {
  return {
    base: base.run,
    base_capture: base.capture,
    base_trace: base.trace,
    base_step: base.step,
    capture,
    trace,
    step,
  };
}

/**
 * Preserves the display options, but clears call ids, which are specific to the previous inputs.
 */
export function getComparisonUrl(selections: InputSelections, changes: Params = {}): string {
  const params = { ...getRoute().params, call: null, zoom: null, ...changes };
  return getRouteUrl(selections.new.run ?? null, 'compare', {
    ...params,
    ...encodeSelections(selections),
  });
}

/** Query parameters common to all comparison routes. */
export function useComparisonParams(): Params {
  const { phase, all_steps } = useRoute().params;
  return { ...encodeSelections(useInputSelections()), phase, all_steps };
}

/**
 * Stale data stays visible while `options` change, but not when the inputs or `keyParams` change.
 */
export function useComparisonJson<Suffix extends keyof CompareResponses>(
  suffix: Suffix | null,
  options: Params = {},
  keyParams: Params = {},
): LoadState<CompareResponses[Suffix]> {
  const { run, revision } = useRun();
  const params = { ...useComparisonParams(), ...keyParams };
  const path = `${getRunPath(run.name, '/compare')}${suffix ?? ''}` as ApiPath<
    CompareResponses[Suffix]
  >;
  return useLoad(
    suffix === null ? null : path + encodeQuery(params),
    (signal) => getJson(path, { ...params, ...options }, signal),
    encodeQuery(options) + revision,
  );
}

/** The URL of `view` for the trace that supplies the details of `input`. */
export function getInputViewUrl(input: ComparisonSide, view: string, params: Params): string {
  const step = input.is_narrowed && input.counted_steps === 1 ? input.typical_step : null;
  return getRouteUrl(input.run, view, { trace: input.trace, step, ...params });
}
