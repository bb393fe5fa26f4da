import { describe } from "vitest";
import { configMap } from "../../test/objects.js";
import { failureOf, type Site, test } from "../../test/release.js";
import type { DeployerHooks, HookContext, HookPoint } from "../index.js";

const GATES = ["start", "duringResponsibilityCheck", "afterResponsibilityCheck"] as const;
const BEFORE_WRITING = [
  ...GATES,
  "beforeAnyReconcile",
  "beforeReconcile",
  "afterRender",
  "beforeApply",
] as const;
const POINTS: HookPoint[] = [
  ...BEFORE_WRITING,
  "shouldReconcile",
  "beforeDelete",
  "beforeAbort",
  "beforeForceReconcile",
  "afterReadiness",
  "end",
  "onFailure",
];

const specOf = ({ ref }: Site, more = {}) => ({ ...ref, manifests: [configMap("a")], ...more });
const everywhere = (hook: (context: HookContext) => undefined): DeployerHooks =>
  Object.fromEntries(POINTS.map((point) => [point, hook]));

describe.concurrent("extension hooks", () => {
  test("each operation passes its points in order", async ({ site, expect }) => {
    const seen: string[] = [];
    const deployer = site.deployerWith({ hooks: everywhere(({ point }) => void seen.push(point)) });
    const pointsOf = (call: Promise<unknown>) => call.then(() => seen.splice(0));
    const rollout = ["afterRender", "beforeApply", "afterReadiness", "end"];
    const reconcile = [...GATES, "shouldReconcile", "beforeAnyReconcile"];

    expect(await pointsOf(deployer.reconcile(specOf(site)))).toEqual([
      ...reconcile,
      "beforeReconcile",
      ...rollout,
    ]);
    expect(await pointsOf(deployer.reconcile(specOf(site), { force: true }))).toEqual([
      ...reconcile,
      "beforeForceReconcile",
      ...rollout,
    ]);
    expect(await pointsOf(deployer.rollback(site.ref))).toEqual([
      ...GATES,
      "beforeAnyReconcile",
      "beforeReconcile",
      ...rollout.slice(1),
    ]);
    expect(await pointsOf(deployer.diff(specOf(site)))).toEqual(["afterRender"]);
    expect(
      await pointsOf(failureOf(deployer.reconcile(specOf(site, { manifests: [configMap("Bad")] })))),
    ).toEqual([...reconcile, "beforeReconcile", "afterRender", "beforeApply", "onFailure"]);
    expect(await pointsOf(deployer.abort(site.ref))).toEqual([
      ...GATES,
      "beforeAnyReconcile",
      "beforeAbort",
      "end",
    ]);
    expect(await pointsOf(deployer.delete(site.ref))).toEqual([
      ...GATES,
      "beforeAnyReconcile",
      "beforeDelete",
      "end",
    ]);
  });

  test("an abort before the first write skips the run, but not the later hooks of its point", async ({
    site,
    expect,
  }) => {
    for (const point of BEFORE_WRITING) {
      const seen: string[] = [];
      const hooks = [
        { [point]: () => ({ abort: true, requeueAfter: "5s" }) },
        everywhere((context) => void seen.push(context.point)),
      ];
      expect(await site.deployerWith({ hooks }).reconcile(specOf(site))).toMatchObject({
        outcome: "skipped",
        revision: 0,
        requeueAfter: 5000,
      });
      expect(seen.at(-1)).toBe(point);
    }
    expect([await site.names("ConfigMap"), await site.names("Secret")]).toEqual([[], []]);
  });

  test("the shortest requeue of all points wins", async ({ site, expect }) => {
    const hooks = [
      { start: () => ({ requeueAfter: "1m" }), end: () => ({ requeueAfter: "1h" }) },
      { beforeApply: () => ({ requeueAfter: "10s" }) },
    ];
    expect(await site.deployerWith({ hooks }).reconcile(specOf(site))).toMatchObject({
      outcome: "changed",
      requeueAfter: 10_000,
    });
  });

  test("the selector leaves other releases alone, unless one hook overrules it", async ({ site, expect }) => {
    const selector = { team: "red" };
    const voting = (...votes: boolean[]) =>
      site.deployerWith({
        selector,
        hooks: votes.map((abort) => ({ duringResponsibilityCheck: () => ({ abort }) })),
      });
    const [red, blue] = [specOf(site, { labels: selector }), specOf(site, { labels: { team: "blue" } })];
    expect((await voting().reconcile(blue)).outcome).toBe("skipped");
    expect((await voting(true).reconcile(red)).outcome).toBe("skipped");
    expect((await voting(true, false).reconcile(blue)).outcome).toBe("changed");
    expect((await voting().delete(site.ref)).outcome).toBe("skipped");
    await voting().reconcile(red);
    expect((await voting().delete(site.ref)).outcome).toBe("changed");
  });

  test("shouldReconcile can force a run, and cannot block one that is needed", async ({ site, expect }) => {
    const run = async (...votes: boolean[]) =>
      (
        await site
          .deployerWith({ hooks: votes.map((abort) => ({ shouldReconcile: () => ({ abort }) })) })
          .reconcile(specOf(site, { updateOnChangeOnly: true }))
      ).outcome;
    expect([await run(true), await run(), await run(true), await run(true, false)]).toEqual([
      "changed",
      "skipped",
      "skipped",
      "unchanged",
    ]);
  });

  test("afterRender changes objects in place or returns others, and beforeApply cannot", async ({
    site,
    expect,
  }) => {
    const hooks: DeployerHooks[] = [
      { afterRender: ({ objects }) => ({ objects: [...objects, configMap("b")] }) },
      { afterRender: ({ objects }) => objects.forEach((object) => (object.data = { by: "hook" })) },
      { beforeApply: ({ objects }) => objects.forEach((object) => Object.assign(object, { data: {} })) },
    ];
    await site.deployerWith({ hooks }).reconcile(specOf(site));
    for (const name of ["a", "b"]) expect((await site.get("ConfigMap", name))?.data).toEqual({ by: "hook" });
  });

  test("an abort after readiness fails the run before pruning", async ({ site, expect }) => {
    await site.deployer.reconcile(specOf(site));
    const vetoing = site.deployerWith({ hooks: { afterReadiness: () => ({ abort: true }) } });
    expect(await failureOf(vetoing.reconcile(specOf(site, { manifests: [configMap("b")] })))).toMatchObject({
      code: "RELEASE_ABORTED",
    });
    expect(await site.names("ConfigMap")).toEqual(["a", "b"]);
  });

  test("a hook that throws ends its point, and onFailure finds the failure recorded and the release free", async ({
    site,
    expect,
  }) => {
    const seen: unknown[] = [];
    const hooks: DeployerHooks[] = [
      { afterReadiness: () => Promise.reject(new Error("smoke test")) },
      {
        afterReadiness: () => void seen.push("too late"),
        async onFailure({ error, status }) {
          seen.push(error.code, status?.phase, (await site.deployer.delete(site.ref)).outcome);
          throw new Error("this one too");
        },
      },
    ];
    const { message } = await failureOf(site.deployerWith({ hooks }).reconcile(specOf(site)));
    expect(message).toMatch(/afterReadiness hook .* failed: smoke test/);
    expect(seen).toEqual(["RELEASE_EXTENSION_FAILED", "Failed", "changed"]);
  });
});

describe.concurrent("a schedule", () => {
  const HOUR = 3_600_000;

  test("skips until it is due, repairs drift then, and collapses missed slots", async ({ site, expect }) => {
    const { clock, ref } = site;
    const deployer = site.deployerWith({ clock });
    const spec = specOf(site, { schedule: { every: "1h" } });
    const run = async (given = spec) => {
      const { outcome, requeueAfter = NaN } = await deployer.reconcile(given);
      return [outcome, Math.round((requeueAfter / HOUR) * 10) / 10];
    };
    expect(await deployer.nextReconcile(ref)).toBeUndefined();
    expect(Number(await deployer.nextReconcile(spec))).toBeLessThanOrEqual(clock.now());
    expect(await run()).toEqual(["changed", 1]);
    const last = Date.parse((await deployer.status(ref))?.lastReconcileAt ?? "");
    expect(await deployer.nextReconcile(ref)).toEqual(new Date(last + HOUR));

    await site.edit("ConfigMap", "a", { data: { a: "edited" } });
    clock.skip("30m");
    expect(await run()).toEqual(["skipped", 0.5]);
    clock.skip("5h");
    expect(await run()).toEqual(["changed", 1]);
    expect(await run()).toEqual(["skipped", 1]);
    expect((await run({ ...spec, manifests: [] }))[0]).toBe("changed");
  });

  test("follows a cron line, and can be suspended", async ({ site, expect }) => {
    const deployer = site.deployerWith({ clock: site.clock });
    const schedule = { cron: "30 3 * * *", timeZone: "UTC" };
    await deployer.reconcile(specOf(site, { schedule }));
    expect((await deployer.nextReconcile(site.ref))?.toISOString()).toMatch(/T03:30:00/);
    const suspended = specOf(site, { schedule: { ...schedule, suspend: true } });
    await deployer.reconcile(suspended);
    site.clock.skip("48h");
    expect(await deployer.reconcile(suspended)).toEqual({
      ...site.ref,
      outcome: "skipped",
      changes: [],
      revision: 1,
      exports: {},
    });
    expect(await deployer.nextReconcile(suspended)).toBeUndefined();
  });
});
