import { is } from "@longshore/core";
import { isRecord } from "@longshore/core/internal";
import type { Cluster, ConnectOptions, KubeConfigLike } from "./cluster.js";

/**
 * Reads the kubeconfig, or the pod's service account, and returns a connection. Nothing is sent until the
 * first call. Rejects with `KUBE_CONFIG` if no cluster is configured.
 */
export async function connectCluster(options: ConnectOptions | KubeConfigLike = {}): Promise<Cluster> {
  const settings = pinKubeConfig(options);
  // The package's one lazy boundary: TLS, undici and child processes load here.
  const { createClient } = await import("./client.js");
  return createClient(settings);
}

/** Whether a value is a `KubeConfig` of `@kubernetes/client-node`. */
const isKubeConfig = (value: unknown): value is KubeConfigLike => is.hasMethods(value, "exportConfig");

/**
 * The options, with any `KubeConfig` copied as it is now. Callers switch one object from context
 * to context, which must neither move a connection nor send it the credentials of another cluster.
 */
function pinKubeConfig(given: ConnectOptions | KubeConfigLike): ConnectOptions {
  const options = isKubeConfig(given) ? { kubeconfig: given } : given;
  if (!isRecord(given)) return options;
  const { kubeconfig, context } = options;
  if (!isKubeConfig(kubeconfig) || !("currentContext" in kubeconfig)) return options;
  const currentContext = context ?? kubeconfig.currentContext;
  return {
    ...options,
    kubeconfig: Object.assign(Object.create(kubeconfig) as object, kubeconfig, { currentContext }),
  };
}
