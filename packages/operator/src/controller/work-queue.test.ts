import { manualClock } from "@longshore/waiter";
import fc from "fast-check";
import { expect, test, vi } from "vitest";
import { createWorkQueue } from "./work-queue.js";

/** A queue whose runs end when the test says so. */
function setUp(concurrency = 2, backoff = { initial: 100, max: 400, jitter: 0 }) {
  const clock = manualClock();
  const started = [];
  const running = new Map();
  const queue = createWorkQueue({
    clock,
    concurrency,
    backoff,
    run(key, signal, worker) {
      started.push(key);
      if (running.has(key) || queue.counts().active > concurrency) started.push("too many");
      return new Promise((resolve) => running.set(key, { resolve, signal, worker }));
    },
  });
  const pass = (time = 0) => clock.advance(time);
  async function end(key, next = {}) {
    await pass();
    running.get(key).resolve(next);
    running.delete(key);
    await pass();
  }
  return { queue, started, running, pass, end };
}

test("runs keys in the order of arrival, and collapses additions that pile up into one run", async () => {
  const { queue, started, end } = setUp();
  for (const key of "abcacad") queue.add(key, "child");
  expect(queue.counts()).toMatchObject({ active: 2, depth: 2 });
  for (const key of "abcda") await end(key);
  expect(started.join("")).toBe("abcda");
});

test("backs off for each key alone, up to the limit, and starts afresh after a success", async () => {
  const { queue, started, pass, end } = setUp();
  queue.add("a", "metadata");
  for (const pause of [100, 200, 400, 400]) {
    await end("a", { failed: "retry" });
    const before = started.length;
    queue.add("a", "resync");
    await pass(pause - 1);
    expect(started).toHaveLength(before);
    await pass(1);
    expect(started).toHaveLength(before + 1);
  }
  await end("a", { after: 10 });
  await pass(10);
  await end("a", { failed: "retry" });
  await pass(100);
  expect(started).toHaveLength(7);
});

test.for(["retry", "halt"])("an edit of the object ends a %s, and a resync does not", async (failed) => {
  const { queue, started, pass, end } = setUp();
  queue.add("a", "metadata");
  await end("a", { failed });
  queue.add("a", "resync");
  await pass(failed === "halt" ? 1e9 : 0);
  expect(started).toHaveLength(1);
  queue.add("a", "metadata");
  await pass();
  expect(started).toHaveLength(2);
});

test("only a new spec cancels the run in flight", async () => {
  const { queue, running, pass } = setUp();
  for (const trigger of ["child", "metadata", "spec"]) {
    queue.add("a", trigger);
    await pass();
    expect(running.get("a").signal.aborted).toBe(trigger === "spec");
  }
});

test("a key that is removed does not run again", async () => {
  const { queue, started, pass, end } = setUp(1);
  for (const key of "abc") queue.add(key, "metadata");
  await end("a", { after: 10 });
  for (const key of "abc") queue.remove(key);
  await end("b", { failed: "retry" });
  await pass(1000);
  expect(started).toEqual(["a", "b"]);
});

test("whatever happens, no key runs twice at once, and no edit is lost", async () => {
  const key = fc.constantFrom("a", "b", "c");
  const step = fc.oneof(
    fc.tuple(fc.constantFrom("resync", "child", "dependency", "metadata", "spec", "remove"), key),
    fc.tuple(
      fc.constant("end"),
      key,
      fc.constantFrom(
        {},
        { after: 50 },
        { failed: "retry" },
        { failed: "halt" },
        { failed: "wait", after: 50 },
      ),
    ),
    fc.tuple(fc.constantFrom("release", "acquire"), key),
    fc.tuple(fc.constant("wait")),
  );
  const property = fc.asyncProperty(fc.array(step, { maxLength: 40, size: "max" }), async (steps) => {
    const { queue, started, running, pass, end } = setUp();
    const owed = new Map();
    for (const [action, key, next] of steps) {
      if (action === "end") await (running.has(key) && end(key, next));
      else if (action === "release" || action === "acquire") void running.get(key)?.worker[action]("high");
      else if (action === "wait") await pass(100);
      else if (action === "remove") void (queue.remove(key), owed.delete(key));
      else {
        if (action === "metadata" || action === "spec") owed.set(key, started.length);
        queue.add(key, action);
      }
      await pass();
    }
    while (running.size > 0) await end([...running.keys()][0]);
    expect(started).not.toContain("too many");
    for (const [key, since] of owed) expect(started.slice(since)).toContain(key);
  });
  await fc.assert(property, { seed: 8, numRuns: 200 });
});

test("a run that releases its worker lets another start, and continues once there is a worker again", async () => {
  const { queue, started, running, pass, end } = setUp(1);
  for (const key of "ab") queue.add(key, "spec");
  await pass();
  const { worker } = running.get("a");
  worker.release();
  const resumed = vi.fn();
  void worker.acquire("high").then(resumed);
  await pass();
  expect([started, queue.counts().waiting, resumed.mock.calls]).toEqual([["a", "b"], 1, []]);
  await end("b");
  expect(resumed).toHaveBeenCalledOnce();
});

test("a change goes before resyncs, which leave it a worker", async () => {
  const { queue, started, pass } = setUp(4);
  for (const key of "abcde") queue.add(key, "resync");
  queue.add("z", "spec");
  await pass();
  expect(started.join("")).toBe("abcz");
});

test("all retries together are limited to ten a second, and those that succeed do not count", async () => {
  const clock = manualClock();
  let next = { failed: "retry" };
  const run = vi.fn(async () => next);
  const queue = createWorkQueue({ clock, concurrency: 16, backoff: { initial: 10, max: 10 }, run });
  for (let key = 0; key < 300; key++) queue.add(String(key), "spec");
  await clock.advance(2000);
  expect(run.mock.calls.length).toBeLessThanOrEqual(300 + 100 + 20);

  next = {};
  await clock.advance(200);
  expect(queue.counts().depth).toBe(0);
});

test("a watched change cuts a backoff short, ever less often while the runs keep failing", async () => {
  const { queue, running, pass, end } = setUp(1, { initial: 3_600_000, max: 3_600_000, jitter: 0 });
  queue.add("a", "spec");
  for (const delay of [500, 1000, 2000, 4000, 8000, 10_000, 10_000]) {
    await end("a", { failed: "retry" });
    for (let change = 0; change < 5; change++) queue.add("a", "child");
    await pass(delay - 1);
    expect(running.size).toBe(0);
    await pass(1);
    expect(running.size).toBe(1);
  }
});

test("a halt is ended by a change of what the run read, and not by one of a child", async () => {
  const { queue, started, pass, end } = setUp();
  queue.add("a", "spec");
  await end("a", { failed: "halt" });
  for (const [trigger, runs] of [
    ["child", 1],
    ["dependency", 2],
  ]) {
    queue.add("a", trigger);
    await pass(60_000);
    expect(started).toHaveLength(runs);
  }
});

test("retries and resyncs take turns", async () => {
  const { queue, started, pass, end } = setUp(1);
  for (const key of "abz") queue.add(key, "metadata");
  for (const key of "ab") await end(key, { failed: "retry" });
  for (const key of "xy") queue.add(key, "resync");
  await pass(100);
  for (const key of "zaxb") await end(key);
  expect(started.join("")).toBe("abzaxby");
});
