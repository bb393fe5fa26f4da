import { appendFile } from "node:fs/promises";
import { Agent } from "node:https";
import { join } from "node:path";
import { messageOf } from "@longshore/core";
import { createLimiter } from "@longshore/core/internal";
import { retry } from "@longshore/waiter";
import { type Api, createApi } from "../cluster/api.js";
import { NODE_NAME, type NodeDriver } from "../cluster/node-driver.js";
import type { Sandbox } from "../sandbox/sandbox.js";
import { interceptEgress, KUBELET_PORT } from "./egress.js";
import { type Pod, timestamp } from "./pod.js";
import { type NodeServices, type PodWorker, startPodWorker } from "./pod-worker.js";
import { watchPods } from "./watch-pods.js";

const CONCURRENT_REQUESTS = 16;

/** A node that lives in this process and runs no containers, but reports pods as a kubelet does. */
export async function prepareSimulatedNode(sandbox: Sandbox): Promise<NodeDriver> {
  const workers = new Map<string, PodWorker>();
  const keyOf = ({ namespace, name }: { namespace: string; name: string }) => `${namespace}/${name}`;
  const egress = await interceptEgress(
    sandbox,
    (namespace, name) => workers.get(keyOf({ namespace, name }))?.state,
  );

  function follow(api: Api, signal: AbortSignal): Promise<void> {
    const onError = (error: unknown) => {
      if (signal.aborted) return;
      appendFile(join(sandbox.directory, "node.log"), `${timestamp()} ${messageOf(error)}\n`).catch(
        () => undefined,
      );
    };
    const services = { api: patient(api, signal), allocateAddress: addressPool(), signal, onError };
    const forget = (key: string) => {
      workers.get(key)?.forget();
      workers.delete(key);
    };
    const changed = (pod: Pod) => {
      const key = keyOf(pod.metadata);
      const worker = workers.get(key);
      if (worker?.state.pod.metadata.uid === pod.metadata.uid) return worker.update(pod);
      forget(key);
      workers.set(key, startPodWorker(pod, services));
    };
    const all = (pods: Pod[]) => {
      const present = new Set(pods.map((pod) => keyOf(pod.metadata)));
      for (const key of workers.keys()) if (!present.has(key)) forget(key);
      pods.forEach(changed);
    };
    return watchPods(api, { all, changed, gone: (pod) => forget(keyOf(pod.metadata)), onError }, signal);
  }

  return {
    image: "simulated.invalid/busybox:1",
    apiServerFlags: [
      "--bind-address=127.0.0.1",
      "--advertise-address=127.0.0.1",
      "--endpoint-reconciler-type=none",
      egress,
    ],
    start: (...args) => sandbox.start(...args),
    publish: () => Promise.resolve(),
    async join(cluster) {
      const stopping = new AbortController();
      const agent = new Agent({ keepAlive: true });
      sandbox.defer(() => {
        stopping.abort();
        agent.destroy();
      });
      const api = createApi(cluster, { agent });
      const { gitVersion } = (await api.get<{ gitVersion: string }>("/version")) ?? {};
      await api.write("POST", "/api/v1/nodes", nodeObject(gitVersion));
      void follow(api, stopping.signal);
    },
  };
}

/** Sends a few requests at a time, and rides out an API server that is down. */
function patient(api: Api, signal: AbortSignal): NodeServices["api"] {
  const limit = createLimiter(CONCURRENT_REQUESTS);
  const call = <T>(request: () => Promise<T>) =>
    limit(() => retry(request, { attempts: Infinity, backoff: { max: "1s" }, signal }), signal);
  return {
    get: (path) => call(() => api.get(path)),
    write: (method, path, body) => call(() => api.write(method, path, body)),
  };
}

function addressPool(): () => string {
  let count = 0;
  return () => {
    const index = count++;
    return `10.244.${Math.floor(index / 250) % 256}.${(index % 250) + 2}`;
  };
}

function nodeObject(kubeletVersion: string | undefined): object {
  const architecture = process.arch === "x64" ? "amd64" : process.arch;
  const capacity = { cpu: "1000", memory: "4Ti", "ephemeral-storage": "4Ti", pods: "50000" };
  const since = { lastHeartbeatTime: timestamp(), lastTransitionTime: timestamp() };
  const labels = {
    "kubernetes.io/hostname": NODE_NAME,
    "kubernetes.io/os": "linux",
    "kubernetes.io/arch": architecture,
  };
  return {
    metadata: { name: NODE_NAME, labels },
    status: {
      capacity,
      allocatable: capacity,
      conditions: [
        { type: "MemoryPressure", status: "False", reason: "KubeletHasSufficientMemory", ...since },
        { type: "DiskPressure", status: "False", reason: "KubeletHasNoDiskPressure", ...since },
        { type: "PIDPressure", status: "False", reason: "KubeletHasSufficientPID", ...since },
        {
          type: "Ready",
          status: "True",
          reason: "KubeletReady",
          message: "kubelet is posting ready status",
          ...since,
        },
      ],
      addresses: [{ type: "InternalIP", address: "127.0.0.1" }],
      daemonEndpoints: { kubeletEndpoint: { Port: KUBELET_PORT } },
      nodeInfo: {
        architecture,
        operatingSystem: "linux",
        kubeletVersion,
        containerRuntimeVersion: "simulated://1",
      },
    },
  };
}
