import assert from "node:assert/strict";
import { existsSync, writeFileSync, writeSync } from "node:fs";
import { setTimeout } from "node:timers/promises";
import * as requal from "requal";

const say = (value) => writeSync(1, `${JSON.stringify(value)}\n`);

// The other half of support.py's Gate.
const gate = {
  mark: () => writeFileSync("reached", ""),
  /** Holds the whole event loop. */
  block(meanwhile) {
    gate.mark();
    while (!existsSync("opened")) {
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 20);
      meanwhile?.();
    }
  },
  /** Holds the handler, whatever it is told, while the event loop turns. */
  async wait() {
    gate.mark();
    while (!existsSync("opened")) await setTimeout(20);
  },
};

/** A handler that ends when it is told to, and says why. */
async function patient(job) {
  gate.mark();
  await setTimeout(60_000, null, { signal: job.signal }).catch(() => say(job.signal.reason.reason));
  return "half done";
}

Object.assign(globalThis, requal, { assert, gate, patient, say });
