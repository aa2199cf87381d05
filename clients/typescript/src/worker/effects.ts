/** One side effect, from its proposal to its recorded outcome. */

import { setMaxListeners } from "node:events";
import type { Client } from "../client.js";
import { EffectError, isRefused } from "../errors.js";
import { toJson } from "../json.js";
import { neverConnected, sleep } from "../retries.js";
import type { Schemas } from "../routes.js";
import { errorReport, ofBody, ofResponse, type Outcome } from "./outcomes.js";

type Operation = Schemas["Operation"];
/** How long the next long poll may take. It throws `Yielded` when the time is up. */
export type NextPoll = (until: Schemas["Until"]) => number;

/** The permission to send once, now. */
export interface Permit {
  operationId: string;
  send: number;
  idempotencyKey: string;
  /** As they were approved. */
  arguments: any;
  /** An earlier send may have been applied: only the target's use of the key keeps this one harmless. */
  replay: boolean;
}

const REQUEST_SECONDS = 30;
const BEGIN_SECONDS = 15;
// An outcome that is not recorded costs a person an investigation, so it is worth outlasting a restart.
const RECORD_SECONDS = 300;
// The longest that a connected target may take, and the waits on either side of it.
const GATEWAY_SECONDS = 720;
// How often the operation may change between reading it and `begin` before that is the caller's problem.
const ROUNDS = 3;
const CHANGED_MEANWHILE = [
  "approval_required",
  "operation_denied",
  "operation_in_flight",
  "operation_settled",
  "policy_forbids",
];
// For a call that is seen through even once the work must end, since only its answer says what became of a send.
const UNINTERRUPTED = new AbortController().signal;
setMaxListeners(0, UNINTERRUPTED);

const WITHOUT_RESULT: Partial<Record<string, EffectError["outcome"]>> = {
  denied: "denied",
  failed: "failed",
  in_flight: "pending",
  received: "pending",
  // An operation that has been sent shows the state of its approval only if no send was applied.
  not_applied: "not_applied",
  awaiting_approval: "not_applied",
  approved: "not_applied",
  expired: "not_applied",
};

export class Effect {
  constructor(
    private readonly client: Client,
    private readonly attemptId: string,
    private readonly proposal: Schemas["Proposal"],
    private readonly nextPoll: NextPoll,
    private readonly signal: AbortSignal,
  ) {}

  /** Nothing here can see what else the body did, so no error of its proves that nothing happened. */
  async run(body: (permit: Permit) => unknown): Promise<unknown> {
    if (typeof body !== "function")
      throw new TypeError("An effect's body must be a function that takes the permit.");
    return this.#sendOnce(async (permit) => ofBody(await body(permit), permit));
  }

  /** One request, with none of the caller's code between `begin` and its answer: so its failure is evidence. */
  async fetch(url: string | URL, init: RequestInit = {}): Promise<unknown> {
    const { method = "POST" } = init;
    const headers = new Headers(init.headers);
    const sendsArguments =
      init.body === undefined && this.proposal.arguments != null && !/^(GET|HEAD)$/i.test(method);
    if (sendsArguments && !headers.has("Content-Type")) headers.set("Content-Type", "application/json");
    // Made first, so that a request that is not valid costs no send.
    const body = sendsArguments ? toJson(this.proposal.arguments) : init.body;
    const request = new Request(url, { ...init, method, headers, body, redirect: "manual" });
    if (!/^https?:/.test(request.url)) throw new TypeError("An effect's URL must be an HTTP or HTTPS one.");
    return this.#sendOnce(async (permit) => {
      if (init.signal?.aborted) return { outcome: "not_applied", error: errorReport(init.signal.reason) };
      request.headers.set("Idempotency-Key", permit.idempotencyKey);
      try {
        const response = await fetch(request, {
          signal: init.signal ?? AbortSignal.timeout(REQUEST_SECONDS * 1000),
        });
        return await ofResponse(response, permit, { isOnlyRequest: true });
      } catch (error) {
        return { outcome: neverConnected(error) ? "not_applied" : "unknown", error: errorReport(error) };
      }
    });
  }

  async sendByGateway(): Promise<unknown> {
    const sent = await this.#inRounds(async (operation) => {
      // One that is pending is in Requal's hands, and its answer is worth waiting for.
      if (!maySend(operation) && WITHOUT_RESULT[operation.state] !== "pending") return operation;
      const path = { operation_id: operation.id };
      const call = { path, body: { attempt_id: this.attemptId }, timeoutSeconds: GATEWAY_SECONDS };
      return this.client.post("/v1/operations/{operation_id}/send", call).catch((error) => {
        if (!isRefused(error, "target_failed", "operation_unknown")) throw error;
        return this.client.get("/v1/operations/{operation_id}", { path });
      });
    });
    return resultOf(sent);
  }

  async #sendOnce(send: (permit: Permit) => Promise<Outcome>): Promise<unknown> {
    const { operation, permit } = await this.#inRounds(async (operation) => ({
      operation,
      permit: maySend(operation) ? await this.#begin(operation) : undefined,
    }));
    if (!permit) return resultOf(operation);
    const outcome = await send(permit).catch(async (error) => {
      // The body's own error is what its caller must see. If this fails, the send is unknown once the attempt ends.
      await this.#record(permit, { outcome: "unknown", error: errorReport(error) }).catch(() => {});
      throw error;
    });
    return resultOf(await this.#record(permit, outcome));
  }

  async #inRounds<T>(step: (operation: Operation) => Promise<T>): Promise<T> {
    for (let round = 1; ; round++) {
      const operation = await this.#decided();
      try {
        return await step(operation);
      } catch (error) {
        // A refusal, unlike a lost reply, proves that no send was granted.
        if (round === ROUNDS || !isRefused(error, ...CHANGED_MEANWHILE)) throw error;
      }
    }
  }

  /** The operation, once it may be sent now or may not be sent at all. */
  async #decided(): Promise<Operation> {
    const propose = () =>
      this.client.post("/v1/attempts/{attempt_id}/operations", {
        path: { attempt_id: this.attemptId },
        body: this.proposal,
      });
    let operation = await propose();
    while (maySend(operation) && (operation.approval !== "approved" || operation.retry_after_seconds)) {
      const seconds = this.nextPoll({ operation: operation.id });
      const pause = operation.approval === "approved" ? operation.retry_after_seconds : null;
      if (pause) await sleep(Math.min(seconds, pause), this.signal);
      const call = { path: { operation_id: operation.id }, query: { wait_seconds: pause ? 0 : seconds } };
      operation = await this.client.get("/v1/operations/{operation_id}", call);
      if (operation.approval === "expired") operation = await propose();
    }
    return operation;
  }

  async #begin({ id }: Operation): Promise<Permit> {
    this.signal.throwIfAborted();
    const begun = await this.client.post("/v1/operations/{operation_id}/begin", {
      path: { operation_id: id },
      body: { attempt_id: this.attemptId },
      retrySeconds: BEGIN_SECONDS,
      signal: UNINTERRUPTED,
    });
    const replay = begun.sends.some((send) => send.number !== begun.send && send.state !== "not_applied");
    return {
      operationId: id,
      send: begun.send,
      idempotencyKey: begun.idempotency_key!,
      arguments: begun.arguments,
      replay,
    };
  }

  #record({ operationId, send }: Permit, outcome: Outcome): Promise<Operation> {
    const call = { path: { operation_id: operationId }, retrySeconds: RECORD_SECONDS, signal: UNINTERRUPTED };
    const body = { attempt_id: this.attemptId, send, ...outcome };
    return this.client.post("/v1/operations/{operation_id}/result", { ...call, body }).catch((error) => {
      if (!isRefused(error, "operation_settled")) throw error;
      return this.client.get("/v1/operations/{operation_id}", call); // a lookup or an approver came first
    });
  }
}

/** Now, or once it is approved. */
function maySend({ state, approval, replayable }: Operation): boolean {
  return (
    approval !== "denied" && (state === "unknown" ? replayable : WITHOUT_RESULT[state] === "not_applied")
  );
}

function resultOf(operation: Operation): unknown {
  if (operation.state === "succeeded") return operation.result;
  // A state that only a newer server knows proves nothing.
  const outcome = WITHOUT_RESULT[operation.state] ?? "unknown";
  throw new EffectError(
    outcome === "not_applied" && operation.approval === "denied" ? "denied" : outcome,
    operation,
  );
}
