import { LongshoreError } from "@longshore/core";
import type { Cluster, Manifest } from "@longshore/kube";
import { simulate } from "@longshore/testing";
import { describe } from "vitest";
import { killAt } from "../../test/child.js";
import { chartFiles, configMap, hookOn, job, namespaceOf, service, widgets } from "../../test/objects.js";
import { actions, failureOf, test } from "../../test/release.js";
import { scratchFolder } from "../../test/scratch-files.js";

describe.concurrent("a chart's hooks", () => {
  const ran = (writes: string[]) =>
    writes.flatMap((write) => /^(?:apply|create) \w+ (.*)/.exec(write)?.[1] ?? []);

  test.for([true, false])(
    "run around the objects, once for each revision (helmRecord: %s)",
    async (helmRecord, { site, expect, onTestFinished }) => {
      const { deployer, ref, names } = site;
      const events = ["install", "upgrade", "delete"].flatMap((verb) => [`pre-${verb}`, `post-${verb}`]);
      const hooks = events.map((event) =>
        configMap(event, {}, hookOn(event, { "helm.sh/hook-delete-policy": "hook-succeeded" })),
      );
      const kept = configMap("kept", {}, { annotations: { "helm.sh/resource-policy": "keep" } });
      const chart = await scratchFolder(
        chartFiles([...hooks, kept, service("web", "{{ .Values.port }}" as never)]),
        { onTestFinished },
      );
      for (const port of ["a", "a", "b"])
        await deployer.reconcile({ ...ref, chart, helmRecord, values: { port } });
      await deployer.reconcile({ ...ref, chart, helmRecord, values: { port: "c" } }, { skipHelmHooks: true });
      expect((await names("Secret")).some((name) => name.startsWith("sh.helm"))).toBe(helmRecord);
      await deployer.delete(ref);
      expect(ran(site.objectWrites()).filter((name) => name !== "kept")).toEqual([
        "pre-install",
        "web",
        "post-install",
        "pre-upgrade",
        "web",
        "post-upgrade",
        "web",
        "pre-delete",
        "post-delete",
      ]);
      expect([await names("ConfigMap"), await names("Secret")]).toEqual([["kept"], []]);
    },
  );

  test("a retry continues with the same revision and skips those that have run, and a changed one is still an install", async ({
    site,
    expect,
    onTestFinished,
  }) => {
    const { deployer, ref } = site;
    const failing = job("post", {
      metadata: hookOn("post-install"),
      annotations: simulate({ fault: "crash" }),
    });
    const chart = await scratchFolder(chartFiles([configMap("pre", {}, hookOn("pre-install")), failing]), {
      onTestFinished,
    });
    expect(await failureOf(deployer.reconcile({ ...ref, chart }))).toMatchObject({
      code: "RELEASE_HOOK_FAILED",
    });
    await failureOf(deployer.reconcile({ ...ref, chart }));
    await deployer.reconcile({
      ...ref,
      chart,
      transform: (objects) => objects.filter(({ kind }) => kind !== "Job"),
    });
    expect(ran(site.objectWrites())).toEqual(["pre", "post", "post", "pre"]);
    expect((await deployer.status(ref))?.history).toMatchObject([
      { status: "failed" },
      { status: "deployed", description: "Install" },
    ]);
  });

  test("crds/ is created before them, gains new CRDs in an upgrade, and is updated by choice", async ({
    site,
    expect,
    onTestFinished,
  }) => {
    const { deployer, ref, namespace, get } = site;
    const [first, second] = [widgets(namespace), widgets(`${namespace}-2`)];
    const hook = { ...first.widget("hook"), metadata: { name: "hook", ...hookOn("pre-install") } };
    const chartWith = (crds: Manifest[]) =>
      scratchFolder(
        chartFiles(
          [hook],
          Object.fromEntries(crds.map((crd, index) => [`crds/${index}.yaml`, JSON.stringify(crd)])),
        ),
        { onTestFinished },
      );
    await deployer.reconcile({ ...ref, chart: await chartWith([first.crd]) });
    const chart = await chartWith([widgets(namespace, { fields: ["size", "weight"] }).crd, second.crd]);
    expect(actions(await deployer.reconcile({ ...ref, chart }))).toEqual({
      [first.name]: "unchanged",
      [second.name]: "created",
    });
    expect(actions(await deployer.reconcile({ ...ref, chart, crds: "update" }))).toEqual({
      [first.name]: "updated",
      [second.name]: "unchanged",
    });

    expect((await deployer.reconcile({ ...ref, chart, crds: "skip", deleteCrds: true })).changes).toEqual([]);
    await deployer.reconcile({ namespace, name: "guest", chart }, { skipHelmHooks: true });
    await deployer.delete({ namespace, name: "guest" }, { deleteCrds: true });
    expect(await get("CustomResourceDefinition", second.name)).toBeDefined();
    expect(actions(await deployer.delete(ref, { deleteCrds: true }))).toEqual({
      hook: "deleted",
      [first.name]: "deleted",
      [second.name]: "deleted",
    });
    expect(site.events.filter(({ type }) => type === "release.leftover")).toEqual([]);
  });
});

const claim = (name: string, metadata = {}): Manifest => ({
  apiVersion: "v1",
  kind: "PersistentVolumeClaim",
  metadata: { name, ...metadata },
  spec: { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } },
});
const policy = (value: string) => ({ "helm.sh/hook-delete-policy": value });

describe.concurrent("a hook's object", () => {
  test("never replaces another release's, and is refused before anything is written", async ({
    site,
    expect,
    onTestFinished,
  }) => {
    const { deployer, ref, namespace, get } = site;
    await deployer.reconcile({ namespace, name: "db", manifests: [claim("data")], readiness: false });
    const before = await get("PersistentVolumeClaim", "data");
    const chart = await scratchFolder(chartFiles([configMap("a"), claim("data", hookOn("post-install"))]), {
      onTestFinished,
    });
    for (const action of ["diff", "reconcile"] as const) {
      expect(await failureOf(deployer[action]({ ...ref, chart }))).toMatchObject({
        code: "RELEASE_NOT_OWNER",
        message: expect.stringContaining(`belongs to release ${namespace}/db`),
      });
    }
    expect(await site.names("ConfigMap")).toEqual([]);
    await deployer.reconcile({ ...ref, chart, policy: "fallback" });
    await deployer.delete(ref);
    expect((await get("PersistentVolumeClaim", "data"))?.metadata).toMatchObject({
      uid: before?.metadata.uid,
      labels: before?.metadata.labels,
    });
  });

  test("that is a Namespace is updated in place, and a PVC outlives a retry", async ({
    site,
    expect,
    onTestFinished,
  }) => {
    const { deployer, ref, namespace, get } = site;
    const home = {
      ...namespaceOf(namespace),
      metadata: {
        name: namespace,
        labels: { team: "red" },
        ...hookOn("pre-install", policy("before-hook-creation,hook-succeeded")),
      },
    };
    const failing = job("setup", {
      metadata: hookOn("pre-install"),
      annotations: simulate({ fault: "crash" }),
    });
    const chartOf = (...more: Manifest[]) =>
      scratchFolder(chartFiles([home, claim("data", hookOn("pre-install")), ...more]), { onTestFinished });
    const identities = async () => [
      (await get("Namespace", namespace))?.metadata.uid,
      (await get("PersistentVolumeClaim", "data"))?.metadata.uid,
    ];
    await failureOf(deployer.reconcile({ ...ref, chart: await chartOf(failing) }));
    const before = await identities();
    await deployer.reconcile({ ...ref, chart: await chartOf() });
    expect(await identities()).toEqual(before);
    expect((await get("Namespace", namespace))?.metadata).toMatchObject({ labels: { team: "red" } });
    expect((await get("Namespace", namespace))?.metadata.deletionTimestamp).toBeUndefined();
  });

  test("shows in a diff before it is replaced", async ({ site, expect, onTestFinished }) => {
    const { deployer, ref } = site;
    const hook = configMap("setup", {}, hookOn("pre-install,pre-upgrade"));
    const chart = await scratchFolder(chartFiles([hook, configMap("a", { v: "{{ .Values.v }}" })]), {
      onTestFinished,
    });
    const spec = (v: number) => ({ ...ref, chart, values: { v } });
    expect(await deployer.diff(spec(1))).toMatchObject({
      hooks: [{ name: "setup", event: "pre-install" }],
      changes: [{ name: "a" }],
    });
    await deployer.reconcile(spec(1));
    expect((await deployer.diff(spec(1))).hooks).toBeUndefined();
    const planned = actions(await deployer.diff(spec(2)));
    expect(planned).toEqual({ setup: "recreated", a: "updated" });
    expect(actions(await deployer.reconcile(spec(2)))).toEqual(planned);
  });

  test("may be a List, or also a regular object of the chart", async ({ site, expect, onTestFinished }) => {
    const list = {
      apiVersion: "v1",
      kind: "List",
      metadata: hookOn("pre-install,pre-upgrade"),
      items: [configMap("a"), configMap("b")],
    };
    const chart = await scratchFolder(chartFiles([list, configMap("b", { v: "{{ .Values.v }}" })]), {
      onTestFinished,
    });
    for (const v of [1, 2]) await site.deployer.reconcile({ ...site.ref, chart, values: { v } });
    expect([await site.names("ConfigMap"), (await site.get("ConfigMap", "b"))?.data]).toEqual([
      ["a", "b"],
      { v: "2" },
    ]);
  });

  test("is deleted with the release if it is a Job, and otherwise stays with a warning", async ({
    site,
    expect,
    onTestFinished,
  }) => {
    const { deployer, ref, cluster, namespace, names } = site;
    const once = { ...job("x"), metadata: { generateName: "once-", ...hookOn("post-install") } };
    const hooks = [
      job("setup", { metadata: hookOn("pre-install") }),
      job("swapped", { metadata: hookOn("pre-install") }),
      once,
      configMap("seed", {}, hookOn("pre-install")),
    ];
    await deployer.reconcile({ ...ref, chart: await scratchFolder(chartFiles(hooks), { onTestFinished }) });
    await cluster.delete({ apiVersion: "batch/v1", kind: "Job", namespace, name: "swapped" });
    await cluster.create(job("swapped", { metadata: { namespace } }));
    await deployer.delete(ref);
    expect([await names("Job"), await names("ConfigMap")]).toEqual([["swapped"], ["seed"]]);
    expect(site.events.find(({ type }) => type === "release.leftover")?.message).toContain(
      `ConfigMap ${namespace}/seed`,
    );
  });

  test("is deleted after kill -9 during a first install, whatever its policy", async ({
    site,
    expect,
    onTestFinished,
  }) => {
    const hooks = [
      configMap("seed", {}, hookOn("pre-install")),
      job("setup", { metadata: hookOn("pre-install") }),
    ];
    const chart = await scratchFolder(chartFiles([...hooks, configMap("a")]), { onTestFinished });
    expect(
      await killAt(site.server.kubeconfig, [
        { verb: "reconcile", spec: { ...site.ref, chart }, dieAt: "readiness" },
      ]),
    ).toBe("SIGKILL");
    await site.deployer.delete(site.ref);
    expect(await Promise.all((["Job", "ConfigMap", "Secret", "Lease"] as const).map(site.names))).toEqual([
      [],
      [],
      [],
      [],
    ]);
  });

  test("and Helm's record are read back if the reply to their creation is lost", async ({
    site,
    expect,
    onTestFinished,
  }) => {
    const create: Cluster["create"] = async (object, options) => {
      const live = await site.cluster.create(object, options);
      if (object.kind !== "Job" && object.type !== "helm.sh/release.v1") return live as never;
      throw new LongshoreError("KUBE_UNREACHABLE", "The connection was reset.");
    };
    const chart = await scratchFolder(chartFiles([job("setup", { metadata: hookOn("pre-install") })]), {
      onTestFinished,
    });
    const deployer = site.deployerWith({ cluster: { ...site.cluster, create } });
    expect(await deployer.reconcile({ ...site.ref, chart })).toMatchObject({
      outcome: "changed",
      revision: 1,
    });
  });
});

describe.concurrent("test", () => {
  test("runs the test hooks each time, and a failure does not fail the release", async ({
    site,
    expect,
    onTestFinished,
  }) => {
    const { deployer, ref } = site;
    const deploy = async (annotations?: Record<string, string>) =>
      deployer.reconcile({
        ...ref,
        chart: await scratchFolder(chartFiles([job("smoke", { metadata: hookOn("test"), annotations })]), {
          onTestFinished,
        }),
      });
    expect(await failureOf(deployer.test(ref))).toMatchObject({ code: "RELEASE_NOT_FOUND" });
    await deploy();
    expect(await deployer.test(ref)).toEqual({ ...ref, revision: 1, passed: ["Job smoke"] });
    await deploy(simulate({ fault: "crash" }));
    for (let run = 0; run < 2; run++)
      expect(await failureOf(deployer.test(ref))).toMatchObject({ code: "RELEASE_HOOK_FAILED" });
    expect((await deployer.status(ref))?.phase).toBe("Succeeded");
  });
});
