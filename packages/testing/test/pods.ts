import { waitUntil } from "@longshore/waiter";
import { createApi } from "../src/api-client.js";
import type { SharedCluster } from "../src/index.js";
import type { ContainerStatus } from "../src/simulated-node/pod.js";

export interface PodStatus {
  phase: string;
  podIP?: string;
  conditions?: { type: string; status: string; reason?: string; message?: string }[];
  containerStatuses?: ContainerStatus[];
  initContainerStatuses?: ContainerStatus[];
}

export const isReady = ({ conditions }: PodStatus) =>
  conditions?.some(({ type, status }) => type === "Ready" && status === "True") ?? false;

/** The pods of a new namespace. */
export async function podsIn(cluster: SharedCluster) {
  const namespace = await cluster.createNamespace("testing");
  const api = createApi(cluster);
  const base = `/api/v1/namespaces/${namespace}`;
  const status = async (name: string) =>
    ((await api.get(`${base}/pods/${name}`)) as { status: PodStatus }).status;

  return {
    namespace,
    api,
    base,
    status,
    create: (name: string, spec: object = {}, metadata: object = {}) =>
      api.write("POST", `${base}/pods`, {
        metadata: { name, ...metadata },
        spec: { containers: [{ name: "main", image: cluster.image }], ...spec },
      }),
    patch: (path: string, patch: object) => api.write("PATCH", `${base}/pods/${path}`, patch),
    until: async (name: string, until: (status: PodStatus) => boolean) =>
      (await waitUntil(() => status(name), { until, interval: 50, timeout: "50s" })).value,
    /** The reasons of the warnings about a pod. */
    async warnings(name: string) {
      const selector = encodeURIComponent(`involvedObject.name=${name},type=Warning`);
      const events = await api.get<{ items: { reason: string }[] }>(
        `${base}/events?fieldSelector=${selector}`,
      );
      return [...new Set(events?.items.map(({ reason }) => reason))].sort();
    },
    remove: () => api.write("DELETE", base, {}),
  };
}
