/** From whatever a handler returned or threw to a report that the server will take. */

import { describe, EffectError } from "../errors.js";
import { snapshot } from "../json.js";
import type { Schemas } from "../routes.js";
import type { Report } from "./messages.js";
import { errorReport, Failed, MAX_TEXT_CHARS, NotApplied, Received } from "./outcomes.js";

/** For a handler to return when it has more to say than an output. */
export class Result {
  constructor(readonly report: Partial<Report>) {}
}

/** A success that cannot be stored as it is becomes a failure that says why. */
export function ofValue(value: unknown): Report {
  if (value instanceof Received || value instanceof NotApplied) {
    return failure(`The handler returned ${value.constructor.name}, which only the body of an effect may.`);
  }
  const failed = value instanceof Failed && { ...failure(value.message), output: value.result };
  try {
    return snapshot(
      failed || { outcome: "succeeded", ...(value instanceof Result ? value.report : { output: value }) },
    ) as Report;
  } catch (error) {
    return unstorable(describe(error));
  }
}

/** The message leaves out the stack, so that like failures make one incident. */
export function ofError(error: unknown): Report {
  const { kind, message } = errorReport(error);
  const isDenial = error instanceof EffectError && error.outcome === "denied";
  // Not the error's members, among which an HTTP library's has the request's credentials.
  const stack = error instanceof Error ? error.stack : undefined;
  return { ...failure(message, isDenial ? "refusal" : kind), summary: stack?.slice(0, MAX_TEXT_CHARS) };
}

export function unstorable(why: string): Report {
  return failure(`The result could not be reported: ${why}`);
}

export function failure(message: string, kind: Schemas["Error"]["kind"] = "exception"): Report {
  return { outcome: "failed", error: { kind, message } };
}
