import { LongshoreError } from "@longshore/core";
import { expect, test, vi } from "vitest";
import { backoffDelay } from "./backoff.js";
import { manualClock } from "./manual-clock.js";
import { retry } from "./retry.js";

const backoff = { initial: "1s", max: "5s", jitter: 0 };

/** The times at which a task that always fails is tried. */
async function tries(options, error = new Error("down")) {
  const clock = manualClock();
  const times = [];
  const task = () => {
    times.push(clock.now());
    throw error;
  };
  await expect(clock.run(retry(task, { clock, backoff, ...options }))).rejects.toBe(error);
  return times;
}

test("pauses double up to their limit, and the last error is thrown as it is", async () => {
  expect(await tries()).toEqual([0, 1000, 3000, 7000, 12_000]);
});

test("the last pause is cut to the timeout", async () => {
  expect(await tries({ timeout: "4s" })).toEqual([0, 1000, 3000, 4000]);
});

test("a pause that the error asks for is kept, or the call gives up at once", async () => {
  expect(await tries({ attempts: 2, retryAfter: () => "30s" })).toEqual([0, 30_000]);
  expect(await tries({ timeout: "10s", retryAfter: () => "30s" })).toEqual([0]);
});

test("a final error is not retried", async () => {
  expect(await tries({}, new LongshoreError("DENIED", "No."))).toEqual([0]);
  expect(await tries({ retryIf: () => false })).toEqual([0]);
});

test("the first success is returned, and each retry is reported", async () => {
  const clock = manualClock();
  const onRetry = vi.fn();
  const task = (attempt) => (attempt < 2 ? Promise.reject(new Error("down")) : attempt);
  expect(await clock.run(retry(task, { clock, backoff, onRetry }))).toBe(2);
  expect(onRetry.mock.calls).toEqual([[{ error: new Error("down"), attempt: 1, delay: 1000 }]]);
});

test("an abort ends the pause", async () => {
  const controller = new AbortController();
  const options = { clock: manualClock(), signal: controller.signal, onRetry: () => controller.abort() };
  await expect(retry(() => Promise.reject(new Error("down")), options)).rejects.toMatchObject({
    code: "ABORTED",
  });
});

test("jitter spreads pauses below the limit, after any number of failures", () => {
  const delays = Array.from({ length: 50 }, () => backoffDelay(5000, { max: 1000, jitter: 0.5 }));
  expect(delays.filter((delay) => !(delay >= 500 && delay <= 1000))).toEqual([]);
  expect(new Set(delays).size).toBeGreaterThan(1);
});

test.for([
  [{ retries: 3 }, "retries: unknown option"],
  [{ attempts: Number.NaN }, "attempts: expected a number of at least 1"],
  [{ backoff: { jitter: 25 } }, "backoff.jitter: expected a number from 0 to 1"],
  [{ backoff: { max: "soon" } }, "backoff.max: expected milliseconds"],
])("%j is refused before the first try", async ([options, message]) => {
  const task = vi.fn();
  await expect(retry(task, options)).rejects.toThrow(message);
  expect(task).not.toHaveBeenCalled();
});
