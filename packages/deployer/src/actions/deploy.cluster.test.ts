import { LongshoreError } from "@longshore/core";
import type { Cluster, Manifest } from "@longshore/kube";
import { defineRule } from "@longshore/readiness";
import { simulate } from "@longshore/testing";
import { describe, type TestContext } from "vitest";
import { chartFiles, configMap, deployment, hookOn, namespaceOf, widgets } from "../../test/objects.js";
import { actions, eventually, failureOf, test, timeoutOf } from "../../test/release.js";
import { scratchFolder } from "../../test/scratch-files.js";

const mapRef = (name: string) => ({ apiVersion: "v1", kind: "ConfigMap", name });

const modes = {
  manifests: (manifests: Manifest[]) => Promise.resolve({ manifests }),
  "a chart": async (objects: Manifest[], context: Pick<TestContext, "onTestFinished">) => ({
    chart: await scratchFolder(chartFiles(objects), context),
  }),
};

describe.concurrent("order", () => {
  test("foundations come first, and configuration before workloads", async ({ site, expect }) => {
    const { deployer, ref, namespace } = site;
    const extra = `${namespace}-extra`;
    const account = { apiVersion: "v1", kind: "ServiceAccount", metadata: { name: "web" } };
    await deployer.reconcile({
      ...ref,
      readiness: false,
      manifests: [
        deployment("web", { replicas: 0 }),
        configMap("a", {}, { namespace: extra }),
        account,
        namespaceOf(extra),
      ],
    });
    expect(site.objectWrites()).toEqual([
      `apply Namespace ${extra}`,
      "apply ServiceAccount web",
      "apply ConfigMap a",
      "apply Deployment web",
    ]);
  });

  test("a wave is ready before the next begins, and waves are deleted in reverse", async ({
    site,
    expect,
  }) => {
    const { deployer, ref, names } = site;
    const run = (image: string, gracePeriod?: number) =>
      deployer.reconcile({
        ...ref,
        readiness: { gracePeriod },
        manifests: [configMap("late"), deployment("db", { image })],
        overrides: [{ match: { name: "db" }, wave: -1 }],
      });
    await failureOf(run("db:missing", 0));
    expect(await names("ConfigMap")).toEqual([]);
    expect((await deployer.status(ref))?.lastError?.checkpoint).toBe("readiness of wave -1");
    await run("db:1");
    expect((await deployer.delete(ref)).changes.map(({ name }) => name)).toEqual(["late", "db"]);
  });

  test("an object waits for a kind that an earlier wave brings at run time", async ({ site, expect }) => {
    const { deployer, ref, namespace, cluster } = site;
    const { crd, widget } = widgets(namespace, { scope: "Cluster" });
    const spec = {
      ...ref,
      manifests: [configMap("operator"), widget("w")],
      overrides: [{ match: { kind: "Widget" }, wave: 1 }],
    };
    const running = deployer.reconcile(spec);
    await site.reported(/^release.deferred/);
    await cluster.create(crd);
    expect(actions(await running)).toEqual({ operator: "created", w: "created" });
    expect((await deployer.reconcile(spec)).changes.map(({ action }) => action)).toEqual([
      "unchanged",
      "unchanged",
    ]);
    expect(actions(await deployer.delete(ref))).toEqual({ operator: "deleted", w: "deleted" });
  });

  test("a WaitForFirstConsumer PVC does not block the pod that mounts it", async ({ site, expect }) => {
    const { deployer, ref, namespace, names } = site;
    const storage = {
      apiVersion: "storage.k8s.io/v1",
      kind: "StorageClass",
      metadata: { name: namespace },
      provisioner: "example.test/none",
      volumeBindingMode: "WaitForFirstConsumer",
    };
    const claim = {
      apiVersion: "v1",
      kind: "PersistentVolumeClaim",
      metadata: { name: "data" },
      spec: {
        storageClassName: namespace,
        accessModes: ["ReadWriteOnce"],
        resources: { requests: { storage: "1Mi" } },
      },
    };
    const running = failureOf(
      deployer.reconcile({ ...ref, manifests: [storage, claim, deployment("web", { replicas: 0 })] }),
    );
    await site.reached("readiness");
    expect(await names("Deployment")).toEqual(["web"]);
    await Promise.all([deployer.abort(ref), running]);
  });
});

describe.concurrent.for(Object.entries(modes))("with %s", ([, sourceOf]) => {
  test("a stuck rollout fails with its diagnosis, and nothing is pruned", async ({
    site: { deployer, ref, names },
    expect,
    onTestFinished,
  }) => {
    await deployer.reconcile({ ...ref, ...(await sourceOf([configMap("old")], { onTestFinished })) });
    const source = await sourceOf(
      [deployment("web", { annotations: simulate({ fault: "crash", log: "no database" }) })],
      { onTestFinished },
    );
    const error = await failureOf(deployer.reconcile({ ...ref, ...source, readiness: { gracePeriod: 0 } }));
    expect(error.code).toBe("KUBE_STUCK");
    expect(error.message).toContain("no database");
    expect((await deployer.status(ref))?.lastError?.message).toBe(error.message);
    expect(await names("ConfigMap")).toEqual(["old"]);

    const unwatched = await deployer.reconcile({
      ...ref,
      ...source,
      overrides: [{ match: { name: "web" }, wait: false }],
    });
    expect(unwatched).toMatchObject({
      revision: 2,
      changes: [{ action: "unchanged" }, { action: "deleted" }],
    });
  });

  test("custom checks hold the run, on objects that are not the release's too", async ({
    site,
    expect,
    onTestFinished,
  }) => {
    const { ref, cluster, namespace, edit } = site;
    const deployer = site.deployerWith({ targets: { other: cluster } });
    const until = { requirements: [{ path: ".data.a", operator: "==", value: "go" }] } as const;
    const checks = [
      { name: "off", objects: [mapRef("never")], disabled: true },
      { name: "own", objects: [mapRef("a")], until },
      {
        name: "theirs",
        selector: { apiVersion: "v1", kind: "ConfigMap", namespace, labels: { role: "gate" } },
        target: "other",
      },
    ];
    const running = deployer.reconcile({
      ...ref,
      ...(await sourceOf([configMap("a")], { onTestFinished })),
      readiness: { checks },
    });
    await site.reached("check own");
    expect(await deployer.status(ref)).toMatchObject({ phase: "Completing" });
    await edit("ConfigMap", "a", { data: { a: "go" } });
    await site.reached("check theirs");
    expect(await deployer.status(ref)).toMatchObject({ phase: "Completing" });
    await cluster.create(configMap("gate", {}, { namespace, labels: { role: "gate" } }));
    expect(await running).toMatchObject({ outcome: "changed" });
  });
});

describe.concurrent("readiness", () => {
  test("a check forgets a match that was replaced", async ({ site, expect }) => {
    const { deployer, ref, cluster, namespace, events } = site;
    const labels = { role: "gate" };
    await cluster.create(configMap("first", { a: "wait" }, { namespace, labels }));
    const until = { requirements: [{ path: ".data.a", operator: "==", value: "go" }] } as const;
    const selector = { apiVersion: "v1", kind: "ConfigMap", namespace, labels };
    const readiness = { checks: [{ name: "gate", selector, until }] };
    const running = deployer.reconcile({ ...ref, manifests: [], readiness });
    await eventually(() => events.some(({ subject }) => subject?.includes("/first")));
    await cluster.delete({ ...mapRef("first"), namespace });
    await cluster.create(configMap("second", { a: "go" }, { namespace, labels }));
    expect(await running).toMatchObject({ outcome: "changed" });
  });

  test("a check that is forbidden fails at once", async ({ site, expect }) => {
    const deployer = site.deployerWith({ targets: { other: await site.connectAs({ user: "nobody" }) } });
    const readiness = { checks: [{ name: "theirs", objects: [mapRef("a")], target: "other" }] };
    const error = await failureOf(deployer.reconcile({ ...site.ref, manifests: [], readiness }));
    expect(error.code).toBe("KUBE_FORBIDDEN");
  });

  test("the deployer's rules count for objects that are otherwise ready at once", async ({
    site: { deployerWith, ref },
    expect,
  }) => {
    const rules = [
      defineRule({
        group: "",
        kind: "ConfigMap",
        assess: () => ({ status: "failed", reason: "Rule", message: "is frowned upon" }),
      }),
    ];
    const spec = { ...ref, manifests: [configMap("a")] };
    expect((await failureOf(deployerWith({ rules }).reconcile(spec))).message).toContain("is frowned upon");
    await deployerWith({ rules }).reconcile({ ...spec, readiness: { default: false } });
  });

  test("a timeout names the checkpoint and says why the object was not ready", async ({ site, expect }) => {
    const running = site.deployerWith({ clock: site.clock }).reconcile({
      ...site.ref,
      readiness: { gracePeriod: Infinity },
      manifests: [deployment("web", { image: "app:missing" })],
    });
    const { message } = await timeoutOf(site, running, /^kube.cause .*app:missing/);
    expect(message).toMatch(/timed out after 10m at "readiness".*app:missing/s);
  });
});

describe.concurrent("a new or changed CRD", () => {
  test("is in discovery before a hook uses its kind", async ({ site, expect, onTestFinished }) => {
    const { crd, widget } = widgets(site.namespace);
    const hook = { ...widget("w"), metadata: { name: "w", ...hookOn("pre-install") } };
    const files = chartFiles([hook], { "crds/a.json": JSON.stringify(crd) });
    let lag = 3;
    const cluster: Cluster = {
      ...site.cluster,
      discover: async (kind, options) =>
        kind.kind === "Widget" && --lag > 0 ? undefined : site.cluster.discover(kind, options),
    };
    let lagAtHook: number | undefined;
    await site.deployerWith({ cluster }).reconcile(
      { ...site.ref, chart: await scratchFolder(files, { onTestFinished }) },
      {
        onEvent(event) {
          if (event.type === "release.object") lag = 3;
          if (event.type === "release.checkpoint" && event.checkpoint === "pre-install hooks")
            lagAtHook ??= lag;
        },
      },
    );
    expect(lagAtHook).toBeLessThanOrEqual(0);
  });

  test("gets another try of an object whose refusal by the old schema is slow to arrive", async ({
    site,
    expect,
  }) => {
    const { clock, namespace, ref } = site;
    const { crd, widget } = widgets(namespace);
    await site.deployer.reconcile({ ...ref, manifests: [crd] });
    let refused = false;
    const apply: Cluster["apply"] = (object, options) => {
      if (object.kind !== "Widget" || refused) return site.cluster.apply(object, options);
      refused = true;
      clock.skip("10s");
      throw new LongshoreError("KUBE_INVALID", "The old schema refuses it.", { details: { causes: [] } });
    };
    const create: Cluster["create"] = (object, options) =>
      object.kind === "Widget"
        ? Promise.reject(new LongshoreError("KUBE_INVALID", "So it does.", { details: { causes: [] } }))
        : site.cluster.create(object, options);
    // Time stands still otherwise, so that the first apply is sent right after the update.
    const start = clock.now();
    const now = () => (refused ? clock.now() : start);
    const deployer = site.deployerWith({
      clock: { ...clock, now },
      cluster: { ...site.cluster, apply, create },
    });
    const manifests = [widgets(namespace, { fields: ["size", "weight"] }).crd, widget("w")];
    expect(actions(await deployer.reconcile({ ...ref, manifests }))).toMatchObject({ w: "created" });
  });
});
