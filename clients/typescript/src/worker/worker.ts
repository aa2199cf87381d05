/** Runs the handlers, on the caller's event loop. All that keeps their leases is on a thread: see loop.ts. */

import { on } from "node:events";
import { hostname } from "node:os";
import { Worker as Thread } from "node:worker_threads";
import { type Endpoint, locate } from "../endpoints.js";
import { Refused, RequalError } from "../errors.js";
import type { Schemas } from "../routes.js";
import { Execution } from "./execution.js";
import { Job } from "./job.js";
import type { FromLoop, Settings, ToLoop } from "./messages.js";

export interface WorkerOptions extends Partial<Endpoint> {
  queues?: string[];
  /** Tasks at a time (1). */
  concurrency?: number;
  /** Leave after this many. */
  maxTasks?: number;
  /** How long work may go on after `stop`, SIGTERM or Ctrl-C (20). */
  drainSeconds?: number;
  /** How long work has to end once it is told to (15). */
  stopSeconds?: number;
  /** Lost and stalled attempts are grouped by it (the host's name). */
  node?: string;
  /** False leaves SIGTERM and Ctrl-C to the program. */
  signals?: boolean;
  /** Hears of outages and failures (`console.warn`). */
  warn?: (text: string) => void;
}

const SIGNALS = ["SIGTERM", "SIGINT"];
const DAY_SECONDS = 86_400;

export class Worker<Input = any> {
  readonly #handler: (job: Job<Input>) => unknown;
  readonly #options: WorkerOptions;
  readonly #settings: Omit<Settings, "endpoint">;
  readonly #executions = new Map<string, Execution>();
  #thread?: Thread;
  #isStopping = false;

  /** What the handler returns is the task's output, and what it throws is its error. */
  constructor(handler: (job: Job<Input>) => unknown, options: WorkerOptions = {}) {
    const {
      queues = ["default"],
      concurrency = 1,
      maxTasks = Infinity,
      drainSeconds = 20,
      stopSeconds = 15,
      node = hostname(),
    } = options;
    if (typeof handler !== "function")
      throw new TypeError("The handler must be a function that takes the job.");
    checkRange("concurrency", concurrency, 1, 100_000);
    checkRange("maxTasks", maxTasks, 1, Infinity);
    checkRange("drainSeconds", drainSeconds, 0, DAY_SECONDS);
    checkRange("stopSeconds", stopSeconds, 0, DAY_SECONDS);
    if (concurrency % 1 || maxTasks % 1)
      throw new RangeError("concurrency and maxTasks must be whole numbers.");
    this.#handler = handler;
    this.#options = options;
    this.#settings = { queues, concurrency, maxTasks, drainSeconds, stopSeconds, node };
  }

  /** Until it is stopped, or has done its tasks. Given an assignment that was pushed, it claims no other. */
  async run(assignment?: Schemas["Assignment"]): Promise<void> {
    if (this.#thread) throw new RequalError("A worker runs once. Make another.");
    const pushed = assignment && { token: assignment.token, workspace: assignment.workspace };
    const endpoint = locate({ ...this.#options, ...pushed }, "worker-token");
    const workerData: Settings = { ...this.#settings, endpoint, assignment };
    // The program's own flags, such as a loader's, are of no use there, and some keep a thread from starting.
    const thread = (this.#thread = new Thread(new URL("loop.js", import.meta.url), {
      workerData,
      execArgv: [],
    }));
    const signals = this.#options.signals === false ? [] : SIGNALS;
    const onSignal = () => this.stop({ drain: !this.#isStopping });
    for (const name of signals) process.on(name, onSignal);
    if (this.#isStopping) this.stop();
    try {
      for await (const [message] of on(thread, "message") as AsyncIterable<[FromLoop]>) {
        if (message.type === "done") return conclude(message.abandoned, message.problem);
        this.#receive(message, endpoint.url);
      }
    } finally {
      for (const name of signals) process.off(name, onSignal);
      await thread.terminate();
    }
  }

  /** Claim no more, let the work drain, and hand back what remains. */
  stop({ drain = true } = {}): void {
    this.#isStopping = true;
    this.#tell({ type: "stop", drain });
  }

  #receive(message: Exclude<FromLoop, { type: "done" }>, url: string): void {
    if (message.type === "start") void this.#execute(message.assignment, message.reason, url);
    else if (message.type === "interrupt") this.#executions.get(message.id)?.noticeInterruption();
    else if (message.type === "checkpointed") this.#executions.get(message.id)?.checkpointed(message.problem);
    else (this.#options.warn ?? console.warn)(message.text);
  }

  async #execute(assignment: Schemas["Assignment"], sharedReason: Int32Array, url: string): Promise<void> {
    const { id } = assignment.attempt;
    const execution = new Execution(sharedReason, (message) => this.#tell({ ...message, id }));
    this.#executions.set(id, execution);
    await execution.run(async () => {
      const job = new Job<Input>(assignment, url, execution);
      await job.fetchOmitted();
      job.check(); // it may have waited long behind a handler that blocks
      return this.#handler(job);
    });
    this.#executions.delete(id);
  }

  #tell(message: ToLoop): void {
    this.#thread?.postMessage(message);
  }
}

function checkRange(name: string, value: number, least: number, most: number): void {
  if (typeof value !== "number" || !(value >= least && value <= most)) {
    throw new RangeError(`${name} must be a number from ${least} to ${most}, not ${value}.`);
  }
}

function conclude(abandoned: string[], problem?: Schemas["Problem"]): void {
  if (problem) throw new Refused(problem);
  if (abandoned.length)
    throw new RequalError(`Abandoned, since their handlers did not end: ${abandoned.join(", ")}.`);
}
