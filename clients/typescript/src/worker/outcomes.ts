/** What the way in which a send ended says about its effect. Types and statuses decide, never texts. */

import { describe } from "../errors.js";
import { parsed, snapshot } from "../json.js";
import { retryAfter } from "../retries.js";
import type { Schemas } from "../routes.js";
import type { Permit } from "./effects.js";

/** The server cuts results and errors shorter still. This only keeps them within a request. */
export const MAX_TEXT_CHARS = 500_000;
// Somebody gave up waiting (499 and 460 are proxies' codes for it), perhaps while the target went on.
const TIMED_OUT = [408, 460, 499, 504];
// A target's usual answer while it still works on a request with the same key.
const CONFLICT = 409;
// The target has turned the request away unread, and invites it again.
const TRY_LATER = [425, 429];
const LONGEST_BACKOFF_SECONDS = 300;

export type Outcome = Omit<Schemas["SendResult"], "attempt_id" | "send">;

/** Return it from an effect's body when the target has queued the work, and has yet to finish it. */
export class Received {
  constructor(readonly result?: unknown) {}
}

/** Return it when the effect ran and failed. It is not sent again. */
export class Failed {
  constructor(
    readonly message: string,
    readonly result?: unknown,
  ) {}
}

/** Return it only when you know that nothing happened, and never will. It may be sent again. */
export class NotApplied {
  constructor(readonly message: string) {}
}

export async function ofBody(value: unknown, permit: Permit): Promise<Outcome> {
  if (value instanceof Response) return ofResponse(value, permit, { isOnlyRequest: false });
  if (value instanceof Received)
    return { outcome: "received", result: snapshot(value.result, MAX_TEXT_CHARS) };
  if (value instanceof NotApplied) return { outcome: "not_applied", error: refusal(value.message) };
  if (value instanceof Failed) {
    return {
      outcome: "failed",
      result: snapshot(value.result, MAX_TEXT_CHARS),
      error: refusal(value.message),
    };
  }
  // Another library's response, or a finished process, may well hold a failure.
  if (value instanceof Object && !Array.isArray(value) && Object.getPrototypeOf(value) !== Object.prototype) {
    throw new TypeError(
      `The body returned a ${value.constructor.name}, which says nothing of the effect. Return a JSON value.`,
    );
  }
  return { outcome: "succeeded", result: snapshot(value, MAX_TEXT_CHARS) };
}

/** A refusal says nothing of an earlier send or request, which may be the very reason for it. */
export async function ofResponse(
  response: Response,
  permit: Permit,
  { isOnlyRequest }: { isOnlyRequest: boolean },
): Promise<Outcome> {
  const { status } = response;
  const text = response.bodyUsed ? "" : await response.text();
  const result = snapshot(parsed(text) ?? (text || null), MAX_TEXT_CHARS);
  if (response.redirected)
    return {
      outcome: "unknown",
      error: "The target redirected the request, and what followed says nothing of it",
    };
  if (response.ok) return { outcome: status === 202 ? "received" : "succeeded", result };
  // The URL is left out, since it may hold a secret.
  const message = `The target answered ${status} ${response.statusText}`.trimEnd();
  const pause = retryAfter(response) || null;
  if (isOnlyRequest && TRY_LATER.includes(status)) {
    const backoff = Math.min(2 ** (permit.send - 1), LONGEST_BACKOFF_SECONDS);
    return { outcome: "not_applied", error: refusal(message), retry_after_seconds: pause ?? backoff };
  }
  const isRefusal = status >= 400 && status < 500 && status !== CONFLICT && !TIMED_OUT.includes(status);
  if (isOnlyRequest && isRefusal && !permit.replay)
    return { outcome: "failed", result, error: refusal(message) };
  return {
    outcome: "unknown",
    error: { kind: TIMED_OUT.includes(status) ? "timeout" : "exception", message },
    retry_after_seconds: pause,
  };
}

export function errorReport(error: unknown): Schemas["Error"] {
  const kind = error instanceof Error && error.name === "TimeoutError" ? "timeout" : "exception";
  return { kind, message: describe(error).slice(0, MAX_TEXT_CHARS) };
}

function refusal(message: string): Schemas["Error"] {
  return { kind: "refusal", message };
}
