// The package's one lazy boundary. TLS, undici and the readiness rules load with the first call of one of these.
import { is } from "@longshore/core";
import { isRecord } from "@longshore/core/internal";
import type { KubeObject } from "@longshore/readiness";
import type { Cluster, ConnectOptions, KubeConfigLike, LiveObject } from "./cluster.js";
import type { DiagnoseOptions, Diagnosis } from "./diagnosis/cause.js";
import type { WaitOptions, WaitOutcome, WaitTarget } from "./wait/types.js";

const load = () => import("./client.js");

/**
 * Reads the kubeconfig, or the pod's service account, and returns a connection. Nothing is sent until the
 * first call. Rejects with `KUBE_CONFIG` if no cluster is configured.
 */
export async function connectCluster(options: ConnectOptions | KubeConfigLike = {}): Promise<Cluster> {
  const settings = pinKubeConfig(options);
  return (await load()).createClient(settings);
}

/**
 * Waits until all targets are ready at once, or are as `until` asks. It rejects with `KUBE_FAILED` as soon as
 * one has failed, with `KUBE_STUCK` when one has been stuck for the grace period, and with `TIMEOUT`. Each of
 * these gives the causes in its message, and has {@link WaitErrorDetails}.
 */
export async function waitFor<T extends KubeObject = LiveObject>(
  cluster: Cluster,
  targets: WaitTarget<NoInfer<T>> | readonly WaitTarget<NoInfer<T>>[],
  options: WaitOptions<T> = {},
): Promise<WaitOutcome<T>> {
  const outcome = await tryWaitFor(cluster, targets, options);
  if (outcome.error) throw outcome.error;
  return outcome;
}

/**
 * As {@link waitFor}, but failed, stuck and timed out are outcomes and not errors. It still rejects on bad input, on
 * cancellation, and when the objects may not be read.
 */
export async function tryWaitFor<T extends KubeObject = LiveObject>(
  cluster: Cluster,
  targets: WaitTarget<NoInfer<T>> | readonly WaitTarget<NoInfer<T>>[],
  options: WaitOptions<T> = {},
): Promise<WaitOutcome<T>> {
  return (await (
    await load()
  ).runWait(cluster, targets, options as WaitOptions<never> as WaitOptions)) as WaitOutcome<never>;
}

/**
 * Finds out why an object, as the cluster returned it, is not ready or not gone. What cannot be read only makes the
 * diagnosis shorter.
 */
export async function diagnose(
  cluster: Pick<Cluster, "list" | "logs">,
  object: KubeObject,
  options: DiagnoseOptions = {},
): Promise<Diagnosis> {
  return (await load()).diagnose(cluster, object, options);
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
