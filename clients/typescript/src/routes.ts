/** What each route takes and answers, read from the types that the build generates from the OpenAPI spec. */

import type { components, paths } from "./generated/openapi.js";

/** Every body and answer, by its name in the spec. */
export type Schemas = components["schemas"];

export type Method = "get" | "post" | "put" | "patch" | "delete";
export type Route<M extends Method> = {
  [R in keyof paths]: paths[R][M] extends object ? R : never;
}[keyof paths];

type Json<T> = { content: { "application/json": T } };
type Body<O> = O extends { requestBody: Json<infer B> }
  ? { body: B }
  : O extends { requestBody?: Json<infer B> }
    ? { body?: B }
    : { body?: never };
type Address<O> = O extends { parameters: infer P } ? Omit<P, "header" | "cookie"> : never;

export interface CallOptions {
  headers?: Record<string, string>;
  signal?: AbortSignal;
  timeoutSeconds?: number;
  retrySeconds?: number;
  /** By default, a new one for each POST. Null sends none. */
  idempotencyKey?: string | null;
}

export type Call<M extends Method, R extends keyof paths> = Address<paths[R][M]> &
  Body<paths[R][M]> &
  CallOptions;
/** The call may be left out if nothing in it is required. */
export type Arguments<M extends Method, R extends keyof paths> =
  {} extends Call<M, R> ? [call?: Call<M, R>] : [call: Call<M, R>];

/** A route that does not answer JSON gives its `Response`, unread. */
export type Answer<M extends Method, R extends keyof paths> = paths[R][M] extends {
  responses: { 200: Json<infer A> } | { 201: Json<infer A> };
}
  ? A
  : Response;

export type Item<R extends keyof paths> = Answer<"get", R> extends { items: (infer I)[] } ? I : never;
export type ListRoute = { [R in Route<"get">]: [Item<R>] extends [never] ? never : R }[Route<"get">];
