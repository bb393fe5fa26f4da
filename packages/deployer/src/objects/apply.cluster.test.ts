import { inspect } from "node:util";
import { secret } from "@longshore/core";
import { simulate } from "@longshore/testing";
import { describe } from "vitest";
import { configMap, deployment, job, secretOf, service } from "../../test/objects.js";
import { actions, failureOf, type Site, test } from "../../test/release.js";
import type { Policy } from "../index.js";

const theirs = ({ cluster, namespace }: Site, name: string) =>
  cluster.create(configMap(name, { a: "theirs" }, { namespace }), { fieldManager: "someone" });

describe.concurrent("policies", () => {
  test.for<[Policy, string | undefined, string | undefined, boolean]>([
    ["manage", "1", "2", false],
    ["fallback", "1", "2", false],
    ["keep", "1", "2", true],
    ["immutable", "1", "1", false],
    ["ignore", undefined, undefined, false],
  ])(
    "%s: created as %s, updated to %s, outlives pruning and deletion: %s",
    async ([policy, created, updated, stays], { site, expect }) => {
      const { deployer, ref, get, names } = site;
      const value = async () => ((await get("ConfigMap", "a"))?.data as { a: string } | undefined)?.a;
      await deployer.reconcile({ ...ref, policy, manifests: [configMap("a"), configMap("pruned")] });
      expect(await value()).toBe(created);
      await deployer.reconcile({ ...ref, policy, manifests: [configMap("a", { a: "2" })] });
      expect(await value()).toBe(updated);
      await deployer.delete(ref);
      expect(await names("ConfigMap")).toEqual(stays ? ["a", "pruned"] : []);
    },
  );

  test("fallback neither updates nor deletes what is someone else's", async ({ site, expect }) => {
    const { deployer, ref, get } = site;
    const before = await theirs(site, "a");
    const { changes } = await deployer.reconcile({
      ...ref,
      manifests: [configMap("a")],
      overrides: [{ match: { kind: "ConfigMap" }, policy: "fallback" }],
    });
    expect(changes).toMatchObject([{ action: "skipped", reason: "it was made by something else" }]);
    await deployer.delete(ref);
    expect(await get("ConfigMap", "a")).toEqual(before);
  });

  test("an object that turns to ignore leaves the release untouched", async ({
    site: { deployer, ref, names },
    expect,
  }) => {
    await deployer.reconcile({ ...ref, manifests: [configMap("a")] });
    await deployer.reconcile({ ...ref, manifests: [configMap("a")], policy: "ignore" });
    await deployer.delete(ref);
    expect(await names("ConfigMap")).toEqual(["a"]);
  });
});

describe.concurrent("ownership", () => {
  test("taking over is explicit, and every refusal comes before the first write", async ({
    site,
    expect,
  }) => {
    const { deployer, ref, get, names, namespace } = site;
    await theirs(site, "a");
    await deployer.reconcile({ namespace, name: "other", manifests: [configMap("b")] });
    const spec = { ...ref, manifests: [configMap("a"), configMap("b"), configMap("c")] };
    const { code, message } = await failureOf(deployer.reconcile(spec));
    expect(code).toBe("RELEASE_NOT_OWNER");
    expect(message).toContain(`ConfigMap ${namespace}/a exists and was made by something else`);
    expect(message).toContain(`belongs to release ${namespace}/other`);
    expect(await names("ConfigMap")).toEqual(["a", "b"]);

    await deployer.reconcile({ ...spec, takeOwnership: true });
    expect((await get("ConfigMap", "a"))?.data).toEqual({ a: "1" });
    await deployer.delete(ref);
    expect(await names("ConfigMap")).toEqual([]);
  });

  test.for<Policy>(["manage", "immutable"])(
    "an object that was handed over with %s is not pruned by its former release",
    async (policy, { site, expect }) => {
      const { deployer, ref, get, namespace } = site;
      await deployer.reconcile({ ...ref, manifests: [configMap("a")] });
      await deployer.reconcile({
        namespace,
        name: "heir",
        manifests: [configMap("a")],
        takeOwnership: true,
        policy,
      });
      const before = await get("ConfigMap", "a");
      expect((await deployer.reconcile({ ...ref, manifests: [] })).changes).toMatchObject([
        { action: "orphaned", reason: `it now belongs to release ${namespace}/heir` },
      ]);
      expect(await get("ConfigMap", "a")).toEqual(before);
    },
  );

  test.for(["--server-side=true", "--server-side=false"])(
    "what kubectl apply %s made can be changed and dropped once it is taken over, and hand edits stay",
    async (mode, { site, expect }) => {
      const { deployer, ref, get, server, namespace } = site;
      await server.kubectl(["apply", mode, "-n", namespace, "-f", "-"], {
        input: configMap("a", { changed: "1", dropped: "1", droppedAtOnce: "1" }),
      });
      await site.edit("ConfigMap", "a", { data: { theirs: "1" } });
      await deployer.reconcile({
        ...ref,
        manifests: [configMap("a", { changed: "1", dropped: "1" })],
        takeOwnership: true,
      });
      await deployer.reconcile({ ...ref, manifests: [configMap("a", { changed: "2" })] });
      expect((await get("ConfigMap", "a"))?.data).toEqual({ changed: "2", theirs: "1" });
    },
  );

  test("a workload that is taken over can lose a container", async ({
    site: { deployer, ref, get, cluster, namespace },
    expect,
  }) => {
    const web = (...names: string[]) =>
      deployment("web", {
        replicas: 0,
        pod: { containers: names.map((name) => ({ name, image: `app:${names.length}` })) },
      });
    await cluster.create(
      { ...web("main", "side"), metadata: { name: "web", namespace } },
      { fieldManager: "someone" },
    );
    await deployer.reconcile({ ...ref, manifests: [web("main", "side")], takeOwnership: true });
    await deployer.reconcile({ ...ref, manifests: [web("main")] });
    expect((await get("Deployment", "web"))?.spec).toMatchObject({
      template: { spec: { containers: [{ name: "main", image: "app:1" }] } },
    });
  });

  test("another object under the same name is not deleted, even with our labels", async ({
    site: { deployer, ref, get, cluster, namespace, names },
    expect,
  }) => {
    await deployer.reconcile({ ...ref, manifests: [configMap("a")] });
    const labels = (await get("ConfigMap", "a"))?.metadata.labels;
    await cluster.delete({ apiVersion: "v1", kind: "ConfigMap", namespace, name: "a" });
    await cluster.create(configMap("a", {}, { namespace, labels }));
    expect(actions(await deployer.delete(ref))).toEqual({ a: "orphaned" });
    expect(await names("ConfigMap")).toEqual(["a"]);
  });
});

describe.concurrent("conflicts", () => {
  test("a conflict names the field and its manager, and can be forced", async ({
    site: { deployer, ref, cluster, namespace, get },
    expect,
  }) => {
    const spec = { ...ref, manifests: [configMap("a")] };
    await deployer.reconcile(spec);
    await cluster.apply(configMap("a", { a: "2" }, { namespace }), { fieldManager: "argo", force: true });
    const error = await failureOf(deployer.reconcile(spec));
    expect(error).toMatchObject({
      code: "RELEASE_CONFLICT",
      details: { conflicts: [{ field: "data.a", manager: "argo" }] },
    });
    expect(error.message).toContain('data.a is managed by "argo"');
    await deployer.reconcile({ ...spec, forceConflicts: true });
    expect((await get("ConfigMap", "a"))?.data).toEqual({ a: "1" });
  });

  test("replicas can be left to an autoscaler", async ({
    site: { deployer, ref, cluster, namespace, get },
    expect,
  }) => {
    const run = (image: string, ignoreFields?: string[]) =>
      deployer.reconcile({
        ...ref,
        readiness: false,
        manifests: [deployment("web", { image, replicas: 2 })],
        ignoreFields,
      });
    const replicas = async () => ((await get("Deployment", "web"))?.spec as { replicas: number }).replicas;
    await run("app:1", ["spec.replicas"]);
    await run("app:2", ["spec.replicas"]);
    expect(await replicas()).toBe(2);

    await cluster.patch(
      { apiVersion: "apps/v1", kind: "Deployment", namespace, name: "web" },
      { spec: { replicas: 3 } },
      { subresource: "scale", fieldManager: "kube-controller-manager" },
    );
    expect(await run("app:2", ["spec.replicas"])).toMatchObject({ outcome: "unchanged" });
    expect(actions(await run("app:3", ["spec.replicas"]))).toEqual({ web: "updated" });
    expect(await replicas()).toBe(3);
    expect((await failureOf(run("app:3"))).message).toContain(
      'spec.replicas is managed by "kube-controller-manager"',
    );
  });

  test("replicas go back to the manifest's after a tool's manual scale, and once the autoscaler is dropped", async ({
    site: { deployer, ref, get, cluster, namespace, events },
    expect,
  }) => {
    const web = { apiVersion: "apps/v1", kind: "Deployment", name: "web" };
    const hpa = {
      apiVersion: "autoscaling/v2",
      kind: "HorizontalPodAutoscaler",
      metadata: { name: "web" },
      spec: { scaleTargetRef: web, maxReplicas: 5 },
    };
    const run = (replicas, ...more) => {
      const workload = deployment("web");
      return deployer.reconcile({
        ...ref,
        readiness: false,
        manifests: [{ ...workload, spec: { ...workload.spec, replicas } }, ...more],
      });
    };
    const scale = (fieldManager) =>
      cluster.patch({ ...web, namespace }, { spec: { replicas: 3 } }, { subresource: "scale", fieldManager });
    const replicas = async () => (await get("Deployment", "web")).spec.replicas;

    await run(1);
    await scale("k9s");
    await run(1);
    // The name may as well be that of an autoscaler with no HorizontalPodAutoscaler.
    expect(events.filter(({ level }) => level === "warning")).toMatchObject([
      { message: expect.stringMatching(/spec.replicas is taken back from "k9s".*ignoreFields/) },
    ]);
    expect(await replicas()).toBe(1);

    await run(undefined, hpa);
    await scale("kube-controller-manager");
    expect((await failureOf(run(1, hpa))).code).toBe("RELEASE_CONFLICT");
    await run(1);
    expect(await replicas()).toBe(1);
  });

  test("a value that becomes null is removed, as by kubectl, and stays so", async ({
    site: { deployer, ref, get },
    expect,
  }) => {
    const run = (a, b) => deployer.reconcile({ ...ref, manifests: [configMap("m", { a, b })] });
    await run("1", "2");
    for (const a of ["1", "2"]) {
      await run(a, null);
      expect((await get("ConfigMap", "m")).data).toEqual({ a });
      expect((await run(a, null)).outcome).toBe("unchanged");
    }
  });

  test("an immutable field is refused, or recreated by choice, but never for an invalid object", async ({
    site: { deployer, ref, get },
    expect,
  }) => {
    const run = (image: string, recreate: boolean, spec = {}) =>
      deployer.reconcile({ ...ref, readiness: false, recreate, manifests: [job("once", { image, spec })] });
    const uid = async () => (await get("Job", "once"))?.metadata.uid;
    await run("app:1", false);
    const first = await uid();
    expect(await failureOf(run("app:2", false))).toMatchObject({
      code: "RELEASE_IMMUTABLE",
      details: { fields: ["spec.template"] },
    });
    expect(await failureOf(run("app:2", true, { backoffLimit: -1 }))).toMatchObject({ code: "KUBE_INVALID" });
    expect(await uid()).toBe(first);
    expect(actions(await run("app:2", true))).toEqual({ once: "recreated" });
    expect(await uid()).not.toBe(first);
    expect(actions(await deployer.delete(ref))).toEqual({ once: "deleted" });
  });

  test("what Helm's resource policy keeps is never recreated", async ({
    site: { deployer, ref },
    expect,
  }) => {
    const kept = { annotations: { "helm.sh/resource-policy": "keep" } };
    const run = (a: string) =>
      deployer.reconcile({
        ...ref,
        recreate: true,
        manifests: [{ ...configMap("a", { a }, kept), immutable: true }],
      });
    await run("1");
    expect(await failureOf(run("2"))).toMatchObject({ code: "RELEASE_IMMUTABLE" });
  });

  test("an update keeps what the server has filled in", async ({ site: { deployer, ref, get }, expect }) => {
    await deployer.reconcile({ ...ref, manifests: [service("web")] });
    const { clusterIP } = (await get("Service", "web"))?.spec as { clusterIP: string };
    await deployer.reconcile({ ...ref, manifests: [service("web", 8080)] });
    expect((await get("Service", "web"))?.spec).toMatchObject({ clusterIP, ports: [{ targetPort: 8080 }] });
  });

  test("a key that leaves stringData leaves the Secret", async ({ site: { deployer, ref, get }, expect }) => {
    await deployer.reconcile({ ...ref, manifests: [secretOf("s", { a: "1", b: "2" })] });
    await deployer.reconcile({ ...ref, manifests: [secretOf("s", { a: "1" })] });
    expect((await get("Secret", "s"))?.data).toEqual({ a: "MQ==" });
  });
});

describe.concurrent("options for one object", () => {
  test("annotateBeforeCreate is set once, and patchAfterDeployment by a run that wrote", async ({
    site,
    expect,
  }) => {
    const { deployer, ref, get, edit } = site;
    const overrides = [
      {
        match: { name: "a" },
        annotateBeforeCreate: { state: "new" },
        patchAfterDeployment: { data: { patched: "yes" } },
      },
    ];
    const run = (a: string, more = {}) =>
      deployer.reconcile({ ...ref, overrides, manifests: [configMap("a", { a })], ...more });
    const checks = [
      {
        name: "never",
        objects: [{ apiVersion: "v1", kind: "ConfigMap", name: "a" }],
        until: { cel: { failed: "true", ready: "false" } },
      },
    ];
    expect(await failureOf(run("1", { readiness: { checks } }))).toMatchObject({ code: "KUBE_FAILED" });
    expect((await get("ConfigMap", "a"))?.data).toEqual({ a: "1" });
    await run("1");
    expect(await get("ConfigMap", "a")).toMatchObject({
      metadata: { annotations: { state: "new" } },
      data: { patched: "yes" },
    });

    site.writes.length = 0;
    await run("1");
    expect(site.objectWrites()).toEqual([]);
    await edit("ConfigMap", "a", { metadata: { annotations: { state: "used" } } });
    await run("2");
    expect((await get("ConfigMap", "a"))?.metadata.annotations).toEqual({ state: "used" });
  });
});

describe.concurrent("secrets", () => {
  test("show in no error, event or status", async ({ site: { deployer, ref, events }, expect }) => {
    const invalid = [
      { ...secretOf("s", {}), data: { key: "hunter2 is not base64" } },
      secretOf("s", { key: "hunter2", number: 1234 }),
      secretOf("s", { key: { nested: "hunter2" } }),
      { ...secretOf("s", { ".dockerconfigjson": "hunter2" }), type: "kubernetes.io/dockerconfigjson" },
      configMap("a", {}, { labels: { key: secret("hunter2 is no label") } }),
    ];
    const seen: unknown[] = [];
    for (const object of invalid) {
      const spec = { ...ref, manifests: [object] };
      seen.push(
        await failureOf(deployer.diff(spec)),
        await failureOf(deployer.reconcile(spec)),
        await deployer.status(ref),
      );
    }
    const crashing = deployment("web", {
      annotations: simulate({ fault: "crash", log: "bad password hunter2-long" }),
    });
    const crash = await failureOf(
      deployer.reconcile({
        ...ref,
        readiness: { gracePeriod: 0 },
        manifests: [secretOf("s", { key: "hunter2-long" }), crashing],
      }),
    );
    expect(crash.message).toContain("bad password");
    expect(
      inspect([seen, crash, events, await deployer.status(ref)], { depth: null, maxArrayLength: null }),
    ).not.toMatch(/hunter2|aHVudGVyMg/);
  });
});
