import { afterAll, describe, expect } from "vitest";
import { kubeletContract } from "../../test/kubelet-contract.js";
import { isReady, podsIn, type PodStatus } from "../../test/pods.js";
import { failure, test } from "../../test/scratch.js";
import { serve } from "../../test/serve.js";
import { sharedCluster, simulate, type Simulation } from "../index.js";

const cluster = sharedCluster({ node: "simulated" });
const pods = await podsIn(cluster);
afterAll(() => pods.remove());

const kubectl = (...args: string[]) => cluster.kubectl(["--namespace", pods.namespace, ...args]);
const create = (name: string, simulation: Simulation, spec?: object) =>
  pods.create(name, spec, { annotations: simulate(simulation) });
const annotate = (name: string, fault: string | null) =>
  pods.patch(name, { metadata: { annotations: { "longshore.dev/simulate": fault } } });
const main = ({ containerStatuses }: PodStatus) => containerStatuses?.[0];
const waitsAs = (reason: string) => (status: PodStatus) => main(status)?.state.waiting?.reason === reason;
const isRunning = ({ phase }: PodStatus) => phase === "Running";

describe("reports what a real kubelet does for", () => kubeletContract(cluster));

describe.concurrent("the simulated node", () => {
  test("lets a Deployment roll out and fill its Service, a Job complete, and both be deleted", async ({
    expect,
  }) => {
    await kubectl("create", "deployment", "web", "--image", "web:1", "--replicas", "2");
    await kubectl("expose", "deployment", "web", "--port", "80");
    await kubectl("create", "job", "once", "--image", "job:1");
    await kubectl("rollout", "status", "deployment/web");
    await kubectl("wait", "--for=condition=Complete", "--timeout=90s", "job/once");
    const addresses = () => kubectl("get", "endpoints", "web", "-o=jsonpath={.subsets[*].addresses[*].ip}");
    await expect.poll(addresses, { timeout: 30_000 }).toMatch(/^(10\.244\S+) (?!\1$)10\.244\S+$/);
    await kubectl("delete", "deployment/web", "job/once", "--cascade=foreground");
    expect(await kubectl("get", "pods", "--selector=app=web", "--output=name")).toBe("");
  });

  test.for([
    ["pull", waitsAs("ImagePullBackOff")],
    ["crash", waitsAs("CrashLoopBackOff")],
    ["hang", isRunning],
  ] as const)("heals a pod when its %s is taken away", async ([fault, shows]) => {
    await create(`heals-${fault}`, { fault });
    expect(isReady(await pods.until(`heals-${fault}`, shows))).toBe(false);
    await annotate(`heals-${fault}`, null);
    await pods.until(`heals-${fault}`, isReady);
  });

  test("makes a pod that is ready hang, and then crash", async () => {
    await create("sickens", {});
    await pods.until("sickens", isReady);
    await annotate("sickens", "hang");
    expect(main(await pods.until("sickens", (status) => !isReady(status)))?.restartCount).toBe(0);
    await annotate("sickens", "oom");
    const { lastState } = main(await pods.until("sickens", waitsAs("CrashLoopBackOff"))) ?? {};
    expect(lastState?.terminated).toMatchObject({ reason: "OOMKilled", exitCode: 137 });
  });

  test("restarts a container whose image changes, and finds no image tagged missing", async () => {
    const setImage = (image: string) =>
      pods.patch("moves", { spec: { containers: [{ name: "main", image }] } });
    await create("moves", {});
    await pods.until("moves", isReady);
    await setImage("web:missing");
    await pods.until("moves", waitsAs("ImagePullBackOff"));
    await setImage("web:2");
    expect(main(await pods.until("moves", isReady))).toMatchObject({ image: "web:2", restartCount: 1 });
  });

  test("starts a pod once its Secret exists, and readies it once its gate opens", async () => {
    const env = [{ name: "A", valueFrom: { secretKeyRef: { name: "late", key: "a" } } }];
    const readinessGates = [{ conditionType: "example.com/open" }];
    await create("late", {}, { readinessGates, containers: [{ name: "main", image: "web:1", env }] });
    await pods.until("late", waitsAs("CreateContainerConfigError"));
    await kubectl("create", "secret", "generic", "late", "--from-literal=a=1");
    expect(isReady(await pods.until("late", isRunning))).toBe(false);
    await pods.patch("late/status", {
      status: { conditions: [{ type: "example.com/open", status: "True" }] },
    });
    await pods.until("late", isReady);
  });

  test("keeps a pod running for its delay, and fails it if it is deleted before it completes", async () => {
    const metadata = { annotations: simulate({ delay: "1h" }), finalizers: ["example.com/keep"] };
    await pods.create("cut-short", { restartPolicy: "Never" }, metadata);
    await pods.until("cut-short", isRunning);
    await pods.api.write("DELETE", `${pods.base}/pods/cut-short`, {});
    const { phase } = await pods.until("cut-short", (status) => !isRunning(status));
    await pods.patch("cut-short", { metadata: { finalizers: null } });
    expect(phase).toBe("Failed");
  });

  test("serves a container's log, and its previous one only after a crash", async () => {
    await create("talks", { log: "one\ntwo\n" });
    await pods.until("talks", isReady);
    expect(await kubectl("logs", "talks", "--tail=1")).toBe("two\n");
    expect((await failure(kubectl("logs", "talks", "--previous"))).message).toContain("not found");
    await annotate("talks", "crash");
    await pods.until("talks", waitsAs("CrashLoopBackOff"));
    expect(await kubectl("logs", "talks", "--previous")).toBe("one\ntwo\n");
  });

  test("says in a pod's status what is wrong with its annotations", async () => {
    await pods.create("misspelt", {}, { annotations: { "longshore.dev/simulate": "crush" } });
    const status = await pods.until("misspelt", waitsAs("CreateContainerConfigError"));
    expect(main(status)?.state.waiting?.message).toContain('one of pull, crash, oom, hang, got "crush"');
  });

  test("keeps the API server from dialling a Service", async ({ own, expect, onTestFinished }) => {
    const listener = await own(serve((_, response) => response.end()));
    const { namespace, api, base } = pods;
    const spec = { type: "ExternalName", externalName: "localhost" };
    await api.write("POST", `${base}/services`, { metadata: { name: "hook" }, spec });
    const hooks = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations";
    const webhook = {
      name: "hook.example.com",
      clientConfig: { service: { namespace, name: "hook", port: listener.port } },
      rules: [{ operations: ["CREATE"], apiGroups: [""], apiVersions: ["v1"], resources: ["configmaps"] }],
      objectSelector: { matchLabels: { hooked: namespace } },
      admissionReviewVersions: ["v1"],
      sideEffects: "None",
    };
    await api.write("POST", hooks, { metadata: { name: namespace }, webhooks: [webhook] });
    onTestFinished(async () => void (await api.write("DELETE", `${hooks}/${namespace}`, {})));

    const metadata = { generateName: "hooked-", labels: { hooked: namespace } };
    const attempt = () => api.write("POST", `${base}/configmaps`, { metadata }).catch(String);
    await expect.poll(attempt, { timeout: 30_000 }).toMatch(/Nothing runs on the simulated node/);
    expect(listener.connections()).toBe(0);
  });
});
