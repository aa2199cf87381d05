/** What a handler gets: all that an agent may do, under its attempt's own token. */

import { format } from "node:util";
import { Client } from "../client.js";
import { RequalError } from "../errors.js";
import { snapshot } from "../json.js";
import { now, sleep } from "../retries.js";
import type { Schemas } from "../routes.js";
import { Effect, type NextPoll, type Permit } from "./effects.js";
import type { Execution } from "./execution.js";

export interface Wait {
  /** How long to wait for a person (60) before the task is handed back. */
  waitSeconds?: number;
  /** For the next attempt, if it is. */
  checkpoint?: unknown;
}

type Proposal = Schemas["Proposal"] & Wait;

const LONGEST_POLL_SECONDS = 20;
// The server cuts a marker shorter still. This only keeps a batch of them within a request.
const PROGRESS_CHARS = 4_096;
const USAGE_LIMITS = { cost_usd: 1e6, input_tokens: 1e12, output_tokens: 1e12 };

export class Job<Input = any> {
  /** It has the attempt's token, and outlasts an outage. Its calls end when the work must. */
  readonly client: Client;
  readonly #assignment: Schemas["Assignment"];
  readonly #execution: Execution;
  readonly #path: { attempt_id: string };
  #usage: Schemas["UsageReport"] = {};

  /** @internal */
  constructor(assignment: Schemas["Assignment"], url: string, execution: Execution) {
    const { token, workspace } = assignment;
    this.client = new Client({ url, token, workspace, retrySeconds: Infinity, signal: execution.over });
    this.#assignment = assignment;
    this.#execution = execution;
    this.#path = { attempt_id: assignment.attempt.id };
  }

  /** What the claim answered: the task, its upstream results and what came before. */
  get assignment(): Schemas["Assignment"] {
    return this.#assignment;
  }

  get task(): Schemas["Task"] {
    return this.assignment.task;
  }

  get input(): Input {
    return this.task.input as Input;
  }

  /** The output of each prerequisite, by task id. */
  get upstream(): Record<string, any> {
    return Object.fromEntries(this.assignment.upstream.map(({ task, output }) => [task, output]));
  }

  /** The parent for the work's own spans, if the task is traced. */
  get traceparent(): string | undefined {
    return this.assignment.traceparent ?? undefined;
  }

  /** What an earlier attempt left, or null. */
  get lastCheckpoint(): any {
    return this.assignment.history.checkpoint;
  }

  /** Aborts, with an `Interrupted`, once the work must end: for a stop, a lost lease, the deadline or a shutdown. */
  get signal(): AbortSignal {
    this.#execution.noticeInterruption();
    return this.#execution.interrupted;
  }

  /** Throws once the work must end, even in code that never lets the event loop turn. */
  check(): void {
    this.#execution.check();
  }

  sleep(seconds: number): Promise<void> {
    return sleep(seconds, this.#execution.over);
  }

  /** Says how far the work has got. It never waits. Only a changed marker resets the stall clock. */
  progress(marker: unknown): void {
    this.#execution.tell({ type: "update", update: { progress: snapshot(marker, PROGRESS_CHARS) } });
  }

  /** States this attempt's running totals, which never fall. It never waits. */
  usage(totals: Schemas["UsageReport"]): void {
    const usage = { ...this.#usage };
    for (const [name, total] of Object.entries(totals) as [keyof typeof totals, number | null][]) {
      if (total == null) continue;
      const [least, most] = [usage[name] ?? 0, USAGE_LIMITS[name]];
      if (!most) throw new RangeError(`Usage has no ${name}, only ${Object.keys(USAGE_LIMITS).join(", ")}.`);
      if (
        !(name === "cost_usd" ? Number.isFinite(total) : Number.isInteger(total)) ||
        total < least ||
        total > most
      ) {
        throw new RangeError(
          `usage.${name} is ${total}. Give the attempt's running total, from ${least} to ${most}.`,
        );
      }
      usage[name] = total;
    }
    this.#usage = usage;
    this.#execution.tell({ type: "update", update: { usage } });
  }

  /** Adds to the attempt's log, formatted as by `console.log`. It never waits, and is not progress. */
  log(...values: unknown[]): void {
    this.#execution.tell({ type: "log", text: format(...values) });
  }

  /** Stores a JSON value for the next attempt. In an outage it returns, and is stored later. */
  checkpoint(value: unknown): Promise<void> {
    return this.#execution.track(this.#execution.checkpoint(value));
  }

  /** Hands the task back, spending no retry. It throws `Yielded`. */
  yield(checkpoint?: unknown): never {
    return this.#execution.yield({ checkpoint });
  }

  /** Runs the body once it is approved, unless it may have run before, and gives the stored result. */
  effect(proposal: Proposal, body: (permit: Permit) => unknown): Promise<any> {
    return this.#execution.track(this.#effect(proposal).run(body));
  }

  /**
   * An effect that is one HTTP request: by default, a POST of the arguments as JSON. It follows no redirect, and
   * waits 30 s unless `init` has a signal. It uses the global `fetch`, so give that no dispatcher that retries.
   */
  fetch(proposal: Proposal, url: string | URL, init?: RequestInit): Promise<any> {
    return this.#execution.track(this.#effect(proposal).fetch(url, init));
  }

  /** An effect at a connected target: Requal makes the call. The result is the target's answer. */
  send(proposal: Proposal): Promise<any> {
    return this.#execution.track(this.#effect(proposal).sendByGateway());
  }

  /** The base URL and the API key with which an unmodified SDK reaches a connected target. */
  gateway(target: string): { url: string; token: string } {
    return { url: `${this.client.url}/gateway/${encodeURIComponent(target)}`, token: this.assignment.token };
  }

  /** A person's answer, which a later attempt gets at once. It waits as an effect does. */
  async ask(
    text: string,
    { waitSeconds, checkpoint, ...fields }: Omit<Schemas["QuestionRequest"], "text"> & Wait = {},
  ): Promise<string> {
    const nextPoll = this.#polls({ waitSeconds, checkpoint });
    const ask = () =>
      this.client.post("/v1/attempts/{attempt_id}/questions", {
        path: this.#path,
        body: { text, ...fields },
      });
    let question = await ask();
    while (question.answer === null) {
      const query = { wait_seconds: nextPoll({ question: question.id }) };
      question = await this.client.get("/v1/questions/{question_id}", {
        path: { question_id: question.id },
        query,
      });
      if (question.state === "expired") question = await ask();
    }
    return question.answer;
  }

  /** Within the task's `delegation`, all or none. A later attempt that asks for the same children gets the same tasks. */
  async createChildren(tasks: Schemas["TaskSpec"][]): Promise<Schemas["Task"][]> {
    return (await this.client.post("/v1/attempts/{attempt_id}/tasks", { path: this.#path, body: { tasks } }))
      .tasks;
  }

  /** How each child ended, if this attempt began after they all had. Otherwise it yields until they have. */
  async waitForChildren(checkpoint?: unknown): Promise<Schemas["Child"][]> {
    const task = await this.client.get("/v1/tasks/{task_id}", { path: { task_id: this.task.id } });
    if (task.children !== this.assignment.children.length)
      this.#execution.yield({ checkpoint, until: { children: true } });
    return this.assignment.children;
  }

  /** For a task that `judges` another: accepts or rejects the report that this attempt is bound to. */
  async review(decision: Schemas["Review"]["decision"], comment?: string): Promise<Schemas["Review"]> {
    const bound = this.assignment.upstream.find(({ task }) => task === this.task.judges);
    if (!bound) throw new RequalError("An attempt reviews only if its task judges another.");
    const body = { report_id: bound.report_id, decision, comment };
    return this.client.post("/v1/tasks/{task_id}/reviews", { path: { task_id: bound.task }, body });
  }

  /** @internal Fetches the upstream outputs that the assignment had no room for. */
  async fetchOmitted(): Promise<void> {
    for (const bound of this.assignment.upstream.filter(({ output_omitted }) => output_omitted)) {
      const { output } = await this.client.get("/v1/reports/{report_id}", {
        path: { report_id: bound.report_id },
      });
      Object.assign(bound, { output, output_omitted: false });
    }
  }

  #effect({ waitSeconds, checkpoint, ...proposal }: Proposal): Effect {
    // A copy, so that what is sent is what was approved, whatever the handler changes meanwhile.
    const proposed = snapshot(proposal) as Schemas["Proposal"];
    return new Effect(
      this.client,
      this.#path.attempt_id,
      proposed,
      this.#polls({ waitSeconds, checkpoint }),
      this.#execution.over,
    );
  }

  #polls({ waitSeconds = 60, checkpoint }: Wait): NextPoll {
    const endsAt = now() + waitSeconds;
    return (until) => {
      const left = endsAt - now();
      return left > 0
        ? Math.min(Math.ceil(left * 1000) / 1000, LONGEST_POLL_SECONDS)
        : this.#execution.yield({ checkpoint, until });
    };
  }
}
