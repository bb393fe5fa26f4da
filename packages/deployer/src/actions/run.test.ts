import { manualClock } from "@longshore/waiter";
import { expect, test } from "vitest";
import { startDeadline } from "./run.js";

test("a deadline's signal still fires after its limit was adjusted, and names the last checkpoint", async () => {
  const clock = manualClock();
  const deadline = startDeadline("10s", { subject: "The run", signal: undefined, clock }, () => undefined);
  const { signal } = deadline;
  deadline.checkpoint("plan");
  deadline.adjust("1m", deadline.toJSON());
  await clock.advance("59s");
  expect(signal.aborted).toBe(false);
  await clock.advance("1s");
  expect(signal.reason).toMatchObject({ code: "TIMEOUT", details: { checkpoint: "plan" } });
});

test("a resumed deadline has what the killed run left of it", async () => {
  const clock = manualClock();
  const killed = { version: 1, startedAt: clock.now() } as const;
  await clock.advance("45s");
  const deadline = startDeadline("1m", { subject: "The run", signal: undefined, clock }, () => undefined);
  deadline.adjust("1m", killed);
  expect(deadline.remaining()).toBe(15_000);
  deadline.close();
});
