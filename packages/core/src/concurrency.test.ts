import { setImmediate as tick } from "node:timers/promises";
import { expect, test } from "vitest";
import { createLimiter, mapConcurrent } from "./concurrency.js";

test("a limiter starts tasks in order, never more than its limit, round after round", async () => {
  const limit = createLimiter(2);
  for (let round = 0; round < 2; round++) {
    const started = [];
    let running = 0;
    let most = 0;
    const task = async (n) => {
      started.push(n);
      most = Math.max(most, ++running);
      await tick();
      running--;
      if (n === 1) throw new Error("frees its slot too");
    };
    await Promise.allSettled([0, 1, 2, 3, 4].map((n) => limit(() => task(n))));
    expect({ started, most }).toEqual({ started: [0, 1, 2, 3, 4], most: 2 });
  }
});

test("an aborted task leaves the queue and the others run", async () => {
  const limit = createLimiter(1);
  const controller = new AbortController();
  const results = Promise.allSettled([
    limit(tick),
    limit(async () => "aborted", controller.signal),
    limit(async () => "last"),
  ]);
  controller.abort();
  expect((await results).slice(1)).toMatchObject([{ reason: { code: "ABORTED" } }, { value: "last" }]);
});

test("mapping keeps the order of the items", async () => {
  const slowFirst = async (n) => (n === 1 ? tick(n * 2) : n * 2);
  expect(await mapConcurrent([1, 2, 3], 2, slowFirst)).toEqual([2, 4, 6]);
});

test("after a failure, mapping finishes what is in flight and starts nothing", async () => {
  const finished = [];
  const task = async (n) => {
    if (n === 1) throw new Error("first");
    finished.push(await tick(n));
  };
  await expect(mapConcurrent([0, 1, 2, 3], 2, task)).rejects.toThrow("first");
  expect(finished).toEqual([0]);
});

test.each([0, 1.5, Number.NaN])("a concurrency of %d is refused", (concurrency) => {
  expect(() => createLimiter(concurrency)).toThrow("a positive integer");
});
