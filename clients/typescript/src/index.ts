export { Client, type ClientOptions } from "./client.js";
export { EffectError, Interrupted, Refused, RequalError, Unreachable, Yielded } from "./errors.js";
export type { Schemas } from "./routes.js";
export type { Permit } from "./worker/effects.js";
export type { Job } from "./worker/job.js";
export { Failed, NotApplied, Received } from "./worker/outcomes.js";
export { Result } from "./worker/results.js";
export { Worker, type WorkerOptions } from "./worker/worker.js";
