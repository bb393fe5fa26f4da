// The deployer against `kubectl apply --server-side` and helm, on one real API server.
import assert from "node:assert/strict";
import { mkdir, mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createDeployer, type ReleaseSpec } from "@longshore/deployer";
import { connectCluster } from "@longshore/kube";
import { findProgram, startCluster } from "@longshore/testing";
import { compare, type Contestant, mib, ms, report, type Row, run, speedRow, times } from "./harness.js";

const COUNT = 500;
const LARGE = 5000;

/** Kinds that the controllers have nothing to do about, so that the time is the client's and the API server's. */
const KINDS = [
  ["v1", "ConfigMap", (text: string) => `data:\n  greeting: ${text}\n  settings: ${"x".repeat(200)}`],
  ["v1", "Secret", (text: string) => `stringData:\n  password: ${text}-password`],
  ["v1", "ServiceAccount", () => "automountServiceAccountToken: false"],
  [
    "rbac.authorization.k8s.io/v1",
    "Role",
    () => 'rules:\n  - { apiGroups: [""], resources: [pods], verbs: [get, list] }',
  ],
  [
    "networking.k8s.io/v1",
    "NetworkPolicy",
    () =>
      "spec:\n  podSelector: {}\n  ingress:\n    - from: [{ podSelector: { matchLabels: { app: web } } }]",
  ],
] as const;

const documents = (count: number, text: string) =>
  Array.from({ length: count }, (_, index) => {
    const [apiVersion, kind, body] = KINDS[index % KINDS.length] ?? KINDS[0];
    return `---\napiVersion: ${apiVersion}\nkind: ${kind}\nmetadata:\n  name: object-${index}\n  labels: { bench: "yes" }\n${body(text)}\n`;
  }).join("");

const folder = await mkdtemp(join(tmpdir(), "longshore-bench-"));
const [kubectl, helm, server] = await Promise.all([
  findProgram("kubectl"),
  findProgram("helm"),
  // helm --wait has no counterpart to stableFor.
  startCluster({ containerUptime: "1m" }),
]);
const cluster = await connectCluster({ kubeconfig: server.kubeconfig });
process.env.LONGSHORE_HELM = helm;
const deployer = createDeployer({ cluster });
const env = { ...process.env, KUBECONFIG: server.kubeconfig, HOME: folder };

async function write(path: string, text: string): Promise<string> {
  await mkdir(join(folder, path, ".."), { recursive: true });
  await writeFile(join(folder, path), text);
  return join(folder, path);
}

/** The version of each object in a namespace, which any write that changes it moves. */
async function versions(namespace: string): Promise<string[]> {
  const lists = KINDS.map(([apiVersion, kind]) =>
    cluster.list({ apiVersion, kind, namespace, labels: { bench: "yes" } }, { metadataOnly: true }),
  );
  return (await Promise.all(lists)).flat().map(({ metadata }) => metadata.resourceVersion);
}

interface Measured {
  time: number;
  cpu: number;
  rss: number;
}

async function inProcessOfItsOwn(spec: ReleaseSpec): Promise<Measured> {
  const script = join(import.meta.dirname, "deployer", "reconcile.js");
  return JSON.parse(await run(process.execPath, [script, JSON.stringify(spec)], { env })) as Measured;
}

type Deploy = (namespace: string) => Promise<unknown>;

/** Each side installs into new namespaces, and then runs again in the last of them. */
async function race(source: Partial<ReleaseSpec>, install: Deploy, again: Deploy) {
  const spec = (namespace: string) => ({ name: "bench", namespace, ...source });
  const homes = { ours: "", process: "", peer: "" };
  const sides = (peer: Deploy, side: (name: keyof typeof homes, deploy: Deploy) => Contestant) => ({
    ours: side("ours", (namespace) => deployer.reconcile(spec(namespace))),
    process: side("process", (namespace) => inProcessOfItsOwn(spec(namespace))),
    peer: side("peer", peer),
  });

  const fresh = await compare(
    sides(install, (name, deploy) => ({
      before: async () => (homes[name] = await server.createNamespace("bench")),
      run: () => deploy(homes[name]),
      after: async () => assert.equal((await versions(homes[name])).length, COUNT),
    })),
  );
  const before = await versions(homes.ours);
  const unchanged = await compare(sides(again, (name, deploy) => ({ run: () => deploy(homes[name]) })));
  assert.deepEqual(await versions(homes.ours), before);

  const edited = { apiVersion: "v1", kind: "ConfigMap", namespace: homes.ours, name: "object-250" };
  await cluster.patch(edited, { data: { greeting: "drift" } }, { fieldManager: "kubectl-edit" });
  const sent = new Set<string | undefined>();
  const apply: typeof cluster.apply = (object, options) => {
    sent.add(object.metadata?.name);
    return cluster.apply(object, options);
  };
  await createDeployer({ cluster: { ...cluster, apply } }).reconcile(spec(homes.ours));
  assert.deepEqual([...sent], [edited.name]);
  return { fresh, unchanged };
}

const pair = (
  name: string,
  time: Record<"ours" | "process" | "peer", number>,
  peer: string,
  target: number,
): Row[] => [
  speedRow(name, time.ours, [peer, time.peer], target),
  speedRow(`${name}, whole process`, time.process, [peer, time.peer]),
];

function growth(name: string, small: number, large: number, format: (value: number) => string): Row {
  const ratio = large / LARGE / (small / COUNT);
  return {
    case: `5,000 objects, ${name}`,
    ours: format(large),
    peer: `500 objects ${format(small)}`,
    result: `${times(ratio)} for each object`,
    target: "linear (≤ 1.25×)",
    met: ratio <= 1.25,
  };
}

async function scale(count: number): Promise<{ fresh: Measured; unchanged: Measured }> {
  const namespace = await server.createNamespace("bench");
  const spec = {
    name: "bench",
    namespace,
    manifests: await write(`${count}.yaml`, documents(count, "hello")),
  };
  const fresh = await inProcessOfItsOwn(spec);
  assert.equal((await versions(namespace)).length, count);
  return { fresh, unchanged: await inProcessOfItsOwn(spec) };
}

try {
  const manifests = await write("objects.yaml", documents(COUNT, "hello"));
  const chart = join(await write("chart/Chart.yaml", "apiVersion: v2\nname: bench\nversion: 1.0.0\n"), "..");
  await write("chart/values.yaml", "greeting: hello\n");
  await write("chart/templates/objects.yaml", documents(COUNT, "{{ .Values.greeting }}"));

  const applying: Deploy = (namespace) =>
    run(kubectl, ["apply", "--server-side", "-n", namespace, "-f", manifests], { env });
  const helming =
    (verb: string): Deploy =>
    (namespace) =>
      run(helm, [verb, "bench", chart, "-n", namespace], { env });
  const plain = await race({ manifests }, applying, applying);
  const charted = await race({ chart }, helming("install"), helming("upgrade"));
  const [before, large, after] = [await scale(COUNT), await scale(LARGE), await scale(COUNT)];
  const scaled = (name: string, pick: (run: typeof large) => number, format = ms) =>
    growth(name, (pick(before) + pick(after)) / 2, pick(large), format);

  report(`Deployer, ${COUNT} objects`, [
    ...pair("New manifests", plain.fresh, "kubectl apply", 1.5),
    ...pair("New chart", charted.fresh, "helm install", 2),
    ...pair("Manifests unchanged", plain.unchanged, "kubectl apply", 5),
    ...pair("Chart unchanged", charted.unchanged, "helm upgrade", 5),
    scaled("new", ({ fresh }) => fresh.time),
    scaled("new, our processor time", ({ fresh }) => fresh.cpu),
    scaled("unchanged", ({ unchanged }) => unchanged.time),
    scaled("memory beyond start-up", ({ fresh }) => fresh.rss, mib),
  ]);
} finally {
  await cluster.close();
  await server.stop();
  await rm(folder, { recursive: true });
}
