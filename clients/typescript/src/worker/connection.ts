/** The worker's own calls, which outlast an outage however long it is. */

import { Client } from "../client.js";
import type { Endpoint } from "../endpoints.js";
import { describe, isRefused } from "../errors.js";
import { Backoff, isTransient } from "../retries.js";
import type { FromLoop } from "./messages.js";

// An internal error may be transient, or may come of the request itself.
const INTERNAL_ERROR_TRIES = 5;

export class Connection {
  /** It makes one try. */
  readonly client: Client;
  #isDown = false;

  constructor(
    endpoint: Endpoint,
    readonly tell: (message: FromLoop) => void,
  ) {
    this.client = new Client({ ...endpoint, retrySeconds: 0 });
  }

  warn(text: string): void {
    this.tell({ type: "warning", text });
  }

  /** Tells of an outage once, however many calls meet it. */
  async watch<T>(call: Promise<T>): Promise<T> {
    try {
      const answer = await call;
      if (this.#isDown) this.warn("Requal answers again.");
      this.#isDown = false;
      return answer;
    } catch (error) {
      if (isTransient(error) && !this.#isDown)
        this.warn(`${describe(error)} Trying again; work goes on meanwhile.`);
      this.#isDown ||= isTransient(error);
      throw error;
    }
  }

  /** Repeats a call until it is answered or refused. */
  async retry<T>(call: (client: Client) => Promise<T>, signal?: AbortSignal): Promise<T> {
    const backoff = new Backoff(Infinity, signal);
    for (let internalErrors = 0; ; await backoff.pause()) {
      try {
        return await this.watch(call(this.client));
      } catch (error) {
        if (
          !(isRefused(error, "internal_error") ? ++internalErrors < INTERNAL_ERROR_TRIES : isTransient(error))
        )
          throw error;
      }
    }
  }
}

/** Whether the promise was fulfilled in time. */
export async function within(seconds: number, promise: Promise<unknown>): Promise<boolean> {
  let timer;
  const late = new Promise<boolean>((resolve) => (timer = setTimeout(resolve, seconds * 1000, false)));
  try {
    return await Promise.race([promise.then(() => true), late]);
  } finally {
    clearTimeout(timer);
  }
}

/** `Promise.withResolvers`, which Node 20 lacks. */
export function deferred<T = void>(): { promise: Promise<T>; resolve(value: T): void } {
  let resolve!: (value: T) => void;
  return { promise: new Promise<T>((given) => (resolve = given)), resolve };
}

export function* batches<T>(items: T[], size: number): Generator<T[]> {
  for (let start = 0; start < items.length; start += size) yield items.slice(start, start + size);
}
