import type { LongshoreEvent } from "@longshore/core";
import type { StackEvent } from "@longshore/engine";
import { expect, test } from "vitest";
import { createProgress } from "./progress.js";
import { painter } from "./style.js";

function progressWith(...addresses: string[]) {
  const progress = createProgress(painter({}, {}));
  const update = (type: string, subject: string, more = {}) =>
    progress.update({ type, subject, message: `Creating ${subject}`, ...more } as StackEvent, 0);
  for (const address of addresses) update("stack.started", address);
  const report = (address: string, event: LongshoreEvent) =>
    update("stack.progress", address, { event, level: event.level, transfer: event.transfer });
  return { draw: progress.draw, update, report };
}

test("each resource shows what it still moves or waits for, until it ends", () => {
  const { draw, update, report } = progressWith("a", "b");
  report("a", { type: "kube.pending", subject: "web", message: "0 of 3" });
  report("a", { type: "kube.pending", subject: "db", message: "starting" });
  report("a", { type: "kube.pending", subject: "web", message: "1 of 3\nmore" });
  report("a", { type: "kube.ready", subject: "db", message: "ready" });
  report("a", { type: "kube.request", subject: "api", message: "GET", level: "debug" });
  report("a", { type: "x.sent", subject: "one", message: "done", transfer: { done: 5, total: 5 } });
  report("a", { type: "x.sent", subject: "two", message: "stream", transfer: { done: 2048 } });
  update("stack.finished", "b");
  expect(draw(64_000, { columns: 80, rows: 24 })).toEqual([
    "⠋ Creating a 1m4s",
    "    1 of 3",
    "    2 KiB stream",
  ]);
});

test("it never outgrows the terminal", () => {
  const addresses = Array.from({ length: 30 }, (_, index) => `${"long".repeat(20)}${index}`);
  const { draw, report } = progressWith(...addresses);
  for (const subject of addresses) report(subject, { type: "x.wait", subject, message: subject });
  for (const rows of [5, 24, 40]) {
    const lines = draw(0, { columns: 40, rows });
    expect(lines.length).toBeLessThan(rows);
    expect(Math.max(...lines.map((line) => line.length))).toBeLessThan(40);
  }
  expect(draw(0, { columns: 40, rows: 24 }).at(-1)).toBe("  and 9 more");
});

test.each([
  [true, {}, true],
  [false, {}, false],
  [true, { NO_COLOR: "1" }, false],
  [true, { NO_COLOR: "" }, true],
  [true, { TERM: "dumb" }, false],
  [false, { FORCE_COLOR: "1" }, true],
  [true, { FORCE_COLOR: "0" }, false],
])("with isTTY %s and %j, colour is %s", (isTTY, env, coloured) => {
  expect(painter({ isTTY }, env)("a\x1b[2J\rb", "red")).toBe(coloured ? "\x1b[31ma b\x1b[0m" : "a b");
});
