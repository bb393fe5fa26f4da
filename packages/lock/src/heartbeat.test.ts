import { expect, onTestFinished, test, vi } from "vitest";
import { holderState, startHeartbeat } from "./heartbeat.js";
import { currentProcess } from "./process.js";

const ended = { ...currentProcess(), pid: 2 ** 30 };
const remote = { ...ended, machine: "elsewhere" };

test.each([
  ["a running process", currentProcess(), 0, "alive"],
  ["a process that has ended", ended, 0, "dead"],
  ["a paused process", currentProcess(), 60_000, "expired"],
  ["a process on another machine", remote, 0, "alive"],
  ["a process on another machine with no heartbeat", remote, 60_000, "expired"],
  ["an unknown process with a heartbeat far in the future", undefined, -3_600_000, "expired"],
])("the state of %s", (_, process, age, state) => {
  expect(holderState({ process, renewedAt: Date.now() - age })).toBe(state);
});

test("a heartbeat keeps a lock alive through a failed renewal, until it is stopped", async () => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const lock = { process: remote, renewedAt: Date.now(), expiry: 3000 };
  const renew = vi.fn(async (now: Date) => void (lock.renewedAt = now.getTime()));
  const stop = startHeartbeat(renew.mockRejectedValueOnce(new Error("EIO")), lock.expiry);
  await vi.advanceTimersByTimeAsync(10_000);
  expect(holderState(lock)).toBe("alive");
  stop();
  await vi.advanceTimersByTimeAsync(3000);
  expect(holderState(lock)).toBe("expired");
});
