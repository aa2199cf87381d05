/** One attempt in a worker: it starts the handler, interrupts it, and tells the server how it ended. */

import { randomUUID } from "node:crypto";
import { describe, isInvalid, isRefused, type Reason, REASONS, Refused } from "../errors.js";
import { Backoff, isTransient, now } from "../retries.js";
import type { Schemas } from "../routes.js";
import { type Connection, deferred, within } from "./connection.js";
import { beat, Lease } from "./heartbeats.js";
import type { Logs } from "./logs.js";
import type { Ending, FromJob, Report } from "./messages.js";
import { failure, unstorable } from "./results.js";

// How long a handler waits for its checkpoint, and an attempt's end for its last lines.
const CHECKPOINT_SECONDS = 5;
const FLUSH_SECONDS = 2;

export class Supervisor {
  readonly lease: Lease;
  readonly task: Schemas["Task"];
  readonly #path: { attempt_id: string };
  readonly #ended = deferred<Ending>();
  readonly #sharedReason = new Int32Array(new SharedArrayBuffer(4));
  // The server's deadline is the one that counts. This one ends the work while the server is away.
  readonly #deadlineAt: number;
  #reason?: Reason;
  #stopDueAt = Infinity;
  #stopFailure?: Promise<void>;
  #isWorking = true;
  #checkpoint?: { value: unknown };
  #storing?: Promise<Schemas["Problem"] | undefined>;
  #acknowledged = Promise.resolve();

  constructor(
    private readonly assignment: Schemas["Assignment"],
    private readonly connection: Connection,
    private readonly logs: Logs,
    private readonly stopSeconds: number,
  ) {
    this.task = assignment.task;
    this.#path = { attempt_id: assignment.attempt.id };
    this.#deadlineAt = now() + this.task.deadline_seconds;
    this.lease = new Lease(assignment.attempt.id, this.task.lease_seconds, (reason) =>
      this.interrupt(reason),
    );
  }

  get isWorking(): boolean {
    return this.#isWorking;
  }

  get ended(): Promise<Ending> {
    return this.#ended.promise;
  }

  start(): void {
    this.connection.tell({ type: "start", assignment: this.assignment, reason: this.#sharedReason });
  }

  /** Hands it back unstarted; or starts it after all if its yields may be used up, which would fail it. */
  decline(): void {
    if (this.task.attempt > this.task.max_yields) this.start();
    else this.end({ kind: "yield", body: {} });
  }

  receive(message: FromJob): void {
    if (message.type === "update") this.lease.update = { ...this.lease.update, ...message.update };
    else if (message.type === "checkpoint") this.#acceptCheckpoint(message.value);
    else if (message.type === "log") this.logs.write(this.lease.id, message.text);
    else this.end(message.ending);
  }

  /** The first reason stands. The server's answer to the closing call says whether it still holds. */
  interrupt(reason: Reason): void {
    if (!this.#isWorking || this.#reason) return;
    this.#reason = reason;
    if (reason !== "shutdown") this.#stopDueAt = now() + this.stopSeconds;
    Atomics.store(this.#sharedReason, 0, REASONS.indexOf(reason) + 1);
    this.connection.tell({ type: "interrupt", id: this.lease.id });
  }

  end(ending: Ending): void {
    this.#isWorking = false;
    this.#ended.resolve(ending);
  }

  /** Does what has fallen due. A timer would not serve, since a deadline may be further off than one can count. */
  tick(): void {
    if (!this.#isWorking) return;
    if (now() >= this.#deadlineAt) this.interrupt("deadline");
    if (now() >= this.#stopDueAt) this.#stopFailure ??= this.#failStop();
    if (this.#checkpoint) void this.#storeCheckpoint();
  }

  /** Until the server has heard how the attempt ended. */
  async supervise(): Promise<void> {
    const ending = await this.ended;
    try {
      await within(FLUSH_SECONDS, this.logs.flush(this.lease.id));
      await this.#storeUpdates();
      await this.#stopFailure; // which must not overtake the confirmation
      await this.#close(ending).catch((error) => {
        if (!isRefused(error, "task_stopping", "lease_lost")) throw error;
        // The task's next attempt, or a stop, may be waiting to hear that the work has ended.
        return this.#confirm(
          ending.kind === "abandoned" ? "The worker shut down, and the work had not ended." : undefined,
        );
      });
    } catch (error) {
      this.connection.warn(`Could not record how ${this.task.id} ended. ${describe(error)}`);
    }
  }

  #close(ending: Ending): Promise<void> {
    if (ending.kind === "report") return this.#report(ending.report);
    if (ending.kind === "yield") return this.#yield(ending.body);
    if (ending.kind === "abandoned") return this.#yield({ abandoned: true });
    if (this.#reason === "shutdown") return this.#yield({});
    // If it is refused as late, it is still kept as evidence.
    if (this.#reason === "deadline")
      return this.#report(failure("The work was ended at its deadline.", "timeout"));
    return this.#confirm();
  }

  async #report(report: Report): Promise<void> {
    const file = (body: Report) =>
      this.connection.retry((client) =>
        client.post("/v1/attempts/{attempt_id}/report", { path: this.#path, body, idempotencyKey: null }),
      );
    const filed = await file(report).catch((error) => {
      if (!isInvalid(error) && !isRefused(error, "internal_error")) throw error;
      return file(unstorable(report, error.message));
    });
    if (filed.outcome === "failed" && !(await this.#wasHandedBack()))
      this.connection.warn(`${this.task.id} failed: ${filed.error?.message ?? "no error was given"}`);
  }

  /** The server takes a failure for a yield if the work only gave up waiting. */
  #wasHandedBack(): Promise<boolean> {
    return this.connection.client.get("/v1/attempts/{attempt_id}", { path: this.#path }).then(
      ({ ending }) => ending === "yielded",
      () => false,
    );
  }

  async #yield(body: Schemas["Yield"]): Promise<void> {
    const call = { path: this.#path, body, idempotencyKey: randomUUID() };
    await this.connection
      .retry((client) => client.post("/v1/attempts/{attempt_id}/yield", call))
      .catch((error) => {
        // A report would say that the work has ended, so abandoned work is left to lose its lease.
        if (body.abandoned || !(isRefused(error, "limit_reached") || isInvalid(error))) throw error;
        const what =
          this.#reason === "shutdown" ? "The worker shut down." : "The task could not be handed back.";
        return this.#report(failure(`${what} ${error.message}`));
      });
  }

  async #confirm(error?: string): Promise<void> {
    const call = { path: this.#path, body: { failed: error !== undefined, error } };
    await this.connection
      .retry((client) => client.post("/v1/attempts/{attempt_id}/stopped", call))
      .catch((refused) => {
        if (!(refused instanceof Refused && refused.problem.status === 409)) throw refused; // else nothing waits for it
      });
  }

  async #failStop(): Promise<void> {
    const error = `The work was still running ${this.stopSeconds} s after it was told to stop.`;
    this.connection.warn(`${this.task.id}: ${error}`);
    await this.#confirm(error).catch(() => {}); // the stop then falls overdue at the server
  }

  /** What the closing call must not overtake, even after an outage. Usage counts once the lease is lost, too. */
  async #storeUpdates(): Promise<void> {
    const backoff = new Backoff(this.#deadlineAt - now());
    do {
      if (this.#checkpoint) await this.#storeCheckpoint();
      if (this.lease.update?.usage) await beat(this.connection, [this.lease]);
    } while (!this.lease.isLost && (this.#checkpoint || this.lease.update?.usage) && (await backoff.pause()));
  }

  #acceptCheckpoint(value: unknown): void {
    this.#checkpoint = { value };
    let problem: Schemas["Problem"] | undefined;
    const tried = Promise.resolve(this.#storing).then(async () => (problem = await this.#storeCheckpoint()));
    const waited = within(CHECKPOINT_SECONDS, tried);
    this.#acknowledged = this.#acknowledged.then(async () => {
      await waited;
      this.connection.tell({ type: "checkpointed", id: this.lease.id, problem });
    });
  }

  /** One try at a time, so that the latest stands; and apart from the heartbeats, which a large one would hold up. */
  #storeCheckpoint(): Promise<Schemas["Problem"] | undefined> {
    return (this.#storing ??= this.#postCheckpoint().finally(() => (this.#storing = undefined)));
  }

  async #postCheckpoint(): Promise<Schemas["Problem"] | undefined> {
    const sent = this.#checkpoint;
    if (!sent) return;
    let problem;
    try {
      const call = { path: this.#path, body: { checkpoint: sent.value }, idempotencyKey: null };
      const answer = await this.connection.watch(
        this.connection.client.post("/v1/attempts/{attempt_id}/heartbeat", call),
      );
      if (answer.directive === "stop") this.interrupt("stop");
    } catch (error) {
      if (!(error instanceof Refused) || isTransient(error)) return;
      if (error.code === "lease_lost") this.lease.lose(error.problem.ending);
      else this.connection.warn(`A checkpoint of ${this.task.id} was refused. ${error.message}`);
      problem = error.problem;
    }
    if (this.#checkpoint === sent) this.#checkpoint = undefined;
    return problem;
  }
}
