import { afterEach, expect, test, vi } from "vitest";
import { startTimer, systemClock } from "./clock.js";
import { manualClock } from "./manual-clock.js";

afterEach(() => {
  vi.useRealTimers();
});

test("the system clock does not follow the machine's time backwards", () => {
  const before = systemClock.now();
  vi.setSystemTime(0);
  expect(systemClock.now()).toBeGreaterThanOrEqual(before);
});

test("a sleep longer than Node's timers can hold does not end at once, and can be aborted", async () => {
  const controller = new AbortController();
  const month = systemClock.sleep("30d", { signal: controller.signal });
  expect(await Promise.race([month, systemClock.sleep(5).then(() => "short")])).toBe("short");
  controller.abort();
  await expect(month).rejects.toMatchObject({ code: "ABORTED" });
});

test.for([
  ["the system clock", systemClock],
  ["any other clock", { ...systemClock, sleep: (...args) => systemClock.sleep(...args) }],
])("a timer on %s fires unless it is cancelled or its signal fires first", async ([, clock]) => {
  const fired = [];
  const start = (name, signal?) => startTimer(clock, 0, () => fired.push(name), signal);
  const controller = new AbortController();
  start("cancelled")();
  start("aborted before", AbortSignal.abort());
  start("aborted after", controller.signal);
  controller.abort();
  start("left alone", new AbortController().signal);
  await new Promise((resolve) => startTimer(clock, 0, resolve));
  expect(fired).toEqual(["left alone"]);
});

test("a manual clock wakes each sleeper at its own time, also one that starts on the way", async () => {
  const clock = manualClock(1000);
  const woken = [];
  const note = () => woken.push(clock.now());
  void clock.sleep("3s").then(note);
  void clock
    .sleep("1s")
    .then(note)
    .then(() => clock.sleep("1s"))
    .then(note);
  void clock.sleep("1h");
  await clock.advance("5s");
  expect({ woken, now: clock.now(), sleepers: clock.sleepers }).toEqual({
    woken: [2000, 3000, 4000],
    now: 6000,
    sleepers: 1,
  });
});

test("a manual clock runs work to its end and no further", async () => {
  const clock = manualClock();
  void clock.sleep("2h");
  expect(await clock.run(clock.sleep("1h").then(() => "done"))).toBe("done");
  expect(clock.now()).toBe(3_600_000);
});
