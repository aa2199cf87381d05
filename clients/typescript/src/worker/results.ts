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
  const report: Report =
    value instanceof Failed
      ? { ...failure(value.message), output: value.result }
      : { outcome: "succeeded", ...(value instanceof Result ? value.report : { output: value }) };
  try {
    return snapshot(report) as Report;
  } catch (error) {
    return unstorable(report, describe(error));
  }
}

/** The message leaves out the stack, so that like failures make one incident. */
export function ofError(error: unknown): Report {
  const { kind, message } = errorReport(error);
  const isDenial = error instanceof EffectError && error.outcome === "denied";
  return { ...failure(message, isDenial ? "refusal" : kind), summary: stackOf(error) };
}

/** Not the error's members, among which an HTTP library's has the request's credentials. */
function stackOf(error: unknown): string | undefined {
  try {
    return error instanceof Error ? error.stack?.slice(0, MAX_TEXT_CHARS) : undefined;
  } catch {
    return undefined; // it is no text, or its message cannot be read
  }
}

/** It keeps the report's own error. */
export function unstorable({ error }: Report, why: string): Report {
  const own = typeof error === "string" ? error : error?.message;
  const kept = typeof own === "string" ? `${own.slice(0, MAX_TEXT_CHARS)}\n` : "";
  return failure(`${kept}The result could not be reported: ${why}`);
}

export function failure(message: string, kind: Schemas["Error"]["kind"] = "exception"): Report {
  return { outcome: "failed", error: { kind, message } };
}
