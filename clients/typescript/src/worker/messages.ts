/** All that passes between the handlers' thread and the worker's own. */

import type { Endpoint } from "../endpoints.js";
import type { Schemas } from "../routes.js";

export interface Settings {
  endpoint: Endpoint;
  queues: string[];
  node: string;
  concurrency: number;
  maxTasks: number;
  drainSeconds: number;
  stopSeconds: number;
  /** With one, the worker claims no other. */
  assignment?: Schemas["Assignment"];
}

export type Report = Omit<Schemas["ReportRequest"], "usage">;
export type Update = Pick<Schemas["Heartbeat"], "progress" | "usage">;

/** How a handler ended. What it returns once it has heard of an interruption may be half done, and is no result. */
export type Ending =
  | { kind: "report"; report: Report }
  | { kind: "yield"; body: Schemas["Yield"] }
  | { kind: "interrupted" }
  | { kind: "abandoned" };

export type FromJob =
  | { type: "update"; update: Update }
  | { type: "checkpoint"; value: unknown }
  | { type: "log"; text: string }
  | { type: "end"; ending: Ending };

export type ToLoop = (FromJob & { id: string }) | { type: "stop"; drain: boolean };

export type FromLoop =
  /** `reason` is shared memory, which a blocked handler can read: 0, or 1 more than an index of REASONS. */
  | { type: "start"; assignment: Schemas["Assignment"]; reason: Int32Array }
  | { type: "interrupt"; id: string }
  /** One for each checkpoint, in their order. */
  | { type: "checkpointed"; id: string; problem?: Schemas["Problem"] }
  | { type: "warning"; text: string }
  | { type: "done"; abandoned: string[]; problem?: Schemas["Problem"] };
