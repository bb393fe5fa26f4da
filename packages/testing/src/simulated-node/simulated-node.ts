import { appendFile } from "node:fs/promises";
import { Agent } from "node:https";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { type Duration, messageOf, parseDuration } from "@longshore/core";
import { createLimiter } from "@longshore/core/internal";
import { retry, systemClock } from "@longshore/waiter";
import { type Api, createApi } from "../api-client.js";
import { NODE_NAME, type NodeDriver } from "../node-driver.js";
import type { Sandbox } from "../sandbox/sandbox.js";
import { interceptEgress, KUBELET_PORT } from "./egress.js";
import { type NodeServices, type PodWorker, startPodWorker } from "./pod-worker.js";
import { type Pod, timestamp } from "./pod.js";

const CONCURRENT_REQUESTS = 16;

/** A node that lives in this process and runs no containers, but reports pods as a kubelet does. */
export async function prepareSimulatedNode(
  sandbox: Sandbox,
  options: { containerUptime?: Duration },
): Promise<NodeDriver> {
  const uptime = parseDuration(options.containerUptime ?? 0);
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
    const services = {
      api: withRetries(api, signal),
      allocateAddress: addressPool(),
      uptime,
      signal,
      onError,
    };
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

/** Sends a few requests at a time, and retries while the API server is down. */
function withRetries(api: Api, signal: AbortSignal): NodeServices["api"] {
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

const PODS = `/api/v1/pods?fieldSelector=spec.nodeName%3D${NODE_NAME}`;

/** The handlers of the watch on the node's pods. */
interface PodListener {
  /** Every pod that there is: at the start, and after each gap. */
  all(pods: Pod[]): void;
  changed(pod: Pod): void;
  gone(pod: Pod): void;
  onError(error: unknown): void;
}

/** Follows the pods that are bound to the node, through restarts of the API server, until the signal fires. */
async function watchPods(api: Api, listener: PodListener, signal: AbortSignal): Promise<void> {
  while (!signal.aborted) {
    try {
      const list = await api.get<{ metadata: { resourceVersion: string }; items: Pod[] }>(PODS);
      listener.all(list?.items ?? []);
      const input = await api.open(`${PODS}&watch=1&resourceVersion=${list?.metadata.resourceVersion ?? ""}`);
      for await (const line of createInterface({ input })) {
        const { type, object } = JSON.parse(line) as { type: string; object: Pod };
        if (type === "DELETED") listener.gone(object);
        // The server ends the stream after an error.
        else if (type !== "ERROR") listener.changed(object);
      }
    } catch (error) {
      listener.onError(error);
    }
    await systemClock.sleep(200, { signal }).catch(() => undefined);
  }
}
