import { expect, test } from "vitest";
import { createExtensions, type HookContext, type HookPoint, type HookResult } from "./hooks.js";
import { dueAt } from "./schedule.js";

const context = { name: "web", namespace: "shop", signal: new AbortController().signal } as HookContext;
const returning = (point: HookPoint, results: (HookResult | undefined)[]) =>
  createExtensions(
    results.map((result) => ({ [point]: () => result })),
    () => context,
  );

test.for<[HookPoint, (HookResult | undefined)[], boolean | undefined]>([
  ["start", [undefined], undefined],
  ["start", [{ abort: true }, {}], true],
  ["shouldReconcile", [{ abort: true }, {}], false],
  ["duringResponsibilityCheck", [{ abort: true }, undefined, { abort: true }], true],
])("at %s, the results %j merge to abort: %s", async ([point, results, abort]) => {
  expect((await returning(point, results).call(point)).abort).toBe(abort);
});

test("the shortest requeueAfter wins, also if it is 0", async () => {
  const extensions = returning("start", [
    { requeueAfter: "1m" },
    { requeueAfter: 0 },
    { requeueAfter: "1s" },
  ]);
  await extensions.call("start");
  expect(extensions.requeueAfter()).toBe(0);
});

test("a schedule is due at once without a last run, then by its period, and never while suspended", async () => {
  const last = new Date(1000).toISOString();
  const due = [
    dueAt({ every: "1m" }, undefined, 5),
    dueAt({ every: "1m" }, last, 5),
    dueAt({ every: "1m", suspend: true }, last, 5),
  ];
  expect(await Promise.all(due)).toEqual([5, 61_000, undefined]);
});
