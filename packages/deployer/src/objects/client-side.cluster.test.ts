import type { Manifest } from "@longshore/kube";
import { describe } from "vitest";
import { helm3 } from "../../test/helm.js";
import { chartFiles, configMap, deployment, hookOn, service, widgets } from "../../test/objects.js";
import { actions, eventually, failureOf, type Site, test } from "../../test/release.js";
import { scratchFolder } from "../../test/scratch-files.js";

const web = (container: object = {}, pod: object = {}) => deployment("web", { replicas: 0, container, pod });
const withSpec = (object: Manifest, spec: object) => ({
  ...object,
  spec: { ...(object.spec as object), ...spec },
});
const deploy = ({ deployer, ref }: Site, ...manifests: Manifest[]) =>
  deployer.reconcile({ ...ref, manifests, readiness: false });
const specOf = async ({ get }: Site, kind: "Deployment" | "Service" = "Deployment") =>
  (await get(kind, "web"))?.spec as Record<string, unknown>;
const warnings = ({ events }: Site) =>
  events.filter(({ type }) => type === "release.warning").map(({ message }) => message);

describe.concurrent("a field that contradicts the manifest", () => {
  const probe = (handler: object) => web({ livenessProbe: handler });
  const env = (source: object) => web({ env: [{ name: "A", ...source }] });
  const volume = (source: object) => web({}, { volumes: [{ name: "v", ...source }] });
  const port = (number: number) => withSpec(service("web"), { ports: [{ name: "http", port: number }] });

  test.for([
    ["a probe's handler", probe({ httpGet: { port: 80 } }), probe({ tcpSocket: { port: 80 } })],
    ["an env source", env({ value: "1" }), env({ valueFrom: { fieldRef: { fieldPath: "metadata.name" } } })],
    ["a volume source", volume({ emptyDir: {} }), volume({ configMap: { name: "c" } })],
    ["a port under the same name", port(80), port(8080)],
  ] as const)(
    "goes after a hand edit of %s, and unrelated edits stay",
    async ([, manifest, edited], { site, expect }) => {
      const kind = manifest.kind as "Deployment" | "Service";
      const unrelated = kind === "Service" ? { publishNotReadyAddresses: true } : { minReadySeconds: 7 };
      await deploy(site, manifest);
      const before = await specOf(site, kind);
      await site.edit(kind, "web", { spec: { ...(edited.spec as object), ...unrelated } });

      expect(actions(await site.deployer.diff(site.ref))).toEqual({ web: "updated" });
      await deploy(site, manifest);
      expect(await specOf(site, kind)).toEqual({ ...before, ...unrelated });
      expect((await site.deployer.diff(site.ref)).changed).toBe(false);
      expect(warnings(site)).toEqual([expect.stringMatching(/removed spec\..*another manager/)]);
    },
  );

  test("is never another writer's data", async ({ site, expect }) => {
    const theirs = "x".repeat(600_000);
    await deploy(site, configMap("a", { ours: "1" }));
    await site.edit("ConfigMap", "a", { data: { theirs } });
    const tooLong = configMap("a", { ours: theirs });
    const sameKey = { ...configMap("a", { ours: "1" }), binaryData: { theirs: "AA==" } };
    for (const manifest of [tooLong, sameKey])
      expect(await failureOf(deploy(site, manifest))).toMatchObject({ code: "KUBE_INVALID" });
    expect((await site.get("ConfigMap", "a"))?.data).toEqual({ ours: "1", theirs });
  });

  test("goes if it is a default, and the diff says so", async ({ site, expect }) => {
    await deploy(site, web());
    const recreate = withSpec(web(), { strategy: { type: "Recreate" } });
    const { changes } = await site.deployer.diff({ ...site.ref, manifests: [recreate] });
    expect(changes[0]?.fields).toContainEqual({
      path: "spec.strategy.rollingUpdate.maxSurge",
      before: "25%",
    });
    await deploy(site, recreate);
    expect((await specOf(site)).strategy).toEqual({ type: "Recreate" });
    expect(warnings(site)).toEqual([]);
  });

  test("stays if another applier manages it, or if the manifest is invalid anyway", async ({
    site,
    expect,
  }) => {
    await deploy(site, web());
    const theirs = {
      ...web(),
      metadata: { name: "web", namespace: site.namespace },
      spec: { strategy: { rollingUpdate: { maxSurge: 3 } } },
    };
    await site.cluster.apply(theirs, { fieldManager: "argo" });
    const before = await specOf(site);
    for (const spec of [{ strategy: { type: "Recreate" } }, { minReadySeconds: -1 }, { misspelt: 1 }])
      expect(await failureOf(deploy(site, withSpec(web(), spec)))).toMatchObject({ code: "KUBE_INVALID" });
    expect(await specOf(site)).toEqual(before);
  });
});

describe.concurrent("a field that was edited by hand and is then dropped", () => {
  const slow = withSpec(web(), { minReadySeconds: 1 });
  const edit = (site: Site) =>
    site.edit("Deployment", "web", { spec: { minReadySeconds: 9, revisionHistoryLimit: 9 } });

  test("goes, as the diff says, and an edit of another field stays", async ({ site, expect }) => {
    await deploy(site, slow);
    await edit(site);
    const { changes } = await site.deployer.diff({ ...site.ref, manifests: [web()] });
    expect(changes[0]?.fields).toEqual([{ path: "spec.minReadySeconds", before: 9 }]);
    expect(actions(await deploy(site, web()))).toEqual({ web: "updated" });
    expect(await specOf(site)).not.toHaveProperty("minReadySeconds");
    expect(await specOf(site)).toHaveProperty("revisionHistoryLimit", 9);
  });

  test.for(["was ignored", "is ignored", "was never applied", "is another applier's"])(
    "stays if it %s",
    async (why, { site, expect }) => {
      const ignoring = (when: string) => ({ ignoreFields: why === when ? ["spec.minReadySeconds"] : [] });
      const spec = { ...site.ref, readiness: false };
      const first = why === "was never applied" ? web() : slow;
      await site.deployer.reconcile({ ...spec, ...ignoring("was ignored"), manifests: [first] });
      if (why === "is another applier's") {
        const theirs = { ...web(), metadata: { name: "web", namespace: site.namespace } };
        await site.cluster.apply(
          { ...theirs, spec: { minReadySeconds: 9 } },
          { fieldManager: "argo", force: true },
        );
      } else await edit(site);
      if (why === "was never applied")
        await failureOf(deploy(site, withSpec(web(), { minReadySeconds: -1 })));
      await site.deployer.reconcile({
        ...spec,
        ...ignoring("is ignored"),
        manifests: [web({ args: ["a"] })],
      });
      expect(await specOf(site)).toHaveProperty("minReadySeconds", 9);
    },
  );
});

test("an integer beyond 2^53 reaches the server as helm sends it, and is no change the next time", async ({
  site,
  expect,
  onTestFinished,
}) => {
  const { crd, widget, name } = widgets(site.namespace, { fields: ["size", "count"] });
  const objects = [
    widget("w", { size: "SIZE" }),
    {
      ...widget("hook", { size: "SIZE" }),
      metadata: { name: "hook", ...hookOn("pre-install,pre-upgrade,pre-rollback") },
    },
  ];
  // From crds/, helm could look for the kind before discovery has it.
  await site.deployer.reconcile({ ...site.ref, name: "crd", manifests: [crd] });
  const files = chartFiles(objects);
  const template = files["templates/all.yaml"]?.replaceAll('"SIZE"', "{{ .Values.size }}") ?? "";
  const chart = await scratchFolder({ ...files, "templates/all.yaml": template }, { onTestFinished });
  const sizes = async () =>
    (await site.server.kubectl(["get", name, "-n", site.namespace, "-o", "jsonpath={..spec.size}"])).trim();

  const flags = [
    "--set-string=size=9223372036854775807",
    "--disable-openapi-validation",
    "-n",
    site.namespace,
  ];
  await helm3.run(["install", "app", chart, ...flags], { KUBECONFIG: site.server.kubeconfig });
  expect(await sizes()).toBe("9223372036854775807 9223372036854775807");

  const transform = (all: Manifest[]) => all.map((one) => withSpec(one, { count: 1 }));
  for (const [size, more] of [
    ["9223372036854775806", {}],
    ["-9007199254740993", { transform }],
  ] as const) {
    const spec = { ...site.ref, chart, values: { size }, readiness: false, takeOwnership: true, ...more };
    expect(actions(await site.deployer.diff(spec))).toMatchObject({ w: "updated" });
    await site.deployer.reconcile(spec);
    expect(await sizes()).toBe(`${size} ${size}`);
    expect((await site.deployer.render(spec)).manifest).toContain(`size: ${size}\n`);
    expect(await site.deployer.reconcile(spec)).toMatchObject({ outcome: "unchanged" });
  }
  await site.deployer.rollback(site.ref);
  expect(await sizes()).toBe("9223372036854775806 9223372036854775806");

  const manifests = [widget("given", { size: 2n ** 53n + 1n })];
  const spec = { name: "plain", namespace: site.namespace, manifests, readiness: false };
  await site.deployer.reconcile(spec);
  expect(await sizes()).toContain("9007199254740993");
  expect((await site.deployer.diff(spec)).changed).toBe(false);
});

test("drift in the last digit of an integer beyond 2^53 is shown and repaired, and an ignored one keeps its digits", async ({
  site,
  expect,
}) => {
  const { deployer, ref, cluster, namespace } = site;
  const { crd, widget, kind } = widgets(namespace, { fields: ["size", "count"] });
  const [size, drifted] = [2n ** 60n + 1n, 2n ** 60n + 2n];
  const live = { ...kind, namespace, name: "w" };
  const read = async () => (await cluster.get(live, { exactIntegers: true }))?.spec;
  const spec = { ...ref, manifests: [crd, widget("w", { size })] };
  await deployer.reconcile(spec);
  await cluster.patch(live, { spec: { size: drifted } }, { fieldManager: "kubectl-edit" });
  expect((await deployer.diff(spec)).changes.flatMap(({ fields }) => fields)).toEqual([
    { path: "spec.size", before: String(drifted), after: String(size) },
  ]);
  expect([actions(await deployer.reconcile(spec)).w, await read()]).toEqual(["updated", { size }]);

  await deployer.reconcile({
    ...ref,
    manifests: [crd, widget("w", { size, count: 1 })],
    ignoreFields: ["spec.size"],
  });
  expect(await read()).toEqual({ size, count: 1 });
});

test("an upgrade of Helm 3's release leaves the defaults that the server set for it", async ({
  site,
  expect,
  onTestFinished,
}) => {
  const chartOf = (tag: string) =>
    scratchFolder(chartFiles([web({ image: `example.test/app:${tag}` })]), { onTestFinished });
  const [latest, chart] = [await chartOf("latest"), await chartOf("1")];
  for (const folder of [latest, chart]) {
    const flags = ["--install", "--disable-openapi-validation", "-n", site.namespace];
    await helm3.run(["upgrade", "app", folder, ...flags], { KUBECONFIG: site.server.kubeconfig });
  }
  const before = await specOf(site);
  expect(before).toHaveProperty("template.spec.containers.0.imagePullPolicy", "Always");
  await site.deployer.reconcile({ ...site.ref, chart, readiness: false });
  expect(await specOf(site)).toEqual(before);
});

describe.concurrent("fields that controllers fill", () => {
  test("an aggregated ClusterRole's rules are no conflict", async ({ site, expect }) => {
    const { namespace: name, cluster } = site;
    const kind = { apiVersion: "rbac.authorization.k8s.io/v1", kind: "ClusterRole" };
    const rules = [{ apiGroups: [""], resources: ["pods"], verbs: ["get"] }];
    const roles = [
      {
        ...kind,
        metadata: { name },
        aggregationRule: { clusterRoleSelectors: [{ matchLabels: { into: name } }] },
        rules: [],
      },
      { ...kind, metadata: { name: `${name}-part`, labels: { into: name } }, rules },
    ];
    await deploy(site, ...roles);
    await eventually(async () => (await cluster.get({ ...kind, name }))?.rules);
    expect(await deploy(site, ...roles)).toMatchObject({ outcome: "unchanged" });
  });

  const autoscaler = (namespace: string) => ({
    apiVersion: "autoscaling/v2",
    kind: "HorizontalPodAutoscaler",
    metadata: { name: "web", namespace },
    spec: { scaleTargetRef: { apiVersion: "apps/v1", kind: "Deployment", name: "web" }, maxReplicas: 5 },
  });

  test("dropping replicas after kubectl scale leaves them to a new autoscaler", async ({ site, expect }) => {
    await deploy(site, web());
    await site.server.kubectl(["scale", "deployment/web", "--replicas=2", "-n", site.namespace]);
    await deploy(site, withSpec(web(), { replicas: undefined }), autoscaler(site.namespace));
    expect((await specOf(site)).replicas).toBe(2);
  });

  test.for([
    [2, "in the release", 2],
    [2, "in the cluster", 2],
    [2, "nowhere", 1],
    [0, "in the release", 1],
  ] as const)(
    "dropping replicas: %s with an autoscaler %s leaves %s",
    async ([before, where, replicas], { site, expect }) => {
      await deploy(site, withSpec(web(), { replicas: before }));
      if (where === "in the cluster") await site.cluster.create(autoscaler(site.namespace));
      await deploy(
        site,
        withSpec(web(), { replicas: undefined }),
        ...(where === "in the release" ? [autoscaler(site.namespace)] : []),
      );
      expect((await specOf(site)).replicas).toBe(replicas);
    },
  );
});

describe.concurrent("what Helm 3 lets pass in a chart passes with a warning", () => {
  test("a repeated env name or port, an unknown field, and the same object twice", async ({
    site,
    expect,
    onTestFinished,
  }) => {
    const ports = ["http", "metrics"].map((name) => ({ name, containerPort: 80 }));
    const envOf = (...values: string[]) => values.map((value) => ({ name: "A", value }));
    for (const env of [envOf("1", "$(A)2"), envOf("3", "4"), envOf("5")]) {
      const objects = [
        web({ env, ports: env.length > 1 ? ports : undefined }),
        configMap("a"),
        { ...configMap("a", { a: "last" }), misspelt: 1 },
      ];
      const spec = {
        ...site.ref,
        readiness: false,
        chart: await scratchFolder(chartFiles(objects), { onTestFinished }),
      };
      await site.deployer.reconcile(spec);
      const [main] = (
        (await specOf(site)).template as { spec: { containers: { env: unknown; ports?: unknown[] }[] } }
      ).spec.containers;
      expect([main?.env, main?.ports?.length]).toEqual([env, env.length > 1 ? 2 : undefined]);
      expect((await site.deployer.diff(spec)).changed).toBe(false);
    }
    expect((await site.get("ConfigMap", "a"))?.data).toEqual({ a: "last" });
    for (const warning of ["duplicate entries", "misspelt", "is defined twice"])
      expect(warnings(site).join()).toContain(warning);
  });

  test("a null in a custom resource, which removes the field", async ({ site, expect }) => {
    const { crd, widget, kind } = widgets(site.namespace, { fields: ["size", "count"] });
    for (const [spec, expected] of [
      [{ size: 1, count: null }, { size: 1 }],
      [{ size: null, count: 2 }, { count: 2 }],
      [{ size: 3 }, { size: 3 }],
    ]) {
      await deploy(site, crd, widget("w", spec));
      expect((await site.cluster.get({ ...kind, namespace: site.namespace, name: "w" }))?.spec).toEqual(
        expected,
      );
    }
  });
});
