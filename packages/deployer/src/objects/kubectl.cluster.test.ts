// kubectl is the oracle: the same edits, from the same former owner, must leave the same object.
// LONGSHORE_APPLY_RUNS and LONGSHORE_APPLY_SEED give longer or other runs.
import { keyOf, type Manifest, refOf } from "@longshore/kube";
import fc from "fast-check";
import { beforeAll, describe } from "vitest";
import { chartYaml, helm3, helm4 } from "../../test/helm.js";
import { scratchFolder } from "../../test/scratch-files.js";
import { eventually, openSite, type Site, test, unique } from "../../test/release.js";
import type { StoredChart } from "../helm/release.js";
import { helmStorage } from "../helm/storage.js";

const RUNS = Number(process.env.LONGSHORE_APPLY_RUNS ?? 2);
const SEED = Number(process.env.LONGSHORE_APPLY_SEED ?? 1);
const GROUP = `${unique("apply")}.example.test`;

const { constant, constantFrom: oneOf, option, record } = fc;
const maybe = <T>(value: fc.Arbitrary<T>) => option(value, { nil: undefined, freq: 3 });
const labels = fc.dictionary(oneOf("a", "b", "c"), oneOf("1", "2"), { noNullPrototype: true });

/** Some of these names in order, each with one of the variants. */
const named = (names: string[], ...variants: object[]) =>
  fc
    .tuple(...names.map((name) => maybe(oneOf(...variants).map((variant) => ({ name, ...variant })))))
    .map((items) => items.filter((item) => item !== undefined));

const container = (name: string) =>
  record({
    name: constant(name),
    image: oneOf("example.test/app:1", "example.test/app:2", "example.test/app:latest"),
    args: maybe(oneOf(["a"], ["a", "b"])),
    env: maybe(
      named(
        ["A", "B"],
        { value: "1" },
        { valueFrom: { fieldRef: { fieldPath: "metadata.name" } } },
        { valueFrom: { secretKeyRef: { name: "s", key: "k" } } },
      ),
    ),
    ports: maybe(named([name], { containerPort: 80 }, { containerPort: 8080 })),
    livenessProbe: maybe(
      oneOf<object>(
        { httpGet: { port: 80 } },
        { tcpSocket: { port: 80 }, periodSeconds: 5 },
        { exec: { command: ["true"] } },
      ),
    ),
    resources: maybe(oneOf<object>({ limits: { cpu: "1" } }, { requests: { memory: "64Mi" } })),
  });

const template = record({
  metadata: record({ labels: constant({ app: "app" }), annotations: maybe(labels) }),
  spec: record({
    containers: fc.tuple(container("main"), maybe(container("side"))).map((all) => all.filter(Boolean)),
    volumes: maybe(
      named(["v", "w"], { emptyDir: {} }, { configMap: { name: "c" } }, { secret: { secretName: "s" } }),
    ),
    nodeSelector: maybe(labels),
  }),
});

const object = (apiVersion: string, kind: string, fields: Record<string, fc.Arbitrary<unknown>>) =>
  record({ ...fields, metadata: record({ labels: maybe(labels) }) }).map((rest) => ({
    apiVersion,
    kind,
    ...rest,
  }));

const workload = {
  replicas: constant(0),
  selector: constant({ matchLabels: { app: "app" } }),
  template,
  minReadySeconds: maybe(oneOf(1, 2)),
};

const KINDS = [
  object("apps/v1", "Deployment", {
    spec: record({
      ...workload,
      strategy: maybe(
        oneOf<object>({ type: "Recreate" }, { type: "RollingUpdate", rollingUpdate: { maxSurge: 2 } }),
      ),
    }),
  }),
  object("apps/v1", "StatefulSet", {
    spec: record({
      ...workload,
      updateStrategy: maybe(oneOf<object>({ type: "RollingUpdate" }, { rollingUpdate: { partition: 1 } })),
    }),
  }),
  object("v1", "Service", {
    spec: record({
      type: maybe(oneOf("ClusterIP", "NodePort")),
      sessionAffinity: maybe(oneOf("ClientIP", "None")),
      selector: maybe(labels),
      ports: fc
        .tuple(oneOf(80, 8080), named(["tls"], { port: 443 }, { port: 8443, targetPort: "tls" }))
        .map(([port, more]) => [{ name: "http", port }, ...more]),
    }),
  }),
  object("v1", "Secret", {
    stringData: maybe(labels),
    data: maybe(oneOf<object>({ x: "MQ==" }, { y: "Mg==" })),
  }),
  object(`${GROUP}/v1`, "Widget", {
    spec: record({
      size: maybe(oneOf(1, 2)),
      hosts: maybe(oneOf(["a"], ["b", "c"])),
      source: oneOf<object>({ git: "a" }, { url: "b" }),
      settings: maybe(labels),
    }),
  }),
];

/** Version after version of the same objects, `RUNS` of each kind. */
function versions(seed: number, count: number): Manifest[][] {
  const all = fc.tuple(...KINDS.flatMap((kind) => Array.from({ length: RUNS }, () => kind)));
  return fc
    .sample(all, { seed, numRuns: count })
    .map((objects) =>
      objects.map(
        (one, index) =>
          JSON.parse(
            JSON.stringify({ ...one, metadata: { ...one.metadata, name: `o${index}` } }),
          ) as Manifest,
      ),
    );
}

/** By a field's name: a valid value that no manifest has. */
const BY_HAND: Record<string, unknown> = {
  ...{ a: "9", b: "9", c: "9", value: "9", x: "OQ==", y: "OQ==", cpu: "9", memory: "9Mi" },
  ...{ minReadySeconds: 9, periodSeconds: 9, maxSurge: 9, partition: 9, size: 9 },
  ...{ args: ["9"], hosts: ["9"], git: "9", url: "9" },
};

/** A JSON patch that changes each of those fields that a manifest declares. */
function editsOf(value: unknown, path = ""): { op: string; path: string; value: unknown }[] {
  if (typeof value !== "object" || value === null) return [];
  return Object.entries(value).flatMap(([key, item]) =>
    key in BY_HAND
      ? { op: "replace", path: `${path}/${key}`, value: path === "/data" ? "OQ==" : BY_HAND[key] }
      : editsOf(item, `${path}/${key}`),
  );
}

/** Edits some declared fields of each object by hand, the same ones at each site. */
async function editByHand(sites: Site[], objects: Manifest[], seed: number): Promise<void> {
  const edits = objects.map(withoutStringData).flatMap((one, index) => {
    const [patch = []] = fc.sample(fc.subarray(editsOf(one)), { seed: seed * 1000 + index, numRuns: 1 });
    const options = { type: "json", fieldManager: "kubectl-edit" } as const;
    return sites.map(({ cluster, namespace }) => cluster.patch({ ...refOf(one), namespace }, patch, options));
  });
  await Promise.all(edits);
}

const kubectlApply = ({ server, namespace }: Site, items: Manifest[], ...flags: string[]) =>
  server.kubectl(
    ["apply", "--validate=false", "--openapi-patch=false", "-n", namespace, "-f", "-", ...flags],
    {
      input: { apiVersion: "v1", kind: "List", items },
    },
  );

/** kubectl cannot drop a key of `stringData`, a known fault that we do not share. So it gets `data` instead. */
function withoutStringData({ stringData, ...rest }: Manifest): Manifest {
  const encoded = Object.entries((stringData ?? {}) as Record<string, string>).map(
    ([key, text]) => [key, btoa(text)] as const,
  );
  return encoded.length > 0
    ? { ...rest, data: { ...(rest.data as object), ...Object.fromEntries(encoded) } }
    : rest;
}

/** What users see of the objects, without allocated values and ownership labels. An empty value counts as absent. */
async function stateOf({ cluster, namespace }: Site, objects: Manifest[]): Promise<unknown> {
  const entries = objects.map(async (one) => {
    const live = await cluster.get({ ...refOf(one), namespace });
    return [
      keyOf(refOf(one)),
      { labels: live?.metadata.labels, spec: live?.spec, data: live?.data },
    ] as const;
  });
  const text = JSON.stringify(Object.fromEntries(await Promise.all(entries)));
  return JSON.parse(text, (key, value: unknown) =>
    /^(clusterIPs?|nodePort)$|\//.test(key.replace("//", "")) ||
    ["{}", '{"partition":0}'].includes(JSON.stringify(value))
      ? undefined
      : value,
  );
}

beforeAll(async () => {
  const { cluster } = await openSite();
  const string = { type: "string" };
  const source = {
    type: "object",
    properties: { git: string, url: string },
    oneOf: [{ required: ["git"] }, { required: ["url"] }],
  };
  const properties = {
    size: { type: "integer", default: 3 },
    hosts: { type: "array", items: string },
    source,
    settings: { type: "object", additionalProperties: string },
  };
  const schema = {
    openAPIV3Schema: { type: "object", properties: { spec: { type: "object", properties } } },
  };
  await cluster.create({
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `widgets.${GROUP}` },
    spec: {
      group: GROUP,
      scope: "Namespaced",
      names: { kind: "Widget", plural: "widgets" },
      versions: [{ name: "v1", served: true, storage: true, schema }],
    },
  });
  await eventually(() => cluster.discover({ apiVersion: `${GROUP}/v1`, kind: "Widget" }));
});

const asYaml = (objects: Manifest[]) => objects.map((one) => `---\n${JSON.stringify(one)}\n`).join("");

type Install = (site: Site, objects: Manifest[], chart: string) => Promise<unknown>;

const helmInstall =
  (helm: typeof helm3): Install =>
  ({ namespace, server }, _objects, chart) =>
    helm.run(["install", "former", chart, "--disable-openapi-validation", "-n", namespace], {
      KUBECONFIG: server.kubeconfig,
    });

const FORMER_OWNERS: Record<string, Install> = {
  Longshore: ({ deployer, ref }, manifests) => deployer.reconcile({ ...ref, manifests, readiness: false }),
  "kubectl apply": (site, objects) => kubectlApply(site, objects),
  "kubectl apply --server-side": (site, objects) => kubectlApply(site, objects, "--server-side"),
  "Helm 3": helmInstall(helm3),
  "Helm 4": helmInstall(helm4),
  "Helm's library in another program": async ({ cluster, namespace }, objects) => {
    const release = { name: "former", namespace };
    await helmStorage(cluster, release).create({
      ...release,
      version: 1,
      info: { status: "deployed" },
      chart: { metadata: { name: "app", version: "1.0.0" } } as StoredChart,
      manifest: asYaml(objects),
      hooks: [],
    });
    const annotations = {
      "meta.helm.sh/release-name": "former",
      "meta.helm.sh/release-namespace": namespace,
    };
    const created = objects.map(({ metadata, ...rest }) => {
      const labels = { ...metadata.labels, "app.kubernetes.io/managed-by": "Helm" };
      return cluster.create(
        { ...rest, metadata: { ...metadata, namespace, labels, annotations } },
        { fieldManager: "terraform-provider-helm" },
      );
    });
    return Promise.all(created);
  },
};

describe.concurrent("random edits end as under kubectl apply", () => {
  test.for(Object.entries(FORMER_OWNERS).map(([name, install], index) => ({ name, install, index })))(
    "of objects made by $name",
    { timeout: 300_000 + RUNS * 10_000 },
    async ({ name, install, index }, { site, expect, onTestFinished }) => {
      const [first = [], ...edits] = versions(SEED * 100 + index, 3);
      const oracle = await openSite();
      const chart = await scratchFolder(
        { "Chart.yaml": chartYaml("app"), "templates/all.yaml": asYaml(first) },
        { onTestFinished },
      );
      await Promise.all([install(site, first, chart), kubectlApply(oracle, first.map(withoutStringData))]);

      for (const [round, manifests] of edits.entries()) {
        // A server-side kubectl keeps no record of a field once an edit has taken it.
        if (round > 0 || !name.endsWith("--server-side"))
          await editByHand([site, oracle], edits[round - 1] ?? first, SEED * 100 + index * 10 + round);
        const spec = { ...site.ref, manifests, takeOwnership: true, readiness: false };
        const { changes: predicted } = await site.deployer.diff(spec);
        const [{ changes }] = await Promise.all([
          site.deployer.reconcile(spec),
          kubectlApply(oracle, manifests.map(withoutStringData)),
        ]);
        expect(await stateOf(site, manifests)).toEqual(await stateOf(oracle, manifests));

        const actions = (list: typeof changes) =>
          Object.fromEntries(list.map(({ name, action }) => [name, action]));
        expect(actions(predicted)).toEqual(actions(changes));
        expect((await site.deployer.diff(spec)).changed).toBe(false);
      }
    },
  );
});
