import type { Manifest } from "@longshore/kube";
import { describe } from "vitest";
import { configMap, namespaceOf, service, widgets } from "../../test/objects.js";
import { actions, eventually, type Site, test, timeoutOf } from "../../test/release.js";

const warnings = ({ events }: Site) =>
  events.flatMap(({ type, message }) => (type === "release.warning" ? message : []));
const isActive = async ({ get }: Site, name: string) =>
  ((await get("Namespace", name))?.status as { phase?: string } | undefined)?.phase === "Active";

describe.concurrent("a Namespace stays, with a warning,", () => {
  const helmRecord = { labels: { owner: "helm", name: "db" } };

  test.for<[string, (site: Site, namespace: string) => Promise<unknown>, RegExp]>([
    [
      "another release's object",
      ({ deployer, ref }, namespace) =>
        deployer.reconcile({ ...ref, name: "db", manifests: [configMap("data", {}, { namespace })] }),
      /ConfigMap \S+\/data would be deleted with it, and it belongs to release \S+\/db/,
    ],
    [
      "another release's record",
      ({ deployer }, namespace) => deployer.reconcile({ name: "db", namespace, manifests: [] }),
      /holds the record of release \S+\/db/,
    ],
    [
      "a record of helm's",
      ({ cluster }, namespace) => cluster.create(configMap("db.v1", {}, { namespace, ...helmRecord })),
      /holds the record of release \S+\/db/,
    ],
    [
      "an object of its own with the policy keep",
      ({ deployer, ref }, namespace) =>
        deployer.reconcile({
          ...ref,
          manifests: [namespaceOf(namespace), configMap("data", {}, { namespace })],
          overrides: [{ match: { name: "data" }, policy: "keep" }],
        }),
      /data would be deleted with it, and its policy is keep/,
    ],
    [
      "an unmanaged object with helm's policy keep",
      ({ cluster }, namespace) =>
        cluster.create(
          configMap("data", {}, { namespace, annotations: { "helm.sh/resource-policy": "keep" } }),
        ),
      /data would be deleted with it, and its helm.sh\/resource-policy is keep/,
    ],
  ])("while it holds %s", async ([, fill, reason], { site, expect }) => {
    const inner = `${site.namespace}-inner`;
    await site.deployer.reconcile({ ...site.ref, manifests: [namespaceOf(inner)] });
    await fill(site, inner);
    const result = await site.deployer.delete(site.ref, { deleteNamespaces: true });
    expect([actions(result)[inner], await isActive(site, inner)]).toEqual(["orphaned", true]);
    expect(warnings(site)).toEqual([expect.stringMatching(reason)]);
  });

  test("if the user may not look into it, whose diff says that it may go", async ({ site, expect }) => {
    const { ref, namespace } = site;
    const inner = `${namespace}-inner`;
    await site.deployer.reconcile({ ...ref, manifests: [namespaceOf(inner)] });
    const cluster = await site.connectAs({
      user: namespace,
      namespace,
      rules: [{ apiGroups: ["*"], resources: ["*"], verbs: ["*"] }],
      clusterRules: [
        { apiGroups: [""], resources: ["namespaces"], verbs: ["get", "delete"], resourceNames: [inner] },
      ],
    });
    const deployer = site.deployerWith({ cluster });
    const spec = { ...ref, manifests: [], deleteNamespaces: true };
    expect((await deployer.diff(spec)).changes).toMatchObject([
      { action: "deleted", unchecked: expect.stringContaining("no permission to list") },
    ]);
    expect(actions(await deployer.reconcile(spec))).toEqual({ [inner]: "orphaned" });
    expect(await isActive(site, inner)).toBe(true);
  });
});

test.concurrent("a diff lists what goes with a Namespace, but not what Kubernetes derives or adds", async ({
  site,
  expect,
}) => {
  const { deployer, ref, cluster } = site;
  const namespace = `${site.namespace}-inner`;
  const web = { ...service("web"), metadata: { name: "web", namespace } };
  await deployer.reconcile({ ...ref, manifests: [namespaceOf(namespace), web] });
  const { uid } = (await cluster.create(configMap("by-hand", {}, { namespace }))).metadata;
  const ownerReferences = [{ apiVersion: "v1", kind: "ConfigMap", name: "by-hand", uid }];
  await cluster.create(configMap("derived", {}, { namespace, ownerReferences }));
  const { changes } = await deployer.diff({ ...ref, manifests: [], deleteNamespaces: true });
  expect(changes.map(({ action, name, reason }) => [action, name, reason])).toEqual([
    ["deleted", "web", undefined],
    ["deleted", "by-hand", `Kubernetes deletes it with Namespace ${namespace}`],
    ["deleted", namespace, undefined],
  ]);
});

test.concurrent("a metrics API, which cannot be listed, does not stop a Namespace's deletion", async ({
  site,
  expect,
}) => {
  const { ref, cluster } = site;
  const inner = `${site.namespace}-inner`;
  await site.deployer.reconcile({ ...ref, manifests: [namespaceOf(inner)] });
  const group = "external.metrics.k8s.io";
  const kind = { apiVersion: `${group}/v1beta1`, kind: "ExternalMetricValueList" };
  const metrics = { ...kind, group, plural: "queue", namespaced: true, hasStatus: false };
  const withMetrics: typeof cluster = {
    ...cluster,
    resources: async (options) => [...(await cluster.resources(options)), metrics],
    list: (selector, options) =>
      selector.kind === kind.kind
        ? Promise.reject(new Error("no such metric"))
        : cluster.list(selector, options),
  };
  const spec = { ...ref, manifests: [], deleteNamespaces: true };
  expect(actions(await site.deployerWith({ cluster: withMetrics }).diff(spec))).toEqual({
    [inner]: "deleted",
  });
});

test.concurrent("a timeout says what a Namespace waits for", async ({ site, expect }) => {
  const { ref, cluster, clock } = site;
  const inner = `${site.namespace}-inner`;
  await site.deployer.reconcile({ ...ref, manifests: [namespaceOf(inner)] });
  await cluster.create(configMap("held", {}, { namespace: inner, finalizers: ["example.test/hold"] }));
  await cluster.delete({ apiVersion: "v1", kind: "Namespace", name: inner });
  await eventually(async () =>
    JSON.stringify(await site.get("Namespace", inner)).includes("example.test/hold"),
  );
  const deletion = site.deployerWith({ clock }).delete(ref, { deleteNamespaces: true });
  const { message } = await timeoutOf(site, deletion, /Waiting for Namespace \S+ to be deleted/);
  expect(message).toMatch(/is still being deleted\. .*example.test\/hold/);
});

describe.concurrent("a CRD", () => {
  async function setUp({ deployer, ref, cluster, namespace }: Site) {
    const { crd, widget, kind, name } = widgets(namespace);
    const placed = (id: string): Manifest => ({ ...widget(id), metadata: { name: id, namespace } });
    await deployer.reconcile({ ...ref, manifests: [crd], deleteCrds: true });
    await cluster.create(placed("by-hand"));
    await deployer.reconcile({ namespace, name: "db", manifests: [widget("theirs")] });
    return { crd, kind, name };
  }

  test("stays while another release has an object of its kind, and then lists what goes with it", async ({
    site,
    expect,
  }) => {
    const { deployer, ref, namespace } = site;
    const { crd, name } = await setUp(site);
    const without = { ...ref, manifests: [], deleteCrds: true };
    expect(actions(await deployer.diff(without))).toEqual({ [name]: "orphaned" });
    expect(actions(await deployer.reconcile(without))).toEqual({ [name]: "orphaned" });

    await deployer.reconcile({ ...ref, manifests: [crd] });
    await deployer.delete({ namespace, name: "db" });
    expect(actions(await deployer.reconcile(without))).toEqual({ "by-hand": "deleted", [name]: "deleted" });
  });

  test("is looked into in its storage version, which needs no conversion", async ({ site, expect }) => {
    const { ref, cluster, namespace } = site;
    const { crd, name, kind } = widgets(namespace);
    const { versions } = crd.spec as { versions: object[] };
    versions.unshift({ ...versions[0], name: "v1beta1", storage: false });
    await site.deployer.reconcile({ ...ref, manifests: [crd] });
    const listed: string[] = [];
    const spying: typeof cluster = {
      ...cluster,
      list(selector, options) {
        if (selector.kind === kind.kind) listed.push(selector.apiVersion);
        return cluster.list(selector, options);
      },
    };
    const spec = { ...ref, manifests: [], deleteCrds: true };
    expect(actions(await site.deployerWith({ cluster: spying }).diff(spec))).toEqual({ [name]: "deleted" });
    expect(listed).toEqual([kind.apiVersion]);
  });

  test("goes if a group with all deletes the objects of its kind", async ({ site, expect }) => {
    const { kind, name } = await setUp(site);
    const result = await site.deployer.delete(site.ref, { deletionGroups: [{ select: [kind], all: true }] });
    expect(result.changes.map((change) => `${change.action} ${change.name}`).sort()).toEqual(
      ["by-hand", "theirs", name].map((one) => `deleted ${one}`),
    );
  });

  test("that a group with all selects stays too", async ({ site, expect }) => {
    const { crd, name } = await setUp(site);
    const cleaner = { namespace: site.namespace, name: "cleaner" };
    await site.deployer.reconcile({ ...cleaner, manifests: [] });
    const select = [{ apiVersion: crd.apiVersion, kind: crd.kind, name }];
    expect(
      (await site.deployer.delete(cleaner, { deletionGroups: [{ select, all: true }] })).changes,
    ).toEqual([]);
    expect(warnings(site)).toEqual([expect.stringContaining("theirs would be deleted with it")]);
  });
});
