import { execFile } from "node:child_process";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { connectCluster, waitFor } from "@longshore/kube";
import { findProgram, sharedCluster } from "@longshore/testing";
import { waitUntil } from "@longshore/waiter";
import { expect, test } from "vitest";
import { withCluster } from "../../demo/servers.ts";
import { deployItemOperator } from "./operator.ts";

const testCluster = sharedCluster();

/** A DeployItem may not name a path, so helm's starter chart goes to the registry that has the image. */
async function pushChart(imageName, cwd) {
  const program = await findProgram("helm");
  const helm = (...args) => promisify(execFile)(program, args, { cwd });
  const repository = `oci://${imageName.split("/")[0]}/charts`;
  await helm("create", "web");
  await helm("package", "web");
  await helm("push", "web-0.1.0.tgz", repository, "--plain-http");
  return `${repository}/web:0.1.0`;
}

test(
  "a DeployItem is deployed, checked, exported, repaired on its schedule, and removed",
  { timeout: 180_000 },
  ({ onTestFinished }) =>
    withCluster(testCluster, async ({ imageName, namespace, kubeconfig }) => {
      const folder = await mkdtemp(join(tmpdir(), "longshore-chart-"));
      const chart = await pushChart(imageName, folder).finally(() => rm(folder, { recursive: true }));
      const cluster = await connectCluster({ kubeconfig });
      const stop = new AbortController();
      const running = deployItemOperator(cluster)
        .withOptions({ namespaces: [namespace], stateNamespace: namespace, shutdownGrace: 0 })
        .build()
        .run({ signal: stop.signal });
      onTestFinished(() => (stop.abort(), running.finally(() => cluster.close())));
      const item = { apiVersion: "example.com/v1", kind: "DeployItem", name: "web", namespace };
      const service = { apiVersion: "v1", kind: "Service", name: "web" };
      const until = (check) =>
        waitUntil(check, { interval: 100, timeout: "60s", subject: String(check), retryIf: () => true });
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
      await put({ ...spec, timeout: "5s" });
      await until(async () => (await ready()).message.includes("licence"));

      await cluster.create({ apiVersion: "v1", kind: "ConfigMap", metadata: { name: "licence", namespace } });
      await put({ ...spec, schedule: { every: "1s" } });
      await waitFor(cluster, item, { timeout: "60s" });
      const live = await cluster.get({ ...service, namespace });
      expect((await cluster.get(item)).status.outputs.exports).toEqual({
        ip: live.spec.clusterIP,
        replicas: 2,
      });
      expect(live.metadata.labels["example.com/deploy-item"]).toBe("web");

      await cluster.delete({ ...service, namespace });
      await until(() => cluster.get({ ...service, namespace }));
      await cluster.delete(item);
      await waitFor(cluster, item, { until: "absent", timeout: "60s" });
      expect(
        await testCluster.kubectl(["get", "deployments,services,secrets", "-n", namespace, "-o", "name"]),
      ).toBe("");
    }),
);
