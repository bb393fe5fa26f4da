import { sharedCluster, startRegistry } from "@longshore/testing";
import { describe, expect, test, vi } from "vitest";
import { type Provoked, provoke, scenes } from "../../test/diagnosis.js";
import { connectCluster, tryWaitFor, waitFor } from "../index.js";

vi.setConfig({ maxConcurrency: 30, testTimeout: 180_000 });

const server = sharedCluster({ node: "real" });
const scene = scenes(server);
const shell = (script: string) => ({ command: ["sh", "-c", script] });
// With no probe, Kubernetes calls a container ready for the moment that it runs.
const readinessProbe = { tcpSocket: { port: 8080 }, initialDelaySeconds: 3600 };
const crash = (script: string) => ({ ...shell(script), readinessProbe });
const mistyped = `${server.registry.host}/shop/web:1.4-typo`;

function expectToSay({ announced, error }: Provoked, ...texts: (string | RegExp)[]) {
  for (const message of [announced, error.message]) for (const text of texts) expect(message).toMatch(text);
}

describe.concurrent("on a real node, the event and the error name", () => {
  test("a mistyped image, and the registry's answer", async () => {
    const { deployment, provoke } = await scene();
    const result = await provoke(await deployment({ app: { image: mistyped } }), "image");
    expect(result.cause).toMatchObject({
      container: "app",
      image: mistyped,
      answer: "not found",
    });
    expect(result.error.code).toBe("KUBE_STUCK");
    expectToSay(result, `container app cannot pull the image ${mistyped}: not found`);
  });

  test("a registry's refusal, and the pull secret that is missing", async ({ onTestFinished }) => {
    const registry = await startRegistry({ auth: "basic" });
    onTestFinished(() => registry.stop());
    const relay = await server.expose(Number(new URL(registry.url).port));
    onTestFinished(() => relay.stop());
    const { deployment, provoke } = await scene();
    const parts = {
      app: { image: `${registry.host}/private:1` },
      pod: { imagePullSecrets: [{ name: "login" }] },
    };
    const result = await provoke(await deployment(parts), "config");
    expectToSay(result, "the Secret login does not exist");
    expect(result.error.message).toMatch(/cannot pull the image \S+private:1: .*(authoriz|401)/i);
  });

  test("an image name that can never be pulled, which fails the wait with no grace", async () => {
    const { deployment, provoke } = await scene();
    const result = await provoke(await deployment({ app: { image: "shop/Web::1" } }), "image");
    expect(result.error.code).toBe("KUBE_FAILED");
    expectToSay(result, "shop/Web::1", "invalid reference format");
  });

  test("the exit code and the last log lines", async () => {
    const { deployment, provoke } = await scene();
    const result = await provoke(
      await deployment({ app: crash("seq 1 30; echo no database; exit 3") }),
      "crash",
    );
    const logs = ["22", "23", "24", "25", "26", "27", "28", "29", "30", "no database"];
    expect(result.cause).toMatchObject({ container: "app", exitCode: 3, oomKilled: false, logs });
    expectToSay(result, "container app exited with code 3", /30\n\s+no database/);
  });

  test("an init container that fails", async () => {
    const { deployment, provoke } = await scene();
    const migrate = { name: "migrate", image: server.image, ...shell("echo table is locked; exit 7") };
    const result = await provoke(await deployment({ pod: { initContainers: [migrate] } }), "crash");
    expectToSay(result, "container migrate exited with code 7", "table is locked");
  });

  test("the crash that failed a Job, at once", async () => {
    const { job, provoke } = await scene();
    const result = await provoke(
      await job({ app: shell("echo bad row; exit 2") }, { backoffLimit: 0 }),
      "crash",
      {
        gracePeriod: Infinity,
      },
    );
    expect(result.error.code).toBe("KUBE_FAILED");
    expect(result.error.message).toContain("backoff limit");
    expectToSay(result, "exited with code 2", "bad row");
  });

  test("an OOM kill, and the limit", async () => {
    const { deployment, provoke } = await scene();
    // The runtime can miss the kill of a container that has only just started, and report a plain exit.
    const app = { ...crash("sleep 2; exec tail /dev/zero"), resources: { limits: { memory: "24Mi" } } };
    const result = await provoke(await deployment({ app }), "crash app memory");
    expect(result.cause).toMatchObject({ type: "crash", exitCode: 137, oomKilled: true });
    expectToSay(result, "out of memory (OOMKilled at its limit of 24Mi)");
  });

  test("a command that does not exist", async () => {
    const { deployment, provoke } = await scene();
    const result = await provoke(
      await deployment({ app: { command: ["/bin/serve"], readinessProbe } }),
      "start",
    );
    expectToSay(result, "container app cannot start", /\/bin\/serve.*no such file/);
  });

  test("a failing readiness probe and its answer, but not its query", async () => {
    const { deployment, provoke } = await scene();
    const probe = {
      httpGet: { port: 8080, path: "/healthz?token=hunter2" },
      periodSeconds: 1,
      timeoutSeconds: 60,
    };
    const result = await provoke(await deployment({ app: { readinessProbe: probe } }), "probe");
    expect(result.cause).toMatchObject({ probe: "readiness", action: "GET :8080/healthz" });
    expectToSay(
      result,
      "the readiness probe of container app (GET :8080/healthz) fails",
      "connection refused",
    );
    expect(JSON.stringify([result.causes, result.error.message, result.error.details])).not.toContain(
      "hunter2",
    );
  });

  test("the start-up probe that has a container killed", async () => {
    const { deployment, provoke } = await scene();
    const startupProbe = {
      exec: shell("echo still warming up; exit 1"),
      periodSeconds: 1,
      failureThreshold: 1,
    };
    const result = await provoke(await deployment({ app: { startupProbe } }), "probe");
    expectToSay(result, "the startup probe of container app (exec sh) fails");
  });

  test("a Secret that a variable needs, until it is there", async () => {
    const { cluster, apply, deployment, provoke } = await scene();
    const web = await deployment({ app: { envFrom: [{ secretRef: { name: "database" } }] } });
    const result = await provoke(web, "config");
    expect(result.cause).toMatchObject({ kind: "Secret", name: "database" });
    expectToSay(result, "the Secret database does not exist");

    await apply("v1", "Secret", "database");
    await waitFor(cluster, web, { gracePeriod: Infinity });
  });

  test("a key that a ConfigMap lacks", async () => {
    const { apply, deployment, provoke } = await scene();
    await apply("v1", "ConfigMap", "settings", { data: { host: "db" } });
    const env = [{ name: "PORT", valueFrom: { configMapKeyRef: { name: "settings", key: "port" } } }];
    expectToSay(
      await provoke(await deployment({ app: { env } }), "config"),
      "the ConfigMap settings has no key port",
    );
  });

  test.for([
    ["the ConfigMap site does not exist", { configMap: { name: "site" } }],
    [
      "the Secret tls has no key ca.crt",
      { secret: { secretName: "tls", items: [{ key: "ca.crt", path: "ca" }] } },
    ],
  ] as const)("what a volume needs: %s", async ([text, source]) => {
    const { apply, deployment, provoke } = await scene();
    await apply("v1", "Secret", "tls", { stringData: { other: "x" } });
    const app = { volumeMounts: [{ name: "files", mountPath: "/files" }] };
    const web = await deployment({ app, pod: { volumes: [{ name: "files", ...source }] } });
    expectToSay(await provoke(web, "config"), text);
  });

  test("a volume that cannot be mounted", async () => {
    const { deployment, provoke } = await scene();
    const app = { volumeMounts: [{ name: "files", mountPath: "/files" }] };
    const volumes = [{ name: "files", hostPath: { path: "/no/such/folder", type: "Directory" } }];
    expectToSay(
      await provoke(await deployment({ app, pod: { volumes } }), "volume"),
      "/no/such/folder is not a directory",
    );
  });

  test("the quota", async () => {
    const { cluster, apply, deployment, provoke } = await scene();
    await waitFor(cluster, await apply("v1", "ResourceQuota", "small", { spec: { hard: { pods: "0" } } }));
    const result = await provoke(await deployment(), "quota");
    expect(result.cause).toMatchObject({ quota: "small", pods: 0 });
    expectToSay(result, "exceeded quota: small", "limited: pods=0");
  });

  test("the scheduler's reason", async () => {
    const { deployment, provoke } = await scene();
    const web = await deployment({ app: { resources: { requests: { cpu: "1000" } } } });
    const result = await provoke(web, "scheduling", { schedulingGracePeriod: "60s" });
    expect(result.cause).toMatchObject({
      waitingForNode: true,
      answer: "0/1 nodes are available: 1 Insufficient cpu",
    });
    expectToSay(result, "cannot be scheduled", "Insufficient cpu");
  });

  test("the node's reason to reject a pod", async () => {
    const { pod, provoke } = await scene();
    const parts = { app: { resources: { requests: { cpu: "1000" } } }, pod: { nodeName: server.nodeName } };
    const result = await provoke(await pod(parts), "node");
    expect(result.error.code).toBe("KUBE_FAILED");
    expectToSay(result, "OutOfcpu");
  });

  test("the finalizer that holds a deletion", async () => {
    const { cluster, namespace, apply, provoke } = await scene();
    const held = await apply("v1", "ConfigMap", "held", { metadata: { finalizers: ["example.com/backup"] } });
    const ref = { apiVersion: "v1", kind: "ConfigMap", namespace, name: "held" };
    await cluster.delete(ref);
    const result = await provoke(held, "finalizer", { until: "absent" });
    expect(result.cause).toMatchObject({ finalizers: ["example.com/backup"] });
    expectToSay(result, "its deletion is held by 1 finalizer: example.com/backup");
    await cluster.patch(ref, { metadata: { finalizers: null } });
  });
});

describe.concurrent("with fewer permissions, the diagnosis is only shorter", () => {
  const read = (group: string, ...resources: string[]) => ({
    verbs: ["get", "list", "watch"],
    apiGroups: [group],
    resources,
  });

  async function crashing(...rules: ReturnType<typeof read>[]) {
    const { cluster: admin, namespace, deployment } = await scene();
    const web = await deployment({ app: crash("echo no database; exit 3") });
    const kubeconfig = await server.kubeconfigFor({ serviceAccount: "deployer", namespace, rules });
    return { admin, web, cluster: await connectCluster({ kubeconfig }) };
  }

  test("without logs, it has the exit code", async ({ onTestFinished }) => {
    const { cluster, web } = await crashing(read("apps", "deployments", "replicasets"), read("", "pods"));
    onTestFinished(() => cluster.close());
    const result = await provoke(cluster, web, "crash");
    expect(result.cause).toMatchObject({ exitCode: 3, logs: [] });
    expect(result.error.message).toContain("could not read pods/log");
    expectToSay(result, "exited with code 3");
  });

  test("without pods, it has the verdict and says what it lacked", async ({ onTestFinished }) => {
    const { admin, cluster, web } = await crashing(read("apps", "deployments", "replicasets"));
    onTestFinished(() => cluster.close());
    await provoke(admin, web, "crash");
    await waitFor(admin, web, { until: { cel: "status.updatedReplicas == 1" }, gracePeriod: Infinity });
    const { error } = await tryWaitFor(cluster, web, { timeout: 0 });
    expect(error).toMatchObject({
      code: "TIMEOUT",
      details: { objects: [{ causes: [], unreadable: ["pods"] }] },
    });
    expect(String(error)).toMatch(/0 of 1 replicas available\n.*could not read pods/);
  });
});
