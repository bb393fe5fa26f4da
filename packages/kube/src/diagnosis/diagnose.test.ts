// States that a test cluster passes through too quickly, or that only other versions and operators produce.
import { LongshoreError } from "@longshore/core";
import { manualClock } from "@longshore/waiter";
import { describe, expect, test, vi } from "vitest";
import { type Cluster, diagnose, type LiveObject } from "../index.js";

const object = (apiVersion: string, kind: string, name: string, metadata: object, rest: object) =>
  ({
    apiVersion,
    kind,
    metadata: { name, namespace: "shop", uid: name, ...metadata },
    ...rest,
  }) as LiveObject;

const pod = (status: object, app: object = {}, metadata: object = {}) =>
  object("v1", "Pod", "web", metadata, {
    spec: { nodeName: "node", containers: [{ name: "app", image: "web:1", ...app }] },
    status: { phase: "Running", containerStatuses: [{ name: "app", ready: false, ...status }] },
  });

const event = (reason: string, message: string, more: object = {}) =>
  object(
    "v1",
    "Event",
    reason,
    {},
    {
      type: "Warning",
      reason,
      message,
      involvedObject: { uid: "web", fieldPath: "spec.containers{app}" },
      ...more,
    },
  );

function clusterOf(objects: LiveObject[] = [], logs: Cluster["logs"] = async () => "") {
  const list = vi.fn(async ({ kind, fields = "=" }: { kind: string; fields?: string }) => {
    const [field = "", value] = fields.split("=");
    return objects.filter((found) => found.kind === kind && (field === "" || found[field] === value));
  });
  return { list: list as Cluster["list"], logs: vi.fn(logs) };
}

const causesOf = async (subject: LiveObject, ...others: LiveObject[]) =>
  (await diagnose(clusterOf(others), subject)).causes;
const waiting = (reason: string, message?: string) => ({ state: { waiting: { reason, message } } });
const ended = (exitCode: number) => ({ lastState: { terminated: { exitCode, containerID: "run" } } });
const running = { state: { running: {} } };
const crashed = pod({ ...waiting("CrashLoopBackOff"), ...ended(1) });

describe("input", () => {
  test("a manifest, to which nothing can be traced, is refused", async () => {
    const manifest = { apiVersion: "apps/v1", kind: "Deployment", metadata: { name: "web" } };
    await expect(diagnose(clusterOf(), manifest)).rejects.toThrow("as cluster.get() returns it");
  });

  test.for([{ logLines: -1 }, { loglines: 5 }])("%j is refused", async (options) => {
    await expect(diagnose(clusterOf(), crashed, options as never)).rejects.toMatchObject({
      code: "INVALID_INPUT",
    });
  });

  test("a cancellation is not taken for something that cannot be read", async () => {
    const stop = new AbortController();
    const cluster = clusterOf([], () => (stop.abort(), new Promise(() => undefined)));
    await expect(diagnose(cluster, crashed, { signal: stop.signal })).rejects.toMatchObject({
      code: "ABORTED",
    });
  });

  test("a ready object costs no request", async () => {
    const cluster = clusterOf();
    expect(await diagnose(cluster, object("v1", "ConfigMap", "web", {}, {}))).toEqual({
      causes: [],
      unreadable: [],
    });
    expect(cluster.list).not.toHaveBeenCalled();
  });
});

describe("logs", () => {
  test("lose their escape codes, and are cut short", async () => {
    const cluster = clusterOf([], async () => `\u001b[31mred\u001b[0m\r\n\n${"x".repeat(9000)}\n`);
    expect((await diagnose(cluster, crashed)).causes).toMatchObject([
      { logs: ["red", `${"x".repeat(499)}…`] },
    ]);
  });

  test("of one run are read once", async () => {
    const cluster = clusterOf([], async () => "bye");
    await diagnose(cluster, crashed);
    expect((await diagnose(cluster, crashed)).causes).toMatchObject([{ logs: ["bye"] }]);
    expect(cluster.logs).toHaveBeenCalledOnce();
  });

  test("are not read with logLines 0", async () => {
    const cluster = clusterOf();
    await diagnose(cluster, crashed, { logLines: 0 });
    expect(cluster.logs).not.toHaveBeenCalled();
  });

  test("are the previous run's once the container has restarted", async () => {
    const cluster = clusterOf([], async (_pod, options) => (options?.previous ? "bye" : "hello"));
    const { causes } = await diagnose(cluster, pod({ ...running, ...ended(1), restartCount: 2 }));
    expect(causes).toMatchObject([{ logs: ["bye"] }]);
  });

  test("are still found if the kubelet refuses the run that was asked for", async () => {
    const cluster = clusterOf([], async (_pod, options) => {
      if (options?.previous) return "bye";
      throw new LongshoreError("KUBE_INVALID", 'container "app" is waiting to start');
    });
    expect(await diagnose(cluster, crashed)).toMatchObject({ causes: [{ logs: ["bye"] }], unreadable: [] });
  });

  test("from a node that does not answer are given up", async () => {
    const clock = manualClock();
    const diagnosis = await clock.run(
      diagnose(
        clusterOf([], () => new Promise(() => undefined)),
        crashed,
        { clock },
      ),
    );
    expect(diagnosis).toMatchObject({ causes: [{ exitCode: 1, logs: [] }], unreadable: ["pods/log"] });
  });
});

describe("a container", () => {
  test("that runs again after one crash gets its chance", async () => {
    expect(await causesOf(pod({ ...running, ...ended(1), restartCount: 1 }))).toMatchObject([
      { status: "pending" },
    ]);
  });

  test.for([
    [12, "stuck"],
    [20, "pending"],
  ] as const)("that twice crashed after 5 s, and has now run for %i s, is %s", async ([seconds, status]) => {
    const clock = manualClock();
    const ago = (time: number) => new Date(clock.now() - time * 1000).toISOString();
    const third = pod({
      restartCount: 2,
      state: { running: { startedAt: ago(seconds) } },
      lastState: { terminated: { exitCode: 1, startedAt: ago(65), finishedAt: ago(60) } },
    });
    expect((await diagnose(clusterOf(), third, { clock })).causes).toMatchObject([{ status }]);
  });

  test("that should keep running has crashed even if it exits with 0", async () => {
    expect(await causesOf(pod({ ...waiting("CrashLoopBackOff"), ...ended(0) }))).toMatchObject([
      { exitCode: 0, status: "stuck" },
    ]);
  });

  test("killed by its liveness probe has the probe named first", async () => {
    const killed = pod(
      { ...waiting("CrashLoopBackOff"), ...ended(137) },
      { livenessProbe: { tcpSocket: { port: "db" } } },
    );
    expect(
      await causesOf(killed, event("Unhealthy", "Liveness probe failed: connection refused")),
    ).toMatchObject([
      { probe: "liveness", action: "TCP :db", answer: "connection refused" },
      { exitCode: 137, oomKilled: false },
    ]);
  });

  test.for([
    ["readiness", 2, "pending"],
    ["readiness", 3, "stuck"],
    ["startup", 30, "pending"],
  ] as const)("whose %s probe has failed %i times is %s", async ([probe, count, status]) => {
    const probed = pod(
      { ...running, started: probe !== "startup" },
      { [`${probe}Probe`]: { grpc: { port: 9 } } },
    );
    expect(await causesOf(probed, event("Unhealthy", `${probe} probe failed: no`, { count }))).toMatchObject([
      { probe, status },
    ]);
  });

  test("on an older kubelet has the registry's answer taken from its event", async () => {
    const pull = event(
      "Failed",
      'Failed to pull image "web:1": rpc error: code = Unknown desc = manifest unknown',
    );
    const backingOff = pod(waiting("ImagePullBackOff", 'Back-off pulling image "web:1"'));
    expect(await causesOf(backingOff, pull)).toMatchObject([{ answer: "manifest unknown" }]);
  });

  test("whose kubelet was slow to read a Secret or a ConfigMap is only pending", async () => {
    const slow = (kind: string) => `failed to sync ${kind} cache: timed out waiting for the condition`;
    const mount = event("FailedMount", `MountVolume.SetUp failed for volume "site" : ${slow("configmap")}`);
    expect([
      await causesOf(pod(waiting("ContainerCreating")), mount),
      await causesOf(pod(waiting("CreateContainerConfigError", slow("secret")))),
    ]).toMatchObject([[{ type: "volume", status: "pending" }], [{ type: "start", status: "pending" }]]);
  });

  test("whose image is being pulled is past the mount that once failed", async () => {
    const creating = pod(waiting("ContainerCreating"));
    const mount = event("FailedMount", 'MountVolume.SetUp failed for volume "tls" : secret "tls" not found');
    expect(await causesOf(creating, mount)).toMatchObject([{ kind: "Secret", name: "tls" }]);
    expect(await causesOf(creating, mount, event("Pulling", "Pulling image", { type: "Normal" }))).toEqual(
      [],
    );
  });
});

test("an Argo Rollout is followed to the pods of its current hash", async () => {
  const status = { observedGeneration: "1", phase: "Progressing", currentPodHash: "new" };
  const rollout = object("argoproj.io/v1alpha1", "Rollout", "rollout", {}, { status });
  const revisions = ["old", "new"].flatMap((hash) => [
    object(
      "apps/v1",
      "ReplicaSet",
      hash,
      { ownerReferences: [{ uid: "rollout" }], labels: { "rollouts-pod-template-hash": hash } },
      {},
    ),
    pod(waiting("ErrImagePull"), { image: hash }, { ownerReferences: [{ uid: hash }] }),
  ]);
  expect(await causesOf(rollout, ...revisions)).toMatchObject([{ image: "new" }]);
});

test.for([
  [0, "stuck"],
  [2, "pending"],
] as const)("a Job that a quota holds to %i of its 5 pods is %s", async ([active, status]) => {
  const job = object("batch/v1", "Job", "web", {}, { spec: { parallelism: 5 }, status: { active } });
  const refused = event("FailedCreate", 'Error creating: pods "web-x" is forbidden: exceeded quota: small');
  expect(await causesOf(job, refused)).toMatchObject([{ quota: "small", status }]);
});

test.for([
  ['storageclass.storage.k8s.io "fast" not found', "pending"],
  ["failed to provision volume: quota exceeded", "stuck"],
] as const)(
  "a claim that waits for its provisioner after the warning %j is %s",
  async ([message, status]) => {
    const claim = object("v1", "PersistentVolumeClaim", "web", {}, { status: { phase: "Pending" } });
    const events = [
      event("ProvisioningFailed", message, { lastTimestamp: "2026-01-01T00:00:00Z" }),
      event("ExternalProvisioning", "Waiting for a volume", { lastTimestamp: "2026-01-01T00:00:15Z" }),
    ].map((each) => ({ ...each, "involvedObject.kind": claim.kind }));
    expect(await causesOf(claim, ...events)).toMatchObject([{ status }]);
  },
);

test("any other kind has its latest warning, which explains and does not decide", async () => {
  const warnings = [
    event("SyncFailed", "no subnet", { lastTimestamp: "2026-01-02T00:00:00Z" }),
    event("Throttled", "slow down", { lastTimestamp: "2026-01-01T00:00:00Z" }),
  ];
  expect(await causesOf(object("example.com/v1", "Widget", "web", {}, {}), ...warnings)).toMatchObject([
    { status: "pending", message: "the latest warning is SyncFailed: no subnet" },
  ]);
});
