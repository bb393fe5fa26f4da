import { setImmediate } from "node:timers/promises";
import { throwIfAborted } from "@longshore/core/internal";

const SLICE_MS = 10;

/** To be awaited between steps of synchronous work. Now and then it lets timers run. Throws once aborted. */
export type Pacer = () => Promise<void>;

export function createPacer(signal: AbortSignal | undefined): Pacer {
  let deadline = performance.now() + SLICE_MS;
  return async () => {
    if (performance.now() > deadline) {
      await setImmediate();
      deadline = performance.now() + SLICE_MS;
    }
    throwIfAborted(signal);
  };
}
