import { describe } from "vitest";
import { inChild } from "../../test/child.js";
import { configMap } from "../../test/objects.js";
import { failureOf, type Site, test } from "../../test/release.js";

/** A release that is not done until the ConfigMap `gate` exists. */
const gated = ({ ref }: Site, more = {}) => ({
  ...ref,
  manifests: [configMap("a")],
  readiness: { checks: [{ name: "gate", objects: [{ apiVersion: "v1", kind: "ConfigMap", name: "gate" }] }] },
  ...more,
});
const open = ({ cluster, namespace }: Site) => cluster.create(configMap("gate", {}, { namespace }));
const never = () => new Promise<never>(() => undefined);

describe.concurrent("abort", () => {
  test("stops a run in another process, which refuses others by name until then, and the next run continues", async ({
    site,
    expect,
  }) => {
    const { deployer, ref, names } = site;
    const child = inChild(site, "reconcile", gated(site, { rollbackOnFailure: true }));
    await site.reached("check gate");
    for (const call of [() => deployer.reconcile(gated(site)), () => deployer.delete(ref)]) {
      expect(await failureOf(call())).toMatchObject({
        code: "RELEASE_LOCKED",
        retryable: true,
        details: { holder: "the child" },
      });
    }
    expect(await deployer.status(ref)).toMatchObject({ phase: "Completing", holder: "the child" });

    expect(await site.deployerWith({ holder: "the operator" }).abort(ref)).toMatchObject({
      outcome: "changed",
    });
    expect(await deployer.status(ref)).toMatchObject({
      phase: "Failed",
      lastError: {
        code: "RELEASE_ABORTED",
        checkpoint: "check gate",
        message: expect.stringContaining("by the operator") as string,
      },
    });
    expect(await child).toBe("RELEASE_ABORTED");
    expect(await names("Lease")).toEqual([]);
    await open(site);
    expect(await deployer.reconcile(gated(site))).toMatchObject({
      revision: 1,
      changes: [{ action: "unchanged" }],
    });
    expect(await deployer.abort(ref)).toMatchObject({ outcome: "unchanged" });
  });

  test("stops a run in this process that has not got as far as the lock", async ({ site, expect }) => {
    const deployer = site.deployerWith({ hooks: { beforeReconcile: never } });
    const running = failureOf(deployer.reconcile(gated(site)));
    await site.reached("start");
    expect(await deployer.abort(site.ref)).toMatchObject({ outcome: "changed" });
    expect(await running).toMatchObject({ code: "RELEASE_ABORTED" });
  });

  test("closes the record of a run that died", async ({ site, expect }) => {
    await inChild(site, "reconcile", gated(site), "check gate");
    expect(await site.deployer.abort(site.ref)).toMatchObject({ outcome: "changed" });
    expect(await site.deployer.status(site.ref)).toMatchObject({
      phase: "Failed",
      history: [{ status: "failed" }],
    });
  });

  test("a fix or a deletion preempts a wait, but a spec that cannot be read does not", async ({
    site,
    expect,
  }) => {
    const { deployer, ref } = site;
    const first = failureOf(deployer.reconcile(gated(site)));
    await site.reached("check gate");
    await failureOf(
      site.deployerWith().reconcile({ ...ref, manifests: "./no-such-file.yaml" }, { preempt: true }),
    );
    expect(await deployer.status(ref)).toMatchObject({ phase: "Completing" });
    expect(
      await site.deployerWith().reconcile({ ...ref, manifests: [configMap("b")] }, { preempt: true }),
    ).toMatchObject({ revision: 2 });
    expect(await first).toMatchObject({ code: "RELEASE_ABORTED" });

    site.events.length = 0;
    const second = failureOf(deployer.reconcile(gated(site)));
    await site.reached("check gate");
    await deployer.delete(ref, { preempt: true });
    expect(await second).toMatchObject({ code: "RELEASE_ABORTED" });
    expect(await site.names("ConfigMap")).toEqual([]);
  });

  test("the caller's signal stops a run, and the end is recorded", async ({ site, expect }) => {
    const controller = new AbortController();
    const running = failureOf(site.deployer.reconcile(gated(site), { signal: controller.signal }));
    await site.reached("check gate");
    controller.abort();
    expect(await running).toMatchObject({ code: "ABORTED" });
    expect(await site.deployer.status(site.ref)).toMatchObject({ phase: "Failed" });
    expect(await site.names("Lease")).toEqual([]);
  });
});

describe.concurrent("the lease", () => {
  test("of two installs at once into a new namespace, at least one succeeds and none is half done", async ({
    site,
    expect,
  }) => {
    const ref = { name: "app", namespace: `${site.namespace}-new` };
    const ends = await Promise.allSettled(
      ["a", "b"].map((name) => site.deployerWith().reconcile({ ...ref, manifests: [configMap(name)] })),
    );
    expect(
      ends
        .map((end) => (end.status === "fulfilled" ? "done" : (end.reason as { code: string }).code))
        .sort()
        .join(),
    ).toMatch(/^(RELEASE_LOCKED|done),done$/);
    expect(await site.deployer.status(ref)).toMatchObject({ phase: "Succeeded", objects: [{}] });
  });

  test("a run that loses it stops, and writes no more", async ({ site, expect }) => {
    const running = failureOf(
      site.deployerWith({ clock: site.clock, leaseDuration: "4m" }).reconcile(gated(site)),
    );
    await site.reached("check gate");
    await site.cluster.delete({
      apiVersion: "coordination.k8s.io/v1",
      kind: "Lease",
      namespace: site.namespace,
      name: "longshore.release.app",
    });
    site.writes.length = 0;
    site.clock.skip("1m");
    expect(await running).toMatchObject({ code: "KUBE_LEASE_LOST" });
    expect(site.writes).toEqual([]);
  });
});

describe.concurrent("the deadline", () => {
  test("cuts a download short that ignores its signal", async ({ site, expect }) => {
    const deployer = site.deployerWith({
      clock: site.clock,
      chartProviders: [{ scheme: "slow", fetch: never }],
    });
    const running = failureOf(deployer.reconcile({ ...site.ref, chart: "slow://web", timeout: "2m" }));
    await site.reached("load");
    site.clock.skip("2m");
    expect(await running).toMatchObject({ code: "TIMEOUT", details: { checkpoint: "load" } });
  });

  test("survives a kill, and starts anew after a recorded failure", async ({ site, expect }) => {
    const { clock, events } = site;
    const deployer = site.deployerWith({ clock });
    expect(await inChild(site, "reconcile", gated(site), "check gate")).toBe("SIGKILL");
    clock.skip("7m5s");
    const resumed = failureOf(deployer.reconcile(gated(site)));
    await site.reached("check gate");
    expect(events.find(({ type }) => type === "release.recovered")?.message).toMatch(
      /by the child never ended. Continuing, with 2m/,
    );
    clock.skip("3m");
    expect((await resumed).message).toContain('timed out after 10m at "check gate"');
    await open(site);
    expect(await deployer.reconcile(gated(site))).toMatchObject({ revision: 1 });
  });

  test("that ran out while no run was active does not fail the next run", async ({ site, expect }) => {
    await inChild(site, "reconcile", gated(site), "check gate");
    site.clock.skip("24h");
    await open(site);
    expect(await site.deployerWith({ clock: site.clock }).reconcile(gated(site))).toMatchObject({
      outcome: "changed",
    });
  });
});
