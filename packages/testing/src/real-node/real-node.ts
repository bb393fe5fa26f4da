import { statfs } from "node:fs/promises";
import { LongshoreError } from "@longshore/core";
import { createApi } from "../api-client.js";
import { NODE_NAME, type NodeDriver } from "../node-driver.js";
import type { StartOptions } from "../options.js";
import { findProgram } from "../programs/find-program.js";
import { serveRegistry } from "../registry/start-registry.js";
import type { Sandbox } from "../sandbox/sandbox.js";
import { nodeConfigFiles } from "./config.js";
import { createNamespaces, NODE_ADDRESS, startRelay } from "./namespaces.js";
import { createCgroup, findCniPlugins, whyNoRealNode } from "./requirements.js";

const OVERLAYFS_MAGIC = 0x794c7630;

interface NodeObject {
  status: { conditions?: { type: string; status: string }[] };
}

/** Sets up containerd and a registry in namespaces of their own, where the control plane and kubelet join them. */
export async function prepareRealNode(sandbox: Sandbox, options: StartOptions): Promise<NodeDriver> {
  const obstacle = await whyNoRealNode();
  if (obstacle) throw new LongshoreError("TESTING_NO_REAL_NODE", `${obstacle} Or use the simulated node.`);
  const { signal } = options;
  const kubeletProgram = await findProgram("kubelet", options);
  const proxyProgram = await findProgram("kube-proxy", options);

  const enter = await createNamespaces(sandbox, signal);
  const start: Sandbox["start"] = (name, command, env) => sandbox.start(name, [...enter, ...command], env);
  const registry = await serveRegistry(sandbox, options);
  await startRelay(sandbox, { port: registry.port, from: enter });
  const image = (await registry.pushImage("busybox:1", { busybox: true, signal })).name;

  await createCgroup(sandbox.name);
  const files = nodeConfigFiles({
    directory: sandbox.directory,
    cgroup: sandbox.name,
    image,
    cniPlugins: findCniPlugins() ?? "",
    runc: await findProgram("runc"),
    onOverlay: (await statfs(sandbox.directory)).type === OVERLAYFS_MAGIC,
  });
  await Promise.all(Object.entries(files).map(([file, text]) => sandbox.write(file, text)));
  const containerd = start("containerd", [await findProgram("containerd"), "--config=containerd.toml"]);

  return {
    image,
    real: { enter, registryHost: registry.host },
    address: NODE_ADDRESS,
    // The API server dials a webhook's pod itself, without waiting for kube-proxy to learn of it.
    apiServerFlags: [`--advertise-address=${NODE_ADDRESS}`, "--enable-aggregator-routing"],
    start,
    publish: (port) => startRelay(sandbox, { port, to: enter }),
    async join(cluster) {
      await containerd.ready(() => containerd.log().includes("containerd successfully booted"), signal);
      const kubelet = start("kubelet", [
        kubeletProgram,
        "--config=kubelet.json",
        `--kubeconfig=${cluster.kubeconfig}`,
        `--root-dir=${sandbox.directory}/kubelet`,
        `--hostname-override=${NODE_NAME}`,
        `--node-ip=${NODE_ADDRESS}`,
      ]);
      const api = createApi(cluster);
      await kubelet.ready(async () => {
        const node = await api.get<NodeObject>(`/api/v1/nodes/${NODE_NAME}`);
        return node?.status.conditions?.some(({ type, status }) => type === "Ready" && status === "True");
      }, signal);
      const proxy = start("kube-proxy", [proxyProgram, "--config=kube-proxy.json"]);
      await proxy.ready(() => proxy.log().includes("Caches are synced"), signal);
    },
  };
}
