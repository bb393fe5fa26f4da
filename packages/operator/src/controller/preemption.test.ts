import { manualClock } from "@longshore/waiter";
import { expect, test, vi } from "vitest";
import { createPreemption } from "./preemption.js";

function begin(changed, counts?) {
  const [clock, cancel] = [manualClock(), vi.fn()];
  const run = createPreemption({ clock, counts, changed: () => changed, cancel });
  run.setWaiting(true);
  return { ...run, clock, cancel };
}

test("an object that always changes gives each run twice as long, and does not delay another's change", async () => {
  let counts;
  for (const age of [1000, 2000, 4000, 8000]) {
    const run = begin(["noisy"], counts);
    await run.clock.advance(age - 1);
    run.check();
    expect(run.cancel).not.toHaveBeenCalled();
    await run.clock.advance(1);
    expect(run.cancel.mock.calls).toEqual([["noisy has changed"]]);
    counts = run.counts();
  }
  const run = begin(["noisy", "quiet"], counts);
  await run.clock.advance(1000);
  expect(run.cancel.mock.calls).toEqual([["quiet has changed"]]);
});

test("a run that is working is cancelled only once it waits again", async () => {
  const run = begin(["input"]);
  run.setWaiting(false);
  await run.clock.advance(60_000);
  expect(run.cancel).not.toHaveBeenCalled();
  run.setWaiting(true);
  expect(run.cancel).toHaveBeenCalledOnce();
});

test("a change that proves to be the run's own cancels nothing, and the counts start afresh", async () => {
  const changed = ["child"];
  const run = begin(changed, new Map([["noisy", 3]]));
  changed.pop();
  await run.clock.advance(60_000);
  expect(run.cancel).not.toHaveBeenCalled();
  expect(run.counts()).toBeUndefined();
});
