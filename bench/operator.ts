// The operator beside its own API writes sent bare, on a real API server.
import { EventEmitter, once } from "node:events";
import { mapConcurrent } from "@longshore/core/internal";
import { kubernetes } from "@longshore/deployer";
import { type Cluster, connectCluster } from "@longshore/kube";
import { type OperatorOptions, operatorFor } from "@longshore/operator";
import { startCluster } from "@longshore/testing";
import { waitUntil } from "@longshore/waiter";
import { mib, ms, report, type Row, time, times } from "./harness.js";
import { heapInUse, recordWrites, replay, type Write } from "./operator/measure.js";

const SHOP = { apiVersion: "bench.example.com/v1", kind: "Shop" };
const CONCURRENCY = 16;
/** `LONGSHORE_BENCH_SCALE=0.1` makes every case a tenth of its size. */
const scaled = (count: number) => Math.ceil(count * Number(process.env.LONGSHORE_BENCH_SCALE ?? 1));

const servers = await startCluster();
const admin = await connectCluster({ kubeconfig: servers.kubeconfig });

const shops = (cluster: Cluster) =>
  operatorFor(cluster)
    .for(SHOP)
    .withPlugins(kubernetes({ cluster }))
    .withProgram(async (scope, { metadata: { name, namespace } }, { readSecret }) => {
      const missing = { apiVersion: "v1", kind: "Secret", namespace, name: `missing-${name}` };
      if (name.startsWith("waits")) await scope.kubernetes.wait("login", { objects: [missing] });
      if (name.startsWith("reads")) await readSecret({ name: missing.name, key: "password" });
      if (name.startsWith("fails")) throw new Error("This shop always fails.");
      const child = (id: string) =>
        scope.kubernetes.object(id, {
          manifest: {
            apiVersion: "v1",
            kind: "ConfigMap",
            metadata: { name: `${name}-${id}`, namespace, labels: { child: "true" } },
            data: { id },
          },
        });
      return { children: (await Promise.all(["a", "b", "c"].map(child))).length };
    });

async function populate(count: number): Promise<{ namespace: string; names: string[] }> {
  const namespace = await servers.createNamespace("bench");
  const names = Array.from({ length: count }, (_, index) => `shop${index}x`);
  await mapConcurrent(names, CONCURRENCY, (name) =>
    admin.create({ ...SHOP, metadata: { name, namespace }, spec: {} }),
  );
  return { namespace, names };
}

/** Runs an operator until it has finished `runs` runs. */
async function serve(
  cluster: Cluster,
  namespace: string,
  runs: number,
  options: OperatorOptions = {},
  each?: (run: number) => void,
) {
  const stop = new AbortController();
  let finished = 0;
  const onEvent: OperatorOptions["onEvent"] = (event) => {
    if (event.type === "operator.failed") console.error(event.message);
    if (event.type !== "operator.reconciled") return;
    finished++;
    each?.(finished);
    if (finished >= runs) stop.abort();
  };
  await shops(cluster)
    .withOptions({
      namespaces: [namespace],
      stateNamespace: namespace,
      concurrency: CONCURRENCY,
      onEvent,
      ...options,
    })
    .build()
    .run({ signal: stop.signal });
}

const ofObjects = (writes: Write[]) => writes.filter(({ kind }) => kind !== "Lease");

async function converge(count: number) {
  const { namespace, names } = await populate(count);
  const { cluster, writes } = recordWrites(admin);
  const ours = await time(() => serve(cluster, namespace, count));
  const children = await admin.list({
    apiVersion: "v1",
    kind: "ConfigMap",
    namespace,
    labels: "child",
  });
  if (children.length !== 3 * count)
    throw new Error(`Expected ${3 * count} children, found ${children.length}.`);

  const twin = await populate(count);
  const bare = await time(() =>
    replay(admin, ofObjects(writes), {
      from: namespace,
      to: twin.namespace,
      names,
      concurrency: CONCURRENCY,
    }),
  );
  return { namespace, ours, bare, writes: ofObjects(writes).length / count };
}

/** The median time from creating a healthy object to its success: alone, and beside objects that wait or fail. */
async function besideStalled(count: number) {
  const namespace = await servers.createNamespace("bench");
  const create = (name: string) => admin.create({ ...SHOP, metadata: { name, namespace }, spec: {} });
  const successes = new EventEmitter();
  const stop = new AbortController();
  const onEvent: OperatorOptions["onEvent"] = ({ type, subject }) => {
    if (type === "operator.reconciled") successes.emit(subject);
  };
  const running = shops(admin)
    .withOptions({ namespaces: [namespace], stateNamespace: namespace, shutdownGrace: 0, onEvent })
    .build()
    .run({ signal: stop.signal });

  async function latency(prefix: string): Promise<number> {
    const samples: number[] = [];
    // Enough to take several seconds, so that a slow moment of the machine does not move the median.
    for (let index = 0; index < 101; index++) {
      const name = `${prefix}${index}`;
      samples.push(
        await time(() => Promise.all([once(successes, `Shop ${namespace}/${name}`), create(name)])),
      );
    }
    return samples.sort((a, b) => a - b)[50] ?? 0;
  }

  await latency("warm");
  const alone = await latency("alone");
  const names = Array.from(
    { length: count },
    (_, index) => `${["waits", "reads", "fails"][index % 3] ?? ""}${index}`,
  );
  await mapConcurrent(names, CONCURRENCY, create);
  await waitUntil(async () => (await admin.list({ ...SHOP, namespace })).every(({ status }) => status), {
    interval: "2s",
    timeout: "5m",
  });
  const beside = await latency("beside");
  const rss = process.memoryUsage.rss();
  stop.abort();
  await running;
  return { alone, beside, rss };
}

const thousands = (count: number) => scaled(count).toLocaleString("en");

try {
  await admin.apply(shops(admin).build().crd());
  await waitUntil(() => admin.discover(SHOP));
  // First, since a process rarely gives memory back.
  const stalled = await besideStalled(scaled(1000));
  // So short a run is noisy, so the middle one of three counts.
  const tries = [await converge(scaled(100)), await converge(scaled(100)), await converge(scaled(100))];
  const small = tries.sort((a, b) => a.ours / a.bare - b.ours / b.bare)[1] as (typeof tries)[0];
  const medium = await converge(scaled(1000));

  const resting = recordWrites(admin);
  const heap: number[] = [];
  await serve(resting.cluster, medium.namespace, scaled(5000), { resync: 1 }, (run) => {
    if (run === scaled(2000) || run === scaled(5000)) heap.push(heapInUse());
  });
  const [early = 0, late = 0] = heap;
  const large = await converge(scaled(5000));

  const versusBare = (count: number, { ours, bare }: typeof small): Row => ({
    case: `${thousands(count)} objects of three children`,
    ours: ms(ours),
    peer: `the same writes, bare: ${ms(bare)}`,
    result: `${times(ours / bare)} the time`,
    target: "≤ 1.3×",
    met: ours <= 1.3 * bare,
  });
  const atRest = ofObjects(resting.writes).length;
  report("Operator", [
    versusBare(100, small),
    versusBare(1000, medium),
    versusBare(5000, large),
    {
      case: "Writes for each new object, its three children included",
      ours: "",
      result: large.writes.toFixed(1),
    },
    {
      case: `One new object beside ${thousands(1000)} that wait or fail`,
      ours: ms(stalled.beside),
      peer: `alone: ${ms(stalled.alone)}`,
      result: `${times(stalled.beside / stalled.alone)} the time`,
      target: "≤ 2×",
      met: stalled.beside <= 2 * stalled.alone,
    },
    {
      case: "Memory of the process meanwhile",
      ours: "",
      result: mib(stalled.rss),
      target: "< 300 MiB",
      met: stalled.rss < 300 * 2 ** 20,
    },
    {
      case: `Writes in ${thousands(5000)} runs at rest, the Lease aside`,
      ours: "",
      result: String(atRest),
      target: "0",
      met: atRest === 0,
    },
    {
      case: `Heap after ${thousands(2000)} and ${thousands(5000)} runs`,
      ours: `${mib(early)}, ${mib(late)}`,
      result: times(late / early),
      target: "flat",
      met: late <= 1.1 * early,
    },
  ]);
} finally {
  await admin.close();
  await servers.stop();
}
