/** A worker's main loop: claim, drain, interrupt, and exit. It has a thread of its own, which no handler can block. */

import { parentPort, workerData } from "node:worker_threads";
import { Refused } from "../errors.js";
import type { Schemas } from "../routes.js";
import { claim } from "./claims.js";
import { Connection, deferred, within } from "./connection.js";
import { beat, TICK_SECONDS } from "./heartbeats.js";
import { Logs } from "./logs.js";
import type { Settings, ToLoop } from "./messages.js";
import { Supervisor } from "./supervisor.js";

// From the end of the drain to the last try at a report or a yield, and the part of that in which handlers may end.
const SHUTDOWN_SECONDS = 8.5;
const SHUTDOWN_STOP_SECONDS = 6;
// How long a worker that has done its tasks stays to send the rest of their logs.
const LOGS_SECONDS = 10;

class WorkLoop {
  readonly #logs: Logs;
  /** Each attempt that the server has yet to hear the end of. */
  readonly #open = new Map<string, { supervisor: Supervisor; closed: Promise<void> }>();
  readonly #stopping = new AbortController();
  readonly #stopped = deferred();
  readonly #skipDrain = deferred();
  #slotFreed = deferred();
  #working = 0;
  #problem?: Schemas["Problem"];

  constructor(
    private readonly settings: Settings,
    private readonly connection: Connection,
  ) {
    this.#logs = new Logs(connection);
  }

  receive(message: ToLoop): void {
    if (message.type === "stop") this.#stop(message.drain);
    else this.#open.get(message.id)?.supervisor.receive(message);
  }

  async run(): Promise<void> {
    setInterval(() => this.#tick(), TICK_SECONDS * 1000);
    const { assignment, drainSeconds } = this.settings;
    const claiming = assignment ? Promise.resolve(this.#supervise(assignment).start()) : this.#claim();
    const finished = claiming.then(() => Promise.all([...this.#open.values()].map(({ closed }) => closed)));
    await Promise.race([finished, this.#stopped.promise]);
    await within(drainSeconds, Promise.race([finished, this.#skipDrain.promise]));
    const abandoned = await this.#shutDown(finished);
    await within(LOGS_SECONDS, Promise.race([this.#logs.flush(), this.#stopped.promise]));
    this.connection.tell({ type: "done", abandoned, problem: this.#problem });
  }

  #stop(drain: boolean): void {
    this.#stopping.abort();
    this.#stopped.resolve();
    this.#slotFreed.resolve();
    if (!drain) this.#skipDrain.resolve();
  }

  async #claim(): Promise<void> {
    const { queues, node, concurrency } = this.settings;
    const stopping = this.#stopping.signal;
    try {
      for (let tasksLeft = this.settings.maxTasks; tasksLeft > 0 && !stopping.aborted;) {
        // A slot is free once its work has ended, so that a claim and a report can be in flight together.
        const slots = Math.min(concurrency - this.#working, 3 * concurrency - this.#open.size, tasksLeft);
        if (slots <= 0) {
          await (this.#slotFreed = deferred()).promise;
          continue;
        }
        const { assignments, wasRepeated } = await claim(this.connection, { queues, node }, slots, stopping);
        const claimed = assignments.map((assignment) => this.#supervise(assignment));
        tasksLeft -= claimed.length;
        if (wasRepeated && !stopping.aborted)
          await beat(
            this.connection,
            claimed.map(({ lease }) => lease),
          );
        for (const supervisor of claimed) stopping.aborted ? supervisor.decline() : supervisor.start();
      }
    } catch (error) {
      if (!(error instanceof Refused)) throw error;
      this.#problem = error.problem;
      this.#stop(true);
    }
  }

  #supervise(assignment: Schemas["Assignment"]): Supervisor {
    const supervisor = new Supervisor(assignment, this.connection, this.#logs, this.settings.stopSeconds);
    this.#working++;
    void supervisor.ended.then(() => {
      this.#working--;
      this.#slotFreed.resolve();
    });
    const closed = supervisor.supervise().then(() => {
      this.#open.delete(assignment.attempt.id);
      this.#slotFreed.resolve();
    });
    this.#open.set(assignment.attempt.id, { supervisor, closed });
    return supervisor;
  }

  get #supervisors(): Supervisor[] {
    return [...this.#open.values()].map(({ supervisor }) => supervisor);
  }

  #tick(): void {
    for (const supervisor of this.#supervisors) supervisor.tick();
    void beat(
      this.connection,
      this.#supervisors.map(({ lease }) => lease).filter((lease) => lease.isDue),
    );
    void this.#logs.send();
  }

  /** Gives the tasks whose handlers did not end. */
  async #shutDown(finished: Promise<unknown>): Promise<string[]> {
    const stopSeconds = Math.min(this.settings.stopSeconds, SHUTDOWN_STOP_SECONDS);
    for (const supervisor of this.#supervisors) supervisor.interrupt("shutdown");
    await within(stopSeconds, finished);
    const abandoned = this.#supervisors.filter(({ isWorking }) => isWorking);
    for (const supervisor of abandoned) supervisor.end({ kind: "abandoned" });
    if (!(await within(SHUTDOWN_SECONDS - stopSeconds, finished))) {
      this.connection.warn("Leaving with calls unanswered. The leases of their attempts will lapse.");
    }
    return abandoned.map(({ task }) => task.id);
  }
}

const settings: Settings = workerData;
const loop = new WorkLoop(
  settings,
  new Connection(settings.endpoint, (message) => parentPort?.postMessage(message)),
);
parentPort?.on("message", (message: ToLoop) => loop.receive(message));
await loop.run();
