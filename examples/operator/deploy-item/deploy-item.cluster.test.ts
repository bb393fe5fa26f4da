import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { connectCluster, waitFor } from "@longshore/kube";
import { sharedCluster, startRegistry } from "@longshore/testing";
import { waitUntil } from "@longshore/waiter";
import { expect, test } from "vitest";
import { tool } from "../../test/tool.ts";
import { deployItemOperator } from "./operator.ts";

const testCluster = sharedCluster();

/** A DeployItem may not name a path, so helm's starter chart goes to a registry. */
async function pushChart({ host }, folder) {
  await tool("helm", ["create", join(folder, "web")]);
  await tool("helm", ["package", join(folder, "web"), "-d", folder]);
  await tool("helm", ["push", "--plain-http", join(folder, "web-0.1.0.tgz"), `oci://${host}/charts`]);
  return `oci://${host}/charts/web:0.1.0`;
}

test("a DeployItem is deployed, checked, exported, repaired on its schedule, and removed", async ({
  onTestFinished,
}) => {
  const [registry, namespace] = await Promise.all([startRegistry(), testCluster.createNamespace("item")]);
  onTestFinished(() => registry.stop());
  const folder = await mkdtemp(join(tmpdir(), "longshore-chart-"));
  const chart = await pushChart(registry, folder).finally(() => rm(folder, { recursive: true }));
  const cluster = await connectCluster({ kubeconfig: testCluster.kubeconfig });
  const stop = new AbortController();
  const running = deployItemOperator(cluster)
    .withOptions({ namespaces: [namespace], stateNamespace: namespace, shutdownGrace: 0 })
    .build()
    .run({ signal: stop.signal });
  onTestFinished(() => (stop.abort(), running.finally(() => cluster.close())));
  const item = { apiVersion: "example.com/v1", kind: "DeployItem", name: "web", namespace };
  const service = { apiVersion: "v1", kind: "Service", name: "web" };
  const until = (check) =>
    waitUntil(check, { interval: 100, timeout: "120s", subject: String(check), retryIf: () => true });
  const put = (spec) =>
    until(() =>
      cluster.apply({
        apiVersion: item.apiVersion,
        kind: item.kind,
        metadata: { name: "web", namespace },
        spec,
      }),
    );
  const ready = async () => (await cluster.get(item)).status?.conditions[0];
  const spec = {
    chart,
    values: { replicaCount: 2 },
    readinessChecks: [
      { name: "licence", objects: [{ apiVersion: "v1", kind: "ConfigMap", name: "licence" }] },
    ],
    exports: {
      ip: { from: service, path: ".spec.clusterIP" },
      replicas: { path: ".Values.replicaCount" },
    },
  };

  await put({ ...spec, timeout: "soon" });
  await until(async () => (await ready())?.reason === "InvalidInput");
  await put(spec);
  await until(async () => (await ready()).message.includes("licence"));

  await cluster.create({ apiVersion: "v1", kind: "ConfigMap", metadata: { name: "licence", namespace } });
  await put({ ...spec, schedule: { every: "1s" } });
  await waitFor(cluster, item, { timeout: "120s" });
  const live = await cluster.get({ ...service, namespace });
  expect((await cluster.get(item)).status.outputs.exports).toEqual({
    ip: live.spec.clusterIP,
    replicas: 2,
  });
  expect(live.metadata.labels["example.com/deploy-item"]).toBe("web");

  await cluster.delete({ ...service, namespace });
  await until(() => cluster.get({ ...service, namespace }));
  await cluster.delete(item);
  await waitFor(cluster, item, { until: "absent", timeout: "120s" });
  expect(
    await testCluster.kubectl(["get", "deployments,services,secrets", "-n", namespace, "-o", "name"]),
  ).toBe("");
});
