/** Heartbeats, in batches. Only the monotonic clock paces them, so a wrong wall clock changes nothing. */

import { describe, isInvalid, type Reason, Refused } from "../errors.js";
import { isTransient, now } from "../retries.js";
import { batches, type Connection } from "./connection.js";
import type { Update } from "./messages.js";

/** However fast progress comes, it costs a request no more often than this. A failed beat is repeated as soon. */
export const TICK_SECONDS = 0.25;
// A stop is heard of at a heartbeat, so a long lease still beats this often.
const USUAL_SECONDS = 5;
const BATCH_ITEMS = 500;
const LONGEST_TIMEOUT_SECONDS = 20;

export class Lease {
  /** What the server does not have yet. It is replaced and never changed, so that an answer knows what it covers. */
  update?: Update;
  isBeating = false;
  isLost = false;
  #dueAt = 0;

  constructor(
    readonly id: string,
    readonly seconds: number,
    readonly interrupt: (reason: Reason) => void,
  ) {
    this.renewed(now());
  }

  get isDue(): boolean {
    return !this.isLost && !this.isBeating && (this.update !== undefined || now() >= this.#dueAt);
  }

  renewed(at: number): void {
    this.#dueAt = at + Math.min(this.seconds / 3, USUAL_SECONDS) - TICK_SECONDS;
  }

  lose(ending?: string | null): void {
    this.isLost = true;
    this.interrupt(ending === "deadline" ? "deadline" : "lost");
  }
}

export async function beat(connection: Connection, leases: Lease[]): Promise<void> {
  await Promise.all([...batches(leases, BATCH_ITEMS)].map((batch) => beatTogether(connection, batch)));
}

async function beatTogether(connection: Connection, leases: Lease[]): Promise<void> {
  const sentAt = now();
  const sent = leases.map((lease) => lease.update);
  const items = leases.map((lease) => ({ attempt_id: lease.id, ...lease.update }));
  // A request that hangs must leave time for another before the lease lapses.
  const timeoutSeconds = Math.max(
    1,
    Math.min(LONGEST_TIMEOUT_SECONDS, ...leases.map((lease) => lease.seconds / 3)),
  );
  for (const lease of leases) lease.isBeating = true;
  try {
    const call = { body: { items }, timeoutSeconds, idempotencyKey: null };
    const answers = await connection.watch(connection.client.post("/v1/batch/heartbeats", call));
    for (const [n, { answer, problem }] of answers.items.entries()) {
      const lease = leases[n]!;
      if (problem && (problem.status === 429 || problem.status >= 500)) continue;
      lease.renewed(sentAt);
      if (lease.update === sent[n]) lease.update = undefined;
      if (problem?.code === "usage_fell")
        connection.warn(problem.detail); // the lease was renewed all the same
      else if (!answer) lease.lose(problem?.ending);
      else if (answer.directive === "stop") lease.interrupt("stop");
    }
  } catch (error) {
    if (!isTransient(error)) connection.warn(`A heartbeat was refused. ${describe(error)}`);
    for (const lease of leases) {
      if (error instanceof Refused && [401, 403].includes(error.problem.status)) lease.lose();
      else if (isInvalid(error)) lease.update = undefined; // to keep the lease
    }
  } finally {
    for (const lease of leases) lease.isBeating = false;
  }
}
