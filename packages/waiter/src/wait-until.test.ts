import { LongshoreError } from "@longshore/core";
import { expect, test, vi } from "vitest";
import { manualClock } from "./manual-clock.js";
import { waitUntil } from "./wait-until.js";

function wait(check, options) {
  const clock = manualClock();
  const result = clock.run(waitUntil(check, { clock, interval: "3s", timeout: "10s", ...options }));
  return Object.assign(result, { clock });
}

test("it checks at once and leaves no timer", async () => {
  const waiting = wait(() => "up");
  expect(await waiting).toEqual({ value: "up", elapsed: 0, attempts: 1 });
  expect(waiting.clock.sleepers).toBe(0);
});

test("it does not overshoot its timeout, and reports the last value", async () => {
  let count = 0;
  await expect(wait(() => ++count, { until: (n) => n > 99, subject: "the count" })).rejects.toMatchObject({
    code: "TIMEOUT",
    message: expect.stringContaining("after 10s waiting for the count"),
    details: { value: 4, elapsed: 10_000, attempts: 4 },
  });
});

test("a check that hangs is cut off on time, and its signal fires", async () => {
  const check = vi.fn(() => new Promise(() => {}));
  await expect(wait(check)).rejects.toMatchObject({ code: "TIMEOUT", details: { elapsed: 10_000 } });
  expect(check.mock.calls[0][0].aborted).toBe(true);
});

test("timeout 0 is one whole check", async () => {
  const clock = manualClock();
  const slow = (value) => waitUntil(() => clock.sleep("1s").then(() => value), { clock, timeout: 0 });
  expect(await clock.run(slow(true))).toMatchObject({ value: true });
  await expect(clock.run(slow(false))).rejects.toMatchObject({ code: "TIMEOUT", details: { attempts: 1 } });
});

test("a transient error is ridden out, and no earlier value is judged again", async () => {
  const check = vi
    .fn()
    .mockReturnValueOnce("a")
    .mockRejectedValueOnce(new Error("reset"))
    .mockReturnValue("b");
  const until = vi.fn((value) => value === "b");
  expect(await wait(check, { until })).toEqual({ value: "b", elapsed: 6000, attempts: 3 });
  expect(until.mock.calls).toEqual([["a"], ["b"]]);
});

test("an error is the timeout's cause only if the last check threw it", async () => {
  const cause = new Error("refused");
  await expect(wait(() => Promise.reject(cause))).rejects.toMatchObject({
    cause,
    message: expect.stringContaining("refused"),
  });
  const healed = await wait(vi.fn().mockRejectedValueOnce(cause)).catch((error) => error);
  expect([healed.code, healed.cause]).toEqual(["TIMEOUT", undefined]);
});

test("a final error ends the wait at once", async () => {
  const denied = new LongshoreError("DENIED", "No.");
  const waiting = wait(() => Promise.reject(denied));
  await expect(waiting).rejects.toBe(denied);
  expect(waiting.clock.now()).toBe(0);
});

test("an abort is not a timeout", async () => {
  const controller = new AbortController();
  await expect(wait(() => controller.abort(), { signal: controller.signal })).rejects.toMatchObject({
    code: "ABORTED",
  });
});

test.for([
  ["a misspelled option", () => true, { timout: "1s" }, "did you mean timeout?"],
  ["a promise in place of a check", Promise.resolve(true), {}, "check: expected a function"],
  ["an async `until`", () => 1, { until: async () => false }, "until: returned a promise"],
])("%s is refused at once", async ([, check, options, message]) => {
  await expect(waitUntil(check, options)).rejects.toThrow(message);
});
