import { sharedCluster, simulate } from "@longshore/testing";
import { afterAll, describe, expect, test, vi } from "vitest";
import { assess, compileCheck, type JsonCheck, type KubeObject } from "./index.js";
import { compileJsonPath } from "./json-path.js";

vi.setConfig({ maxConcurrency: 8, testTimeout: 120_000 });

const cluster = sharedCluster();
const namespace = await cluster.createNamespace("readiness");
afterAll(() => cluster.kubectl(["delete", "namespace", namespace, "--wait=false"]));

const kubectl = (...args: string[]) => cluster.kubectl(["--namespace", namespace, ...args]);
const get = async (ref: string) => JSON.parse(await kubectl("get", ref, "--output=json")) as KubeObject;

/** Creates or updates a workload, and gives its name for kubectl. */
async function apply(
  kind: string,
  name: string,
  spec: object = {},
  annotations: object = {},
  pod: object = {},
) {
  const labels = { "app.kubernetes.io/name": name };
  const containers = [
    { name: "app", image: cluster.image, ports: [{ containerPort: 80 }, { containerPort: 443 }] },
  ];
  const template = { metadata: { labels, annotations }, spec: { containers, ...pod } };
  const metadata = { name, namespace, labels };
  const input = {
    apiVersion: "apps/v1",
    kind,
    metadata,
    spec: { selector: { matchLabels: labels }, template, ...spec },
  };
  await cluster.kubectl(["apply", "--server-side", "--validate=false", "--filename=-"], { input });
  return `${kind}/${name}`;
}

/** Waits for the verdict of a workload that has come to rest, and asks kubectl for its own. */
async function expectAgreement(ref: string, status: "ready" | "pending", message: string) {
  const check = async () => expect(assess(await get(ref))).toMatchObject({ status, message });
  await vi.waitFor(check, { interval: 300, timeout: 90_000 });
  const said = await kubectl("rollout", "status", ref, "--watch=false");
  expect(said.startsWith("Waiting"), said).toBe(status === "pending");
}

const hang = simulate({ fault: "hang" });

describe.concurrent("assess agrees with kubectl rollout status on", () => {
  test("a Deployment, also while old pods keep it available", async () => {
    await expectAgreement(await apply("Deployment", "a"), "ready", "1 of 1 replicas available");
    await expectAgreement(
      await apply("Deployment", "a", {}, hang),
      "pending",
      "1 of 2 replicas available, and 1 old replica still to stop",
    );
  });

  test("a StatefulSet that is updated down to its partition", async () => {
    const upTo = (partition: number) => ({ replicas: 2, updateStrategy: { rollingUpdate: { partition } } });
    await expectAgreement(await apply("StatefulSet", "b", upTo(1)), "ready", "2 of 2 replicas available");
    await expectAgreement(
      await apply("StatefulSet", "b", upTo(1), { version: "2" }),
      "ready",
      "2 of 2 replicas available",
    );
    await expectAgreement(
      await apply("StatefulSet", "b", upTo(0), hang),
      "pending",
      "1 of 2 replicas updated",
    );
  });

  test("a DaemonSet that matches no node, and one whose pod is not ready", async () => {
    const nowhere = { nodeSelector: { gpu: "yes" } };
    await expectAgreement(
      await apply("DaemonSet", "c", {}, {}, nowhere),
      "ready",
      "no node is meant to run it",
    );
    await expectAgreement(await apply("DaemonSet", "c", {}, hang), "pending", "0 of 1 pods ready");
  });
});

describe.concurrent("on a Deployment at rest", async () => {
  const ref = await apply("Deployment", "d");
  await kubectl("rollout", "status", ref);
  const object = await get(ref);

  test("a JSONPath matches what it does for kubectl", async () => {
    const paths = [
      "{.status.replicas}",
      "{$.kind}",
      "{.status.missing}",
      "{.metadata.labels.app\\.kubernetes\\.io/name}",
      "{.metadata.labels['app\\.kubernetes\\.io/name']}",
      "{.metadata['name','namespace']}",
      "{.metadata.labels.*}",
      "{..containerPort}",
      "{..ports[*].containerPort}",
      "{..ports[-1].containerPort}",
      "{..ports[-1:].containerPort}",
      "{..ports[0:1].containerPort}",
      "{..ports[1,0].containerPort}",
      "{..ports[?(@.containerPort>80)].protocol}",
      '{.status.conditions[?(@.type=="Available")].status}',
      "{.status.conditions[?(@.type != 'Available')].reason}",
      "{.status.conditions[?(@.reason)].type}",
    ];
    const printed = await kubectl("get", ref, `--output=jsonpath-as-json=${paths.join("")}`);
    const theirs = printed.split(/(?<=^\[?\])\n(?=\[)/m).map((text) => JSON.parse(text) as unknown);
    const ours = await Promise.all(paths.map(async (path) => [path, (await compileJsonPath(path))(object)]));
    expect(ours).toEqual(paths.map((path, index) => [path, theirs[index]]));
  });

  const available = '{.status.conditions[?(@.type=="Available")].status}';
  test.for<[string, JsonCheck, boolean]>([
    [`jsonpath=${available}=True`, { requirements: [{ path: available, value: "True" }] }, true],
    ["jsonpath={.status.replicas}=2", { requirements: [{ path: "{.status.replicas}", value: 2 }] }, false],
    ["jsonpath=status.replicas", { requirements: [{ path: "status.replicas", operator: "exists" }] }, true],
    ["condition=available", { condition: "available" }, true],
    ["condition=ReplicaFailure=false", { condition: "ReplicaFailure=false" }, false],
  ])("a check agrees with kubectl wait --for=%s", async ([goal, check, holds]) => {
    const theirs = await kubectl("wait", ref, `--for=${goal}`, "--timeout=0").then(
      () => true,
      (error: unknown) => (String(error).includes("condition not met") ? false : error),
    );
    const ours = (await compileCheck(check)).assess(object).status === "ready";
    expect({ ours, theirs }).toEqual({ ours: holds, theirs: holds });
  });
});
