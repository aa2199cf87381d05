/** Attempts' logs on their way to the server. Writing never waits, and what cannot keep up is cut. */

import { describe } from "../errors.js";
import { batches, type Connection } from "./connection.js";

// Of one attempt's unsent lines. With BATCH_ITEMS, they keep a request within the server's limits.
const MOST_LINES = 10_000;
const MOST_CHARS = 128_000;
const BATCH_ITEMS = 20;
const LINE_CHARS = 16_000;
// The server masks only a whole token.
const CUT_TOKEN = /rqa?_[\w.]{0,130}$/;

export class Logs {
  #waiting = new Map<string, { lines: string[]; cut: number; chars: number }>();
  /** The attempts whose lines are on their way. */
  #sending = new Set<string>();
  #round?: Promise<void>;

  constructor(private readonly connection: Connection) {}

  write(id: string, text: string): void {
    const log = this.#waiting.get(id) ?? { lines: [], cut: 0, chars: 0 };
    this.#waiting.set(id, log);
    for (const line of text.replace(/\n$/, "").split("\n").map(shortened)) {
      log.lines.push(line);
      log.chars += line.length;
      for (; log.lines.length > MOST_LINES || log.chars > MOST_CHARS; log.cut++)
        log.chars -= log.lines.shift()!.length;
    }
  }

  /** One round at a time, so that lines keep their order. */
  send(): Promise<void> {
    return (this.#round ??= this.#sendWaiting().finally(() => (this.#round = undefined)));
  }

  /** Until the server has all of this attempt's lines, or of every attempt's. */
  async flush(id?: string): Promise<void> {
    while ([this.#waiting, this.#sending].some((ids) => (id ? ids.has(id) : ids.size))) await this.send();
  }

  async #sendWaiting(): Promise<void> {
    const ready = [...this.#waiting].map(([attempt_id, { lines, cut }]) => ({ attempt_id, lines, cut }));
    this.#sending = new Set(this.#waiting.keys());
    this.#waiting.clear();
    for (const items of batches(ready, BATCH_ITEMS)) {
      await this.connection.client
        .post("/v1/batch/logs", { body: { items }, retrySeconds: Infinity })
        .catch((error) => this.connection.warn(`Some log lines were not stored. ${describe(error)}`));
    }
    this.#sending.clear();
  }
}

function shortened(line: string): string {
  return line.length > LINE_CHARS ? `${line.slice(0, LINE_CHARS).replace(CUT_TOKEN, "")} [cut]` : line;
}
