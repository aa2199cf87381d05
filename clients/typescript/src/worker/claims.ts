/** Claims that lose no assignment: not to a dropped answer, and not to a shutdown. */

import { randomUUID } from "node:crypto";
import { isRefused, Unreachable } from "../errors.js";
import type { Schemas } from "../routes.js";
import type { Connection } from "./connection.js";

const WAIT_SECONDS = 25;
const MOST_TASKS = 100;
const WITHDRAWAL_SECONDS = 5;

interface Claimed {
  assignments: Schemas["Assignment"][];
  /** The answer may be an old one, whose leases have lapsed since. */
  wasRepeated: boolean;
}

/** Waits for work, and may find none. Once `stopping` aborts, it gives only what the claim had already taken. */
export async function claim(
  connection: Connection,
  wanted: Schemas["Claim"],
  slots: number,
  stopping: AbortSignal,
): Promise<Claimed> {
  const body = { ...wanted, max_tasks: Math.min(slots, MOST_TASKS), wait_seconds: WAIT_SECONDS };
  const idempotencyKey = randomUUID();
  let arrivals = 0;

  async function send(body: Schemas["Claim"], signal: AbortSignal): Promise<Claimed> {
    const { assignments } = await connection.retry(async (client) => {
      arrivals++;
      return client.post("/v1/claims", { body, idempotencyKey, signal }).catch((error) => {
        if (error instanceof Unreachable && !error.mayHaveArrived) arrivals--;
        throw error;
      });
    }, signal);
    return { assignments, wasRepeated: arrivals > 1 };
  }

  // A key serves one request only. So another claim under it either takes the key, after which the first can never
  // commit, or is refused because the first has, whose answer can then be had again.
  function withdraw(): Promise<Claimed> {
    const signal = AbortSignal.timeout(WITHDRAWAL_SECONDS * 1000);
    return send({ ...body, max_tasks: 1, wait_seconds: 0 }, signal).catch((error) => {
      if (!isRefused(error, "idempotency_key_reused")) throw error;
      return send(body, signal);
    });
  }

  while (!stopping.aborted) {
    try {
      return await send(body, stopping);
    } catch (error) {
      if (!stopping.aborted && !isRefused(error, "internal_error")) throw error;
    }
  }
  try {
    if (arrivals) return await withdraw();
  } catch {
    connection.warn("Could not withdraw the last claim. If it took a task, that lease will lapse.");
  }
  return { assignments: [], wasRepeated: false };
}
