/** The one way by which every call reaches the server: credentials, retries, and answers read or thrown. */

import { randomUUID } from "node:crypto";
import { type Endpoint, locate } from "./endpoints.js";
import { describe, Refused, Unreachable } from "./errors.js";
import { parsed, toJson } from "./json.js";
import { Backoff, isTransient, neverConnected, retryAfter, TRANSIENT_STATUSES } from "./retries.js";
import type { Answer, Arguments, CallOptions, Item, ListRoute, Route, Schemas } from "./routes.js";

export interface ClientOptions extends Partial<Endpoint> {
  /** Never read `admin-token`, but `worker-token`. */
  agent?: boolean;
  /** For each try, beyond a long poll's own wait. */
  timeoutSeconds?: number;
  /** How long to go on trying after a first failure. */
  retrySeconds?: number;
  /** Ends every call that has no signal of its own. */
  signal?: AbortSignal;
}

interface AnyCall extends CallOptions {
  path?: Record<string, string>;
  query?: Record<string, unknown>;
  body?: { items?: unknown[]; wait_seconds?: number };
}

interface Reply {
  answer?: unknown;
  failure?: Refused | Unreachable;
  /** What `Retry-After` asks for. */
  pause?: number;
}

const STREAMS = ["/v1/export", "/metrics"];

export class Client {
  readonly #endpoint: Endpoint;
  readonly #defaults;

  constructor({ agent, timeoutSeconds = 30, retrySeconds = 15, signal, ...endpoint }: ClientOptions = {}) {
    this.#endpoint = locate(endpoint, agent ? "worker-token" : "admin-token");
    this.#defaults = { timeoutSeconds, retrySeconds, signal };
  }

  get url(): string {
    return this.#endpoint.url;
  }

  get<R extends Route<"get">>(route: R, ...[call]: Arguments<"get", R>): Promise<Answer<"get", R>> {
    return this.#call("GET", route, call as AnyCall);
  }

  post<R extends Route<"post">>(route: R, ...[call]: Arguments<"post", R>): Promise<Answer<"post", R>> {
    return route.startsWith("/v1/batch/")
      ? this.#postEach(route, call as AnyCall)
      : this.#call("POST", route, call as AnyCall);
  }

  put<R extends Route<"put">>(route: R, ...[call]: Arguments<"put", R>): Promise<Answer<"put", R>> {
    return this.#call("PUT", route, call as AnyCall);
  }

  patch<R extends Route<"patch">>(route: R, ...[call]: Arguments<"patch", R>): Promise<Answer<"patch", R>> {
    return this.#call("PATCH", route, call as AnyCall);
  }

  delete<R extends Route<"delete">>(
    route: R,
    ...[call]: Arguments<"delete", R>
  ): Promise<Answer<"delete", R>> {
    return this.#call("DELETE", route, call as AnyCall);
  }

  /** Reads the pages as you iterate. */
  async *list<R extends ListRoute>(route: R, ...[given]: Arguments<"get", R>): AsyncGenerator<Item<R>> {
    const call = (given ?? {}) as AnyCall;
    let cursor = call.query?.cursor;
    do {
      const page = await this.#call("GET", route, { ...call, query: { ...call.query, cursor } });
      yield* page.items;
      // A feed always has a next cursor, and keeps the same one once it has no more for now.
      cursor = page.next_cursor === cursor ? null : page.next_cursor;
    } while (cursor);
  }

  /** An item is sent again for whatever a request would be, in a new batch of only such items. */
  async #postEach(route: string, call: AnyCall): Promise<any> {
    const backoff = this.#backoff(call);
    const batch: { items: { problem: Schemas["Problem"] | null }[] } = await this.#call("POST", route, call);
    for (;;) {
      const due = batch.items.flatMap((one, n) =>
        one.problem && TRANSIENT_STATUSES.includes(one.problem.status) ? [n] : [],
      );
      if (!due.length || !(await backoff.pause())) return batch;
      const body = { ...call.body, items: due.map((n) => call.body?.items?.[n]) };
      const again = await this.#call("POST", route, { ...call, body, idempotencyKey: undefined });
      due.forEach((n, position) => (batch.items[n] = again.items[position]));
    }
  }

  async #call(method: string, route: string, call: AnyCall = {}): Promise<any> {
    // A repeat of one of these, had the first worked, would be refused. So it is made only if the first never left.
    const isSingleUse = method === "PATCH" || method === "DELETE" || route.endsWith("/begin");
    const key =
      method === "POST" &&
      !isSingleUse &&
      call.idempotencyKey !== null &&
      (call.idempotencyKey ?? randomUUID());
    const headers = new Headers({
      Authorization: `Bearer ${this.#endpoint.token}`,
      "Requal-Workspace": this.#endpoint.workspace,
      "Content-Type": "application/json",
      ...(key && { "Idempotency-Key": key }),
      ...call.headers,
    });
    const url = this.url + address(route, call);
    const request = { method, headers, body: call.body && toJson(call.body) };
    const backoff = this.#backoff(call);
    let arrived = false;
    for (;;) {
      const { answer, failure, pause } = await this.#exchange(url, request, call, STREAMS.includes(route));
      if (!failure) return answer;
      arrived ||= !(failure instanceof Unreachable) || failure.mayHaveArrived;
      if (failure instanceof Unreachable) failure.mayHaveArrived = arrived;
      if (!isTransient(failure) || (arrived && isSingleUse) || !(await backoff.pause(pause))) throw failure;
    }
  }

  async #exchange(url: string, request: RequestInit, call: AnyCall, isStream: boolean): Promise<Reply> {
    const signal = call.signal ?? this.#defaults.signal;
    signal?.throwIfAborted();
    const waitSeconds = Number(call.query?.wait_seconds ?? call.body?.wait_seconds ?? 0);
    const seconds = (call.timeoutSeconds ?? this.#defaults.timeoutSeconds) + waitSeconds;
    const ended = new AbortController();
    const abort = () => ended.abort(new Error(`timed out after ${seconds} s`));
    const timer = setTimeout(abort, seconds * 1000);
    signal?.addEventListener("abort", abort);
    try {
      const response = await fetch(url, { ...request, redirect: "manual", signal: ended.signal });
      return isStream && response.ok ? { answer: response } : this.#read(response, await response.text());
    } catch (error) {
      signal?.throwIfAborted();
      const message = `No answer came from Requal at ${this.url}: ${describe(error)}.`;
      return { failure: new Unreachable(message, !neverConnected(error)) };
    } finally {
      clearTimeout(timer);
      signal?.removeEventListener("abort", abort);
    }
  }

  #read(response: Response, text: string): Reply {
    const answer = parsed(text);
    // To a health check, a 503 is the answer.
    if (answer && (response.ok || answer.checks)) return { answer };
    const pause = retryAfter(response);
    if (answer?.code && answer.detail && answer.status === response.status)
      return { failure: new Refused(answer), pause };
    if (response.status === 413) {
      const detail = "A proxy before Requal finds the request too large.";
      return { failure: new Refused({ title: detail, status: 413, code: "body_too_large", detail }) };
    }
    const message = `${this.url} answered ${response.status}, but not as Requal does. Check the URL, and any proxy in between.`;
    return { failure: new Unreachable(message), pause };
  }

  #backoff(call: AnyCall): Backoff {
    return new Backoff(
      call.retrySeconds ?? this.#defaults.retrySeconds,
      call.signal ?? this.#defaults.signal,
    );
  }
}

function address(route: string, { path = {}, query = {} }: AnyCall): string {
  const filled = route.replace(/\{(\w+)\}/g, (_, name: string) => {
    const value = path[name] ?? "";
    // No escape keeps these from leading to another route.
    if (/^\.{0,2}$|\//.test(value)) throw new TypeError(`${JSON.stringify(value)} is no ${name}.`);
    return encodeURIComponent(value);
  });
  const search = new URLSearchParams();
  for (const [name, values] of Object.entries(query)) {
    for (const value of [values ?? []].flat()) search.append(name, String(value));
  }
  return search.size ? `${filled}?${search}` : filled;
}
