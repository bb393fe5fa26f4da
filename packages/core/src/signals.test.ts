import { getEventListeners } from "node:events";
import { expect, test, vi } from "vitest";
import { LongshoreError } from "./error.js";
import { abortable, linkAbort, onAbort } from "./signals.js";

test("many subscribers share one listener, which goes with the last of them", () => {
  const { signal } = new AbortController();
  const stops = Array.from({ length: 100 }, () => onAbort(signal, vi.fn()));
  expect(getEventListeners(signal, "abort")).toHaveLength(1);
  for (const stop of stops) stop();
  expect(getEventListeners(signal, "abort")).toHaveLength(0);
});

test("a linked signal takes its parent's reason until it is released", () => {
  const parent = new AbortController();
  const [kept, released] = [linkAbort(undefined, parent.signal), linkAbort(parent.signal)];
  released.release();
  parent.abort("why");
  expect([kept.signal.reason, released.signal.aborted, linkAbort(parent.signal).signal.reason]).toEqual([
    "why",
    false,
    "why",
  ]);
});

test("an abort rejects with our own reason as it is, and with ABORTED for any other", async () => {
  const never = new Promise(() => {});
  const timeout = new LongshoreError("TIMEOUT", "Late.");
  await expect(abortable(never, AbortSignal.abort(timeout))).rejects.toBe(timeout);
  await expect(abortable(never, AbortSignal.abort("Ctrl-C"))).rejects.toMatchObject({
    code: "ABORTED",
    cause: "Ctrl-C",
  });
});
