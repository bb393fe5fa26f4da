import { describe, expect, test } from "vitest";
import { deleted, holds, saying, stale, widget } from "../../test/predicates.js";
import {
  absent,
  all,
  any,
  type Check,
  cel,
  compileCheck,
  condition,
  exists,
  not,
  type Predicate,
  ready,
} from "../index.js";

test("an object that is being deleted neither exists nor is absent", () => {
  expect(holds(exists, widget(), deleted, undefined)).toEqual([true, false, false]);
  expect(holds(absent, widget(), deleted, undefined)).toEqual([false, false, true]);
});

describe("all, any and not", () => {
  const [yes, no, slow, dead] = (["ready", "pending", "stuck", "failed"] as const).map((status) => () => ({
    status,
    reason: "Fixed",
    message: status,
  })) as unknown as [Predicate, Predicate, Predicate, Predicate];
  const statusOf = (...predicates: Predicate[]) =>
    predicates.map((predicate) => predicate.assess(widget()).status);

  test("all gives the worst verdict, and any the best", () => {
    expect(statusOf(all(yes, yes), all(yes, no), all(slow, no), all(no, dead))).toEqual([
      "ready",
      "pending",
      "stuck",
      "failed",
    ]);
    expect(statusOf(any(dead, yes), any(dead, no), any(dead, slow), any(dead, dead))).toEqual([
      "ready",
      "pending",
      "stuck",
      "failed",
    ]);
    expect(statusOf(not(yes), not(no), not(dead))).toEqual(["pending", "ready", "ready"]);
  });

  test("not does not turn a lack of evidence into success", () => {
    const degraded = condition("Degraded");
    const objects = [
      saying("Degraded=False"),
      saying("Degraded=False @1"),
      widget(),
      stale,
      deleted,
      undefined,
    ];
    for (const predicate of [degraded, all(degraded, yes), any(degraded, no)])
      expect(holds(not(predicate), ...objects)).toEqual([true, false, false, false, false, false]);
  });

  test("an empty list, which would hold for anything, is refused", () => {
    expect(() => all()).toThrow("at least one");
  });

  test("a promise that was not awaited is refused", () => {
    expect(() => all(cel("true") as never)).toThrow("Await cel()");
  });
});

describe("compileCheck", () => {
  test("takes JSON, predicates and functions together", async () => {
    const check: Check = {
      all: [
        "exists",
        ready,
        { not: { condition: "Paused" } },
        { any: [{ cel: "false" }, { requirements: [{ path: "kind", value: "Widget" }] }] },
        (object) => object.metadata?.name === "web",
      ],
    };
    expect(
      holds(await compileCheck(check), saying("Ready=True"), saying("Ready=True", "Paused=True")),
    ).toEqual([true, false]);
  });

  test("hands rules and hasStatus down", async () => {
    expect((await compileCheck({ all: ["ready"] })).assess(widget(), { hasStatus: false }).status).toBe(
      "ready",
    );
  });

  test.for<[string, () => unknown, string]>([
    ["throws", () => JSON.parse("{"), "pending"],
    ["gives undefined", () => undefined, "pending"],
    ["is async", () => Promise.reject(new Error("late")), "failed"],
    ["gives a string", () => "False", "failed"],
  ])("a function that %s is never ready, nor is its opposite", async ([, faulty, status]) => {
    const predicate = await compileCheck(faulty as never);
    expect([predicate, not(predicate)].map((each) => each.assess(widget()).status)).toEqual([status, status]);
  });

  test("lists every issue with its path", async () => {
    const faulty = [
      "redy",
      { conditon: "Ready" },
      { condition: "Ready", cel: "true" },
      { condition: { status: "True" } },
      { cel: "status.ready ==" },
      { cel: { ready: "1 + 1", current: "true" } },
      { any: [] },
      { requirements: [] },
      {
        not: {
          requirements: [
            { path: ".a[", value: 1 },
            { path: "{}", operator: ">" },
            { path: "a", operator: "in", value: 1 },
          ],
        },
      },
    ];
    const error = (await compileCheck({ all: faulty } as never).catch((thrown: unknown) => thrown)) as {
      details: { issues: { path: string }[] };
    };
    expect(error.details.issues.map(({ path }) => path)).toEqual([
      "all[0]",
      "all[1].conditon",
      "all[2]",
      "all[3].condition.type",
      "all[4].cel",
      "all[5].cel.ready",
      "all[5].cel.current",
      "all[6].any",
      "all[7].requirements",
      ...["[0].path", "[1].operator", "[1].path", "[2].value", "[2].values"].map(
        (end) => `all[8].not.requirements${end}`,
      ),
    ]);
  });

  test("refuses a check that contains itself", async () => {
    const loop: { not?: unknown } = {};
    loop.not = loop;
    await expect(compileCheck(loop as never)).rejects.toThrow("nested only 32 deep");
  });
});
