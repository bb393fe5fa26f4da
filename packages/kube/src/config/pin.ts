import { is } from "@longshore/core";
import { isRecord } from "@longshore/core/internal";
import type { ConnectOptions, KubeConfigLike } from "../connect-options.js";

/** Whether a value is a `KubeConfig` of `@kubernetes/client-node`. */
export const isKubeConfig = (value: unknown): value is KubeConfigLike => is.hasMethods(value, "exportConfig");

/**
 * The options, with any `KubeConfig` held to its state of this moment. Callers switch one object from context
 * to context, which must neither move a connection nor send it the credentials of another cluster.
 */
export function pinKubeConfig(given: ConnectOptions | KubeConfigLike): ConnectOptions {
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
