import { type Duration, is } from "@longshore/core";
import { START_OPTIONS, type StartOptions, strings } from "../options.js";
import { inSandbox } from "../sandbox/sandbox.js";
import { startControlPlane } from "./control-plane.js";
import {
  clusterHandle,
  type ClusterRecord,
  RECORD_FILE,
  type SharedCluster,
  type SharedRealCluster,
} from "./handle.js";

/** Which cluster {@link startCluster} runs. */
export interface ClusterOptions extends StartOptions {
  /** `simulated`, the default, runs no containers. `real` runs a kubelet and containerd, as root on Linux. */
  node?: "simulated" | "real";
  /** The simulated node reports healthy containers as this old when they start, so that no wait spends its `stableFor` on them. Default: 0. */
  containerUptime?: Duration;
  /** More flags for kube-apiserver, after Longshore's own. */
  apiServerFlags?: readonly string[];
}

/** Validates {@link ClusterOptions}. */
export const CLUSTER_OPTIONS = is.object({
  ...START_OPTIONS,
  node: is.oneOf("simulated", "real"),
  containerUptime: is.duration,
  apiServerFlags: strings,
} satisfies is.Validators<ClusterOptions>);

/** A dedicated cluster. */
export interface TestCluster extends SharedCluster {
  /** Kills the API server, awaits `whileDown`, and starts it again on the same port and data. */
  restartApiServer(options?: { whileDown?: () => unknown }): Promise<void>;
  /** Ends every process and container, and removes all files. */
  stop(): Promise<void>;
}

/** A dedicated cluster, with a real kubelet. */
export type RealTestCluster = TestCluster & SharedRealCluster;

/** Starts a real Kubernetes control plane with one node, and resolves when it can take pods. */
export function startCluster(options: ClusterOptions & { node: "real" }): Promise<RealTestCluster>;
export function startCluster(options?: ClusterOptions): Promise<TestCluster>;
export async function startCluster(options: ClusterOptions = {}): Promise<TestCluster> {
  is.assert("startCluster", options, CLUSTER_OPTIONS);
  const { signal, onEvent } = options;
  return inSandbox({ name: "cluster", signal }, async (sandbox) => {
    const node =
      options.node === "real"
        ? await (await import("../real-node/real-node.js")).prepareRealNode(sandbox, { signal, onEvent })
        : await (await import("../simulated-node/simulated-node.js")).prepareSimulatedNode(sandbox, options);
    const plane = await startControlPlane(sandbox, node, options);
    await node.join(plane);
    await plane.controllersReady();

    const { server, ca, token, kubeconfig } = plane;
    const { directory } = sandbox;
    const record: ClusterRecord = {
      version: 1,
      server,
      ca,
      token,
      kubeconfig,
      directory,
      image: node.image,
      real: node.real,
    };
    await sandbox.write(RECORD_FILE, JSON.stringify(record));
    return {
      ...clusterHandle(record),
      restartApiServer: ({ whileDown } = {}) => plane.restartApiServer(whileDown),
      stop: () => sandbox.close(),
    };
  });
}
