import { expect, test } from "vitest";
import { createDeadline } from "./deadline.js";
import { manualClock } from "./manual-clock.js";

test("it cancels the step in flight and names its checkpoint", async () => {
  const clock = manualClock();
  const deadline = createDeadline("1m", { clock, subject: "Release web" });
  await clock.run(deadline.run("render", () => clock.sleep("20s")));
  expect(deadline.remaining()).toBe(40_000);

  await expect(clock.run(deadline.run("apply", () => new Promise(() => {})))).rejects.toMatchObject({
    code: "TIMEOUT",
    message: expect.stringContaining('Release web timed out after 1m at "apply"'),
    details: { checkpoint: "apply", elapsed: 60_000 },
  });
  expect(() => deadline.checkpoint("export")).toThrow('at "apply"');
});

test("a stored deadline goes on counting", () => {
  const first = createDeadline("1m", { clock: manualClock(1000) });
  first.checkpoint("apply");
  const resume = JSON.parse(JSON.stringify(first));
  expect(resume).toEqual({ version: 1, startedAt: 1000, checkpoint: "apply" });

  const resumedAt = (now) => createDeadline("1m", { clock: manualClock(now), resume });
  expect(resumedAt(46_000).checkpoint("wait")).toBe(15_000);
  expect(() => resumedAt(61_000).checkpoint("wait")).toThrow('at "apply"');
  expect(resumedAt(0).remaining()).toBe(60_000);
});

test.each([
  [{ version: 2, startedAt: 0 }, "STATE_TOO_NEW"],
  [{ version: 1 }, "STATE_CORRUPT"],
])("the stored deadline %j is refused", (resume, code) => {
  expect(() => createDeadline("1m", { resume })).toThrow(expect.objectContaining({ code }));
});

test("the caller's signal ends it early", () => {
  const controller = new AbortController();
  const deadline = createDeadline("1m", { clock: manualClock(), signal: controller.signal });
  controller.abort();
  expect(() => deadline.checkpoint("next")).toThrow(expect.objectContaining({ code: "ABORTED" }));
});

test("once closed it holds no timer and does not fire", async () => {
  const clock = manualClock();
  const deadline = createDeadline("1m", { clock });
  deadline.close();
  expect(clock.sleepers).toBe(0);
  await clock.advance("2m");
  expect(deadline.signal.aborted).toBe(false);
});

test("a misspelled option is refused", () => {
  expect(() => createDeadline("1m", { singal: undefined })).toThrow("did you mean signal?");
});

test("a step need not be async", async () => {
  const deadline = createDeadline(Infinity);
  expect(await deadline.run("count", () => 3)).toBe(3);
});
