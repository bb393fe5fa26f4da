// npm run trial -- FOLDER [NAME…]
// Installs each chart in the folder on a test cluster, and hands it to helm and back. `NAME.yaml` beside a chart holds
// its values. A chart passes if a second run changes nothing and no handover restarts a pod.
import { existsSync, readdirSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import { changedPaths, messageOf } from "@longshore/core";
import { mapConcurrent } from "@longshore/core/internal";
import { createDeployer, type ReleaseSpec } from "@longshore/deployer";
import { connectCluster } from "@longshore/kube";
import { findProgram, startCluster } from "@longshore/testing";
import { waitUntil } from "@longshore/waiter";
import { run } from "./harness.js";

const WORKLOADS = ["Deployment", "StatefulSet", "DaemonSet"];

// npm runs a script in the root of the repository.
const [given = "", ...names] = process.argv.slice(2);
const folder = resolve(process.env.INIT_CWD ?? process.cwd(), given);
const charts = (given && existsSync(folder) ? ["", ...readdirSync(folder)] : [])
  .map((name) => join(folder, name))
  .filter(
    (path) => existsSync(join(path, "Chart.yaml")) && (names.length === 0 || names.includes(basename(path))),
  );
if (charts.length === 0) {
  console.error(
    "Usage: npm run trial -- FOLDER [NAME…], where the folder is a chart or has charts directly in it.",
  );
  process.exit(2);
}

const helmProgram = await findProgram("helm", { version: "4" });
const server = await startCluster({
  containerUptime: "1m",
  // The simulated node runs no container that could answer a webhook.
  apiServerFlags: ["--disable-admission-plugins=MutatingAdmissionWebhook,ValidatingAdmissionWebhook"],
});
const cluster = await connectCluster({ kubeconfig: server.kubeconfig });
const deployer = createDeployer({ cluster, timeout: "10m" });

/** What a restart would change: the pod template of each workload, and the UID of each of their pods. */
async function snapshot(namespace: string): Promise<Record<string, unknown>> {
  const state: Record<string, unknown> = {};
  for (const kind of WORKLOADS) {
    for (const { metadata, spec } of await cluster.list({ apiVersion: "apps/v1", kind, namespace }))
      state[`${kind} ${metadata.name}`] = (spec as { template: unknown }).template;
  }
  for (const { metadata } of await cluster.list({ apiVersion: "v1", kind: "Pod", namespace })) {
    if (metadata.ownerReferences?.some(({ kind }) => kind !== "Job"))
      state[`Pod ${metadata.name}`] = metadata.uid;
  }
  return state;
}

/** The test cluster has no provisioner. Its simulated node never touches the paths. */
async function createVolumes(count: number): Promise<void> {
  const spec = {
    capacity: { storage: "1Ti" },
    accessModes: ["ReadWriteOnce"],
    hostPath: { path: "/unused" },
  };
  const volume = { apiVersion: "v1", kind: "PersistentVolume", metadata: { generateName: "trial-" }, spec };
  await Promise.all(Array.from({ length: count }, () => cluster.create(volume)));
}

/** Returns the number of pods, or throws with the step that failed. */
async function tryChart(chart: string): Promise<number> {
  const name = basename(chart);
  const values = [`${chart}.yaml`].filter((file) => existsSync(file));
  const namespace = name;
  const spec: ReleaseSpec = {
    ...{ name, namespace, chart, values },
    // Only workloads can become ready without real controllers and load balancers.
    overrides: [
      { match: {}, wait: false },
      { match: { kind: WORKLOADS }, wait: true },
    ],
  };
  const flags = [`--namespace=${namespace}`, `--kubeconfig=${server.kubeconfig}`, "--qps=1000"];
  const helm = (...args: string[]) =>
    run(helmProgram, [
      ...args,
      name,
      chart,
      ...flags,
      "--disable-openapi-validation",
      ...values.map((file) => `--values=${file}`),
    ]);
  const step = (what: string, work: () => Promise<unknown>) =>
    work().catch((error: unknown) => Promise.reject(new Error(`${what}: ${messageOf(error)}`)));

  async function runAgain(): Promise<void> {
    const { outcome, changes } = await deployer.reconcile(spec);
    const changed = changes.flatMap(({ action, kind, name }) =>
      action === "unchanged" ? [] : `${kind} ${name} ${action}`,
    );
    if (outcome !== "unchanged")
      throw new Error(`it was ${outcome}: ${changed.join(", ") || "a new revision"}`);
  }

  async function withoutRestart(work: () => Promise<unknown>): Promise<void> {
    const before = await snapshot(namespace);
    await work();
    const after = await snapshot(namespace);
    const changed = Object.keys(before).flatMap((key) => changedPaths(before[key], after[key], `${key}:`));
    if (changed.length > 0) throw new Error(`pods were restarted: ${changed.slice(0, 5).join(", ")}`);
  }

  try {
    await createVolumes(12);
    await step("install", () => deployer.reconcile(spec));
    const pods = Object.keys(await snapshot(namespace)).filter((key) => key.startsWith("Pod ")).length;
    await step("second run", () => withoutRestart(runAgain));
    await step("upgrade by helm", () => withoutRestart(() => helm("upgrade")));
    await step("taking it back", () => withoutRestart(() => deployer.reconcile(spec)));
    await step("run after taking it back", () => withoutRestart(runAgain));
    await step("delete", () => deployer.delete(spec, { deleteCrds: true }));

    // The same namespace, since CRDs that the chart keeps belong to it.
    await waitUntil(async () => Object.keys(await snapshot(namespace)).length === 0, { timeout: "3m" });
    await step("install by helm", () => helm("install"));
    await step("taking over from helm", () => withoutRestart(() => deployer.reconcile(spec)));
    await step("run after taking over", () => withoutRestart(runAgain));
    return pods;
  } finally {
    await deployer.delete(spec, { skipHelmHooks: true });
  }
}

let passed = 0;
try {
  await mapConcurrent(charts, 4, async (chart) => {
    const outcome = await tryChart(chart).then(
      (pods) => (passed++, `ok, ${pods} pods`),
      (error: unknown) => `FAILED at ${messageOf(error)}`,
    );
    console.log(`${basename(chart)}: ${outcome}`);
  });
} finally {
  await cluster.close();
  await server.stop();
}
console.log(`${passed} of ${charts.length} charts passed.`);
if (passed < charts.length) process.exitCode = 1;
