import { spawnSync } from "node:child_process";
import { expect, test, vi } from "vitest";
import { isKnownDead, currentProcess } from "./process.js";

const ended = { ...currentProcess(), pid: spawnSync("true").pid };

test("a process that has ended is dead, and this one is not", () => {
  expect([isKnownDead(ended), isKnownDead(currentProcess())]).toEqual([true, false]);
});

test("nothing is known of another machine's process", () => {
  expect(isKnownDead({ ...ended, machine: "elsewhere" })).toBe(false);
});

test.runIf(process.platform === "linux")("a reused id does not keep a lock alive", () => {
  expect(isKnownDead({ ...currentProcess(), started: "1" })).toBe(true);
});

test("without /proc, two machines of one name are still told apart", async () => {
  const machines = [];
  vi.doMock("node:fs", () => ({ readFileSync: () => JSON.parse(""), readlinkSync: () => JSON.parse("") }));
  for (const mac of ["02:00:00:00:00:01", "02:00:00:00:00:01", "02:00:00:00:00:02"]) {
    vi.resetModules();
    vi.doMock("node:os", () => ({ hostname: () => "laptop", networkInterfaces: () => ({ en0: [{ mac }] }) }));
    machines.push((await import("./process.js")).currentProcess().machine);
  }
  expect(machines.map((machine) => machine === machines[0])).toEqual([true, true, false]);
});
