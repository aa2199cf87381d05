/** When to try again, and how long to wait first. */

import { setTimeout } from "node:timers/promises";
import { Refused, Unreachable } from "./errors.js";

export const TRANSIENT_STATUSES = [429, 502, 503, 504];

const FIRST_PAUSE_SECONDS = 0.05;
const LONGEST_PAUSE_SECONDS = 2;
const DAY_SECONDS = 86_400;

/** In seconds, on the monotonic clock. */
export function now(): number {
  return performance.now() / 1000;
}

/** Once aborted, it throws the signal's own reason, as `fetch` does. */
export async function sleep(seconds: number, signal?: AbortSignal): Promise<void> {
  await setTimeout(seconds * 1000, undefined, { signal }).catch(() => signal?.throwIfAborted());
}

/** Pauses that double, with jitter, within a budget that starts at the first failure. */
export class Backoff {
  #giveUpAt?: number;
  #ceiling = FIRST_PAUSE_SECONDS;

  constructor(
    readonly budgetSeconds: number,
    readonly signal?: AbortSignal,
  ) {}

  /** False when it is time to give up. */
  async pause(atLeast = 0): Promise<boolean> {
    this.#giveUpAt ??= now() + this.budgetSeconds;
    const seconds = atLeast + (this.#ceiling * (1 + Math.random())) / 2;
    this.#ceiling = Math.min(2 * this.#ceiling, LONGEST_PAUSE_SECONDS);
    if (now() + seconds > this.#giveUpAt) return false;
    await sleep(seconds, this.signal);
    return true;
  }
}

export function isTransient(error: unknown): boolean {
  return (
    error instanceof Unreachable ||
    (error instanceof Refused && TRANSIENT_STATUSES.includes(error.problem.status))
  );
}

/** In whole seconds, up to a day; 0 if it asks for none. */
export function retryAfter(response: Response): number {
  const value = response.headers.get("Retry-After") ?? "";
  const seconds = value.endsWith("GMT") ? (Date.parse(value) - Date.now()) / 1000 : Number(value);
  return seconds > 0 ? Math.min(Math.ceil(seconds), DAY_SECONDS) : 0;
}

/** Whether `fetch` failed before it had a connection. It proves nothing if a redirect was followed. */
export function neverConnected(error: unknown): boolean {
  const cause = error instanceof TypeError ? error.cause : undefined;
  const failures: (NodeJS.ErrnoException | undefined)[] =
    cause instanceof AggregateError ? cause.errors : [cause];
  return failures.every(
    (one) =>
      one?.syscall === "connect" || one?.syscall === "getaddrinfo" || one?.code === "UND_ERR_CONNECT_TIMEOUT",
  );
}
