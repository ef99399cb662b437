/** Hooks that load API routes. A null path or suffix loads nothing. */
import {
  encodeQuery,
  getJson,
  getRows,
  getRunPath,
  getTracePath,
  type ApiPath,
  type Params,
  type RowOf,
  type RunResponses,
  type Trace,
  type TraceResponses,
} from '../api';
import { useLoad, type LoadState } from './load';
import { useRun, useTrace } from './run';

/** Reloads when `params` or `revision` change. */
export function useJson<T>(
  path: ApiPath<T> | null,
  params: Params = {},
  revision = '',
): LoadState<T> {
  return useLoad(path, (signal) => getJson(path!, params, signal), encodeQuery(params) + revision);
}

/** Like useJson, but loads all pages of a list. */
export function useRows<T>(
  path: ApiPath<T> | null,
  params: Params = {},
  revision = '',
): LoadState<RowOf<T>[]> {
  return useLoad(path, (signal) => getRows(path!, params, signal), encodeQuery(params) + revision);
}

/** A route of the run, for the selected capture and clock. Reloads as ranks are uploaded. */
export function useRunJson<Suffix extends keyof RunResponses>(
  suffix: Suffix | null,
  params: Params = {},
) {
  const { run, runParams, revision } = useRun();
  return useJson(
    suffix === null ? null : getRunPath(run.name, suffix),
    { ...runParams, ...params },
    revision,
  );
}

export function useRunRows<Suffix extends keyof RunResponses>(
  suffix: Suffix | null,
  params: Params = {},
) {
  const { run, runParams, revision } = useRun();
  return useRows(
    suffix === null ? null : getRunPath(run.name, suffix),
    { ...runParams, ...params },
    revision,
  );
}

/** A route of `trace`, by default the selected trace. The caller passes the step in `params`. */
export function useTraceJson<Suffix extends keyof TraceResponses>(
  suffix: Suffix | null,
  params: Params = {},
  trace?: Trace,
) {
  const { id, revision } = useTrace(trace);
  return useJson(suffix === null ? null : getTracePath(id, suffix), params, revision);
}

export function useTraceRows<Suffix extends keyof TraceResponses>(
  suffix: Suffix | null,
  params: Params = {},
  trace?: Trace,
) {
  const { id, revision } = useTrace(trace);
  return useRows(suffix === null ? null : getTracePath(id, suffix), params, revision);
}
