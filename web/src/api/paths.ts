/** Paths relative to /api/v1. The type of a path carries the type of its GET response. */
import type { paths } from '#openapi';

declare const responseType: unique symbol;
export type ApiPath<Body = unknown> = string & { readonly [responseType]: Body };

/** '/nodes/{node}' becomes `/nodes/${number}`. */
type PathPattern<Route> = Route extends `${infer Head}{${infer Name}}${infer Tail}`
  ? `${Head}${Name extends 'key' | 'name' | 'sheet' ? string : number}${PathPattern<Tail>}`
  : Route;

type JsonBody<PathItem> = PathItem extends {
  get: { responses: { 200: { content: { 'application/json': infer Body } } } };
}
  ? Body
  : unknown;

/** Maps each suffix of the routes that start with `Prefix` to its response. */
export type Responses<Prefix extends string> = {
  [
    Route in keyof paths as Route extends `${Prefix}${infer Suffix}` ? PathPattern<Suffix> : never
  ]: JsonBody<paths[Route]>;
};

export type RootResponses = Responses<''>;
export type RunResponses = Responses<'/runs/{run}'>;
export type TraceResponses = Responses<'/traces/{id}'>;
export type CompanionResponses = Responses<'/companions/{id}'>;
type ProjectResponses = Responses<'/projects/{project}'>;

export type RowOf<Body> = Body extends { rows: (infer Row)[] } ? Row : never;

export function getRootPath<Path extends keyof RootResponses>(path: Path) {
  return path as string as ApiPath<RootResponses[Path]>;
}

export function getRunPath<Suffix extends keyof RunResponses = ''>(run: string, suffix?: Suffix) {
  return `/runs/${encodeURIComponent(run)}${suffix ?? ''}` as ApiPath<RunResponses[Suffix]>;
}

export function getTracePath<Suffix extends keyof TraceResponses = ''>(
  id: number,
  suffix?: Suffix,
) {
  return `/traces/${id}${suffix ?? ''}` as ApiPath<TraceResponses[Suffix]>;
}

export function getCompanionPath<Suffix extends keyof CompanionResponses = ''>(
  id: number,
  suffix?: Suffix,
) {
  return `/companions/${id}${suffix ?? ''}` as ApiPath<CompanionResponses[Suffix]>;
}

export function getProjectPath<Suffix extends keyof ProjectResponses>(
  project: string,
  suffix: Suffix,
) {
  return `/projects/${encodeURIComponent(project)}${suffix}` as ApiPath<ProjectResponses[Suffix]>;
}
