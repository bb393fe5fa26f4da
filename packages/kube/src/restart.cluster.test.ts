// These upset a whole cluster, and so have one of their own.
import { startCluster, type TestCluster } from "@longshore/testing";
import { afterAll, beforeAll, expect, test } from "vitest";
import { CONFIG_MAP, configMap, DEPLOYMENT, eventually, recorder } from "../test/cluster-test.js";
import { startWait } from "../test/waits.js";
import { type Cluster, type ClusterEvent, connectCluster, waitFor } from "./index.js";

let own: TestCluster;
let cluster: Cluster;

beforeAll(async () => {
  own = await startCluster();
  cluster = await connectCluster({
    kubeconfig: own.kubeconfig,
    env: {},
    retry: { timeout: "2m", backoff: { max: 200 } },
  });
});

afterAll(async () => {
  await cluster.close();
  await own.stop();
});

test("a wait, a watch and a request survive a restart of the API server", async () => {
  const rules = [{ apiGroups: [""], resources: ["configmaps"], verbs: ["list", "watch"] }];
  // A server that has just started refuses such a user until it has read its roles.
  const kubeconfig = await own.kubeconfigFor({ serviceAccount: "reader", namespace: "default", rules });
  const reader = await connectCluster({ kubeconfig, env: {} });
  await cluster.apply(configMap("goes"));
  const wait = startWait(reader, [
    { ...CONFIG_MAP, name: "comes" },
    { ...CONFIG_MAP, name: "goes", until: "absent" },
  ]);
  await wait.heard("kube.pending", 2);
  const watch = cluster.watch({ ...CONFIG_MAP, namespace: "default", fields: { "metadata.name": "comes" } });
  const watching = (async () => {
    for await (const { type } of watch) if (type === "added") return type;
  })();

  let applying: Promise<unknown> | undefined;
  await own.restartApiServer({
    async whileDown() {
      await wait.heard("kube.retry");
      applying = cluster.apply(configMap("comes"));
    },
  });
  await applying;
  await cluster.delete({ ...CONFIG_MAP, name: "goes" });
  expect([(await wait.outcome).status, await watching]).toEqual(["ready", "added"]);
  await reader.close();
});

test("a watch from a version that the restarted server has forgotten lists again", async () => {
  const selector = { ...CONFIG_MAP, namespace: "default", fields: { "metadata.name": "fresh" } };
  await cluster.apply(configMap("fresh"));
  const { onEvent, of } = recorder<ClusterEvent>();
  const seen = [];
  for await (const { type } of cluster.watch(selector, { resourceVersion: "1", onEvent }))
    if (seen.push(type) === 2) break;
  expect(seen).toEqual(["added", "synced"]);
  expect(of("kube.retry").at(-1)?.message).toContain("too old");
});

test("a broken aggregated API harms no other kind, and its own are not taken for absent", async () => {
  const service = await cluster.apply({
    apiVersion: "apiregistration.k8s.io/v1",
    kind: "APIService",
    metadata: { name: "v1.broken.example.com" },
    spec: {
      group: "broken.example.com",
      version: "v1",
      groupPriorityMinimum: 1,
      versionPriority: 1,
      service: { namespace: "default", name: "missing" },
    },
  });
  await waitFor(cluster, service, { until: { condition: "Available=False" } });

  const { onEvent, of } = recorder<ClusterEvent>();
  const fresh = await connectCluster({
    kubeconfig: own.kubeconfig,
    env: {},
    onEvent,
    retry: { attempts: 1 },
  });
  const warned = () => of("kube.warning").some(({ subject }) => subject === "broken.example.com/v1");
  await eventually(async () => (await fresh.resources({ refresh: true })) && warned());
  expect(await fresh.resources()).toContainEqual(expect.objectContaining(DEPLOYMENT));
  expect(await fresh.list(DEPLOYMENT)).toEqual([]);

  const thing = { apiVersion: "broken.example.com/v1", kind: "Thing", name: "a" };
  await expect(fresh.get(thing)).rejects.toMatchObject({ code: "KUBE_UNAVAILABLE" });
  await expect(waitFor(fresh, thing, { until: "absent", timeout: 0 })).rejects.toThrow(
    "Cannot discover the API broken.example.com/v1",
  );
  await fresh.close();
});
