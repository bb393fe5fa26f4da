import { describe } from "vitest";
import { chartFiles, configMap, deployment, hookOn } from "../../test/objects.js";
import { actions, failureOf, test } from "../../test/release.js";
import { scratchFolder } from "../../test/scratch-files.js";

const impatient = { readiness: { gracePeriod: 0 }, rollbackOnFailure: true };

describe.concurrent("rollback", () => {
  test("brings back a revision's objects, settings and exports as a new revision", async ({
    site: { deployer, ref, names },
    expect,
  }) => {
    const exports = { a: { from: { apiVersion: "v1", kind: "ConfigMap", name: "a" }, path: ".data.a" } };
    expect(await failureOf(deployer.rollback(ref))).toMatchObject({ code: "RELEASE_NOT_FOUND" });
    await deployer.reconcile({ ...ref, exports, manifests: [configMap("a"), configMap("b")] });
    expect(await failureOf(deployer.rollback(ref))).toMatchObject({ code: "RELEASE_NO_REVISION" });
    expect(await deployer.status(ref)).toMatchObject({ phase: "Succeeded" });
    await deployer.reconcile({ ...ref, manifests: [configMap("a", { a: "2" }), configMap("c")] });

    const back = await deployer.rollback(ref);
    expect(back).toMatchObject({ revision: 3, exports: { a: "1" } });
    expect(actions(back)).toEqual({ a: "updated", b: "created", c: "deleted" });
    await deployer.rollback(ref, { revision: 2 });
    expect(await names("ConfigMap")).toEqual(["a", "c"]);
    expect((await deployer.status(ref))?.history.map(({ description }) => description)).toEqual([
      "Install",
      "Upgrade",
      "Rollback to 1",
      "Rollback to 2",
    ]);
  });

  test("that did not finish is resumed, and does not return to what it was to replace", async ({
    site,
    expect,
  }) => {
    const { deployer, ref, names } = site;
    for (const name of ["good", "bad"]) await deployer.reconcile({ ...ref, manifests: [configMap(name)] });
    await failureOf(site.deployerWith({ hooks: { afterReadiness: () => ({ abort: true }) } }).rollback(ref));
    expect(await deployer.rollback(ref)).toMatchObject({ revision: 3 });
    expect(await names("ConfigMap")).toEqual(["good"]);
  });

  test("history is bounded, for helm too, and failures never push out the deployed revision", async ({
    site: { deployer, ref, names },
    expect,
    onTestFinished,
  }) => {
    const chart = await scratchFolder(chartFiles([configMap("{{ .Values.name }}")]), { onTestFinished });
    const run = (name: string) => deployer.reconcile({ ...ref, chart, values: { name }, historyLimit: 2 });
    await run("a");
    await run("b");
    for (const name of ["Bad", "Worse", "Worse"]) await failureOf(run(name));
    expect((await deployer.status(ref))?.history).toMatchObject([
      { revision: 2, status: "deployed", chart: "demo-1.0.0" },
      { revision: 4, status: "failed" },
    ]);
    expect(await names("Secret")).toEqual([
      "longshore.release.app",
      "longshore.revision.2.app",
      "longshore.revision.4.app",
      "sh.helm.release.v1.app.v2",
      "sh.helm.release.v1.app.v4",
    ]);
    expect((await failureOf(deployer.rollback(ref, { revision: 1 }))).message).toContain(
      "Its revisions are 2 (deployed), 4 (failed).",
    );
    expect(await deployer.rollback(ref)).toMatchObject({ revision: 5 });
  });

  test.for([true, false])(
    "on failure goes back to the deployed revision with its hooks, and says so (helmRecord: %s)",
    async (helmRecord, { site, expect, onTestFinished }) => {
      const { deployer, ref, names, get } = site;
      const chart = await scratchFolder(
        chartFiles([
          deployment("web", { image: "{{ .Values.image }}" }),
          configMap("hook", {}, hookOn("post-rollback")),
        ]),
        { onTestFinished },
      );
      await deployer.reconcile({ ...ref, chart, helmRecord, values: { image: "app:1" } });
      const error = await failureOf(
        deployer.reconcile({ ...ref, ...impatient, chart, helmRecord, values: { image: "app:missing" } }),
      );
      expect(error.code).toBe("KUBE_STUCK");
      expect(error.message).toMatch(/app:missing.*It was rolled back to revision 1\.$/s);
      expect(JSON.stringify((await get("Deployment", "web"))?.spec)).toContain("app:1");
      expect(await names("ConfigMap")).toEqual(["hook"]);
      expect(await deployer.status(ref)).toMatchObject({
        phase: "Failed",
        lastError: { code: "KUBE_STUCK", checkpoint: "readiness" },
        history: [{ status: "superseded" }, { status: "failed" }, { status: "deployed" }],
      });
    },
  );

  test("has a deadline of its own after a timeout", async ({ site, expect }) => {
    const { ref, clock, names } = site;
    const deployer = site.deployerWith({ clock });
    await deployer.reconcile({ ...ref, manifests: [configMap("a")] });
    const exports = {
      never: { from: { apiVersion: "v1", kind: "ConfigMap", name: "b" }, path: ".data.never" },
    };
    const failing = failureOf(
      deployer.reconcile({ ...ref, rollbackOnFailure: true, exports, manifests: [configMap("b")] }),
    );
    await site.reached("export never");
    clock.skip("10m");
    expect((await failing).message).toMatch(/timed out.*It was rolled back to revision 1/s);
    expect(await names("ConfigMap")).toEqual(["a"]);
  });

  test("of a failed first install removes what it made, and not what it took over", async ({
    site: { deployer, ref, names, cluster, namespace },
    expect,
  }) => {
    await cluster.create(configMap("precious", {}, { namespace }));
    await cluster.create(configMap("stranger", {}, { namespace }));
    const spec = {
      ...ref,
      rollbackOnFailure: true,
      takeOwnership: true,
      deletionGroups: [{ select: [{ apiVersion: "v1", kind: "ConfigMap", namespace }], all: true }],
      manifests: [configMap("precious"), configMap("new"), configMap("Bad")],
    };
    // The second finds the marks of the first on what that took over.
    for (const attempt of ["first", "second"]) {
      const error = await failureOf(deployer.reconcile(spec));
      expect(error.message).toMatch(/What the install made was removed\.$/);
      expect(await names("ConfigMap"), attempt).toEqual(["precious", "stranger"]);
    }
    expect(await deployer.status(ref)).toMatchObject({
      phase: "Failed",
      revision: 0,
      objects: [],
      lastError: { code: "KUBE_INVALID" },
    });
  });

  test("on failure removes nothing of a release whose earlier revisions all failed", async ({
    site: { deployer, ref, names },
    expect,
  }) => {
    await failureOf(deployer.reconcile({ ...ref, manifests: [configMap("serving"), configMap("Bad")] }));
    const manifests = [configMap("serving"), configMap("Worse")];
    const error = await failureOf(deployer.reconcile({ ...ref, manifests, rollbackOnFailure: true }));
    expect(error.message).toMatch(/It was left as it is/);
    expect(await names("ConfigMap")).toEqual(["serving"]);
  });
});
