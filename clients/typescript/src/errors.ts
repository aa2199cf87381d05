import { inspect } from "node:util";
import type { Schemas } from "./routes.js";

export class RequalError extends Error {
  override name = this.constructor.name;
}

/** Requal answered with a problem. Match on `code`. */
export class Refused extends RequalError {
  readonly code: string;

  constructor(readonly problem: Schemas["Problem"]) {
    super(problem.detail);
    this.code = problem.code;
  }
}

/** No answer came from Requal. */
export class Unreachable extends RequalError {
  constructor(
    message: string,
    public mayHaveArrived = true,
  ) {
    super(message);
  }
}

export const REASONS = ["stop", "lost", "deadline", "shutdown"] as const;
export type Reason = (typeof REASONS)[number];

/** The work must end now. It is the `reason` of a job's signal. */
export class Interrupted extends RequalError {
  constructor(readonly reason: Reason) {
    super(`The work was interrupted (${reason}).`);
  }
}

/** Let it pass: the task is handed back once the handler has ended, and goes on by itself. */
export class Yielded extends RequalError {}

const EXPLANATIONS = {
  denied: "was denied",
  failed: "ran and failed",
  not_applied: "was not applied",
  pending: "has no outcome yet",
  unknown: "may have been applied",
};

/** An effect that has no result. */
export class EffectError extends RequalError {
  constructor(
    readonly outcome: keyof typeof EXPLANATIONS,
    readonly operation: Schemas["Operation"],
  ) {
    const why = outcome === "denied" ? operation.decision_reason : operation.error?.message;
    super(
      `The operation "${operation.key}" (${operation.id}) ${EXPLANATIONS[outcome]}${why ? `: ${why}` : "."}`,
    );
  }
}

export function isRefused(error: unknown, ...codes: string[]): error is Refused {
  return error instanceof Refused && codes.includes(error.code);
}

/** Whether the request itself is at fault, so that repeating it cannot help. */
export function isInvalid(error: unknown): error is Refused {
  return error instanceof Refused && [400, 413, 422].includes(error.problem.status);
}

/** With the cause, since all that `fetch` itself ever says is "fetch failed". */
export function describe(error: unknown): string {
  try {
    if (!(error instanceof Error)) return inspect(error);
    const cause: NodeJS.ErrnoException | undefined = error.cause instanceof Error ? error.cause : undefined;
    return `${error.name}: ${error.message}${cause ? ` (${cause.message || cause.code})` : ""}`;
  } catch {
    return "An error that cannot be shown."; // its members are the user's, and may be getters that throw
  }
}
