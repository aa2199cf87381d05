/** One run of a handler: the state behind its job, which only the worker touches. */

import { setMaxListeners } from "node:events";
import { Interrupted, REASONS, Refused, RequalError, Yielded } from "../errors.js";
import { snapshot } from "../json.js";
import type { Schemas } from "../routes.js";
import type { Ending, FromJob } from "./messages.js";
import { ofError, ofValue } from "./results.js";

export class Execution {
  readonly #interrupted = new AbortController();
  readonly #over = new AbortController();
  readonly #effects = new Set<Promise<unknown>>();
  readonly #checkpoints: ((problem?: Schemas["Problem"]) => void)[] = [];
  #yield?: Schemas["Yield"];

  constructor(
    private readonly sharedReason: Int32Array,
    readonly tell: (message: FromJob) => void,
  ) {
    setMaxListeners(0, this.interrupted, this.over);
  }

  get interrupted(): AbortSignal {
    return this.#interrupted.signal;
  }

  /** Aborts once the job may begin nothing more: it is interrupted, has yielded, or its handler has ended. */
  get over(): AbortSignal {
    return this.#over.signal;
  }

  /** Reads the shared memory, and so needs no turn of the event loop. */
  noticeInterruption(): void {
    const reason = REASONS[Atomics.load(this.sharedReason, 0) - 1];
    if (!reason || this.interrupted.aborted) return;
    this.#interrupted.abort(new Interrupted(reason));
    this.#over.abort(this.interrupted.reason);
  }

  check(): void {
    this.noticeInterruption();
    this.over.throwIfAborted();
  }

  /** The first one stands, even if the handler catches its error. */
  yield(body: Schemas["Yield"]): never {
    if (!this.over.aborted) this.#yield = snapshot(body) as Schemas["Yield"];
    this.#over.abort(new Yielded("The task is being handed back. It goes on by itself."));
    throw this.over.reason;
  }

  async checkpoint(value: unknown): Promise<void> {
    this.tell({ type: "checkpoint", value: snapshot(value) });
    const problem = await new Promise<Schemas["Problem"] | undefined>((resolve) =>
      this.#checkpoints.push(resolve),
    );
    this.check();
    if (problem) throw new Refused(problem);
  }

  checkpointed(problem?: Schemas["Problem"]): void {
    this.#checkpoints.shift()?.(problem);
  }

  /** The work has not ended while a send is under way, even one that the handler no longer waits for. */
  track<T>(effect: Promise<T>): Promise<T> {
    const settled: Promise<unknown> = Promise.allSettled([effect]).then(() => this.#effects.delete(settled));
    this.#effects.add(settled);
    return effect;
  }

  async run(work: () => Promise<unknown>): Promise<void> {
    const report = await work().then(ofValue, ofError);
    let ending: Ending = { kind: "report", report };
    if (this.#yield) ending = { kind: "yield", body: this.#yield };
    else if (this.interrupted.aborted) ending = { kind: "interrupted" };
    this.#over.abort(new RequalError("The handler has ended."));
    await Promise.all(this.#effects);
    this.tell({ type: "end", ending });
  }
}
