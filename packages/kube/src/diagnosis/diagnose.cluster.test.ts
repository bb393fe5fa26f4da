import { assess } from "@longshore/readiness";
import { sharedCluster, simulate } from "@longshore/testing";
import { describe, expect, test, vi } from "vitest";
import { scenes } from "../../test/diagnosis.js";
import { type Cluster, diagnose, type LiveObject, waitFor } from "../index.js";

vi.setConfig({ maxConcurrency: 20, testTimeout: 120_000 });

const scene = scenes(sharedCluster());
const missing = (name: string) => ({ app: { image: `${name}:missing` } });
const refOf = ({ apiVersion, kind, metadata: { name, namespace } }: LiveObject) => ({
  apiVersion,
  kind,
  name,
  namespace,
});

/** The causes of an object, once they are as `expected`. */
async function expectCauses(cluster: Cluster, object: LiveObject, expected: object[]) {
  const causes = async () => (await diagnose(cluster, (await cluster.get(refOf(object))) ?? object)).causes;
  await vi.waitFor(async () => expect(await causes()).toMatchObject(expected), {
    interval: 100,
    timeout: 90_000,
  });
}

describe.concurrent("diagnosis follows a workload to its new revision", () => {
  test.for(["Deployment", "DaemonSet"])("and leaves the failure of an old one out: %s", async (kind) => {
    const { cluster, workload } = await scene();
    await expectCauses(cluster, await workload(kind, missing("old")), [{ image: "old:missing" }]);
    await expectCauses(cluster, await workload(kind, missing("new")), [{ image: "new:missing" }]);
  });

  test("so a fix of a broken rollout succeeds with no grace at all", async () => {
    const { cluster, deployment, provoke } = await scene();
    await provoke(await deployment(missing("old")), "image");
    await waitFor(cluster, await deployment({ annotations: simulate({ delay: "1s" }) }), { gracePeriod: 0 });
  });

  test("but names the old pod that a StatefulSet will not replace", async () => {
    const { cluster, workload } = await scene();
    await expectCauses(cluster, await workload("StatefulSet", missing("old")), [{ image: "old:missing" }]);
    const message = expect.stringMatching(/^pod web-0: .*older revision, and stays until it is deleted$/);
    await expectCauses(cluster, await workload("StatefulSet"), [
      { image: "old:missing", status: "stuck", message },
    ]);
  });

  test("and gives one cause for all pods that share it", async () => {
    const { cluster, deployment } = await scene();
    const message = expect.stringMatching(/^pod web-\S+ and 2 more: /);
    await expectCauses(cluster, await deployment(missing("web"), { replicas: 3 }), [{ pods: 3, message }]);
  });

  test("and not to another's pod with the same labels", async () => {
    const { cluster, pod, deployment } = await scene();
    await expectCauses(cluster, await pod(missing("stray")), [{ image: "stray:missing" }]);
    await expectCauses(cluster, await deployment(missing("web")), [{ image: "web:missing" }]);
  });
});

describe.concurrent("pods that the API server refuses", () => {
  test.for(["StatefulSet", "DaemonSet", "ReplicaSet", "Job"])("are traced to the quota: %s", async (kind) => {
    const { cluster, apply, workload, job, provoke } = await scene();
    await waitFor(cluster, await apply("v1", "ResourceQuota", "small", { spec: { hard: { pods: "0" } } }));
    const { cause } = await provoke(await (kind === "Job" ? job() : workload(kind)), "quota");
    expect(cause).toMatchObject({ quota: "small", object: { kind } });
  });

  test("are traced to a missing ServiceAccount", async () => {
    const { deployment, provoke } = await scene();
    const { error } = await provoke(await deployment({ pod: { serviceAccountName: "ghost" } }), "admission");
    expect(error.message).toMatch(/its pods cannot be created: .*"ghost" not found/);
  });
});

describe.concurrent("a claim", () => {
  const request = { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } };
  const mounting = { pod: { volumes: [{ name: "data", persistentVolumeClaim: { claimName: "data" } }] } };

  async function claimOf(volumeBindingMode: string) {
    const stage = await scene();
    const { cluster, namespace: name, apply } = stage;
    const kind = { apiVersion: "storage.k8s.io/v1", kind: "StorageClass" };
    await cluster.apply({ ...kind, metadata: { name }, provisioner: "example.com/slow", volumeBindingMode });
    const claim = await apply("v1", "PersistentVolumeClaim", "data", {
      spec: { ...request, storageClassName: name },
    });
    return { ...stage, claim };
  }

  test("that waits for its first consumer is only pending", async () => {
    const { cluster, claim } = await claimOf("WaitForFirstConsumer");
    await expectCauses(cluster, claim, [
      { status: "pending", answer: expect.stringContaining("first consumer") },
    ]);
  });

  test("whose provisioner is slow only explains its pod's delay", async () => {
    const { cluster, deployment } = await claimOf("Immediate");
    const message = expect.stringMatching(/the claim data is not bound: .*example\.com\/slow/);
    await expectCauses(cluster, await deployment(mounting), [{ status: "pending", message }]);
  });

  test("of a class that does not exist makes its pod stuck", async () => {
    const { cluster, apply, deployment, provoke } = await scene();
    await apply("v1", "PersistentVolumeClaim", "data", { spec: { ...request, storageClassName: "fsat" } });
    const web = await deployment(mounting);
    // The scheduler may see the pod before the claim, and report that as missing at first.
    await expectCauses(cluster, web, [{ id: "volume data", status: "stuck" }]);
    const { error } = await provoke(web, "volume");
    expect(error.message).toMatch(/the claim data is not bound: .*"fsat" not found/);
  });

  test("that does not exist is not taken for a lack of nodes", async () => {
    const { deployment, provoke } = await scene();
    const { cause } = await provoke(await deployment(mounting), "volume");
    expect(cause).toMatchObject({
      waitingForNode: false,
      answer: expect.stringContaining('"data" not found'),
    });
  });
});

describe.concurrent("a deletion is traced to a finalizer", () => {
  const finalizers = ["example.com/backup"];

  test("of what is left in a namespace", async () => {
    const { cluster, namespace, apply } = await scene();
    const held = await apply("v1", "ConfigMap", "held", { metadata: { finalizers } });
    const ref = { apiVersion: "v1", kind: "Namespace", name: namespace };
    await cluster.delete(ref);
    await expectCauses(cluster, (await cluster.get(ref)) as LiveObject, [{ finalizers, status: "stuck" }]);
    await cluster.patch(refOf(held), { metadata: { finalizers: null } });
  });

  test("of a pod, when its workload is deleted in the foreground", async () => {
    const { cluster, namespace, deployment } = await scene();
    const web = await deployment();
    await waitFor(cluster, web);
    const [pod] = (await cluster.list({ apiVersion: "v1", kind: "Pod", namespace })) as [LiveObject];
    await cluster.patch(refOf(pod), { metadata: { finalizers } });
    await cluster.delete(refOf(web), { propagation: "Foreground" });
    await expectCauses(cluster, web, [
      { finalizers, status: "stuck", object: { kind: "Pod" } },
      { finalizers: ["foregroundDeletion"], status: "pending" },
    ]);
    await cluster.patch(refOf(pod), { metadata: { finalizers: null } });
  });
});

test.concurrent("a missed deadline is final, but a rollback does not inherit it", async () => {
  const { cluster, deployment } = await scene();
  await waitFor(cluster, await deployment());
  const broken = await deployment(missing("web"), { progressDeadlineSeconds: 1 });
  const failure = await waitFor(cluster, broken, { gracePeriod: Infinity }).catch((error: unknown) => error);
  expect(failure).toMatchObject({
    code: "KUBE_FAILED",
    message: expect.stringContaining("timed out progressing"),
  });

  const { metadata } = await deployment();
  const { namespace, resourceVersion } = metadata;
  const seen: string[] = [];
  for await (const event of cluster.watch(
    { apiVersion: "apps/v1", kind: "Deployment", namespace },
    { resourceVersion },
  )) {
    if (event.type === "modified") seen.push(assess(event.object).status);
    if (seen.includes("ready")) break;
  }
  expect(seen).not.toContain("failed");
});
