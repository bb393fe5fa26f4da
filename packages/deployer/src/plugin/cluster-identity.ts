import { abortable, LongshoreError } from "@longshore/core";
import { ignoreCodes } from "@longshore/core/internal";
import type { Cluster } from "@longshore/kube";
import type { Host } from "./host.js";

/** The cluster that a resource was deployed to. */
export interface ClusterIdentity {
  server: string;
  /** Of the namespace `kube-system`, which lasts as long as its cluster. Missing if the user may not read it. */
  uid?: string;
}

const KUBE_SYSTEM = { apiVersion: "v1", kind: "Namespace", name: "kube-system" };
const identities = new WeakMap<Cluster, Promise<ClusterIdentity>>();

/** The plugin's cluster. Each connection is asked once. */
export async function identifyCluster(host: Host, signal: AbortSignal): Promise<ClusterIdentity> {
  const cluster = await host.connect();
  const identity = identities.get(cluster) ?? ask(cluster);
  identities.set(cluster, identity);
  return abortable(identity, signal);
}

// The request is shared, so no caller's signal may end it.
async function ask(cluster: Cluster): Promise<ClusterIdentity> {
  try {
    const system = await cluster.get(KUBE_SYSTEM).catch(ignoreCodes("KUBE_FORBIDDEN"));
    return { server: cluster.server, ...(system && { uid: system.metadata.uid }) };
  } catch (error) {
    identities.delete(cluster);
    throw error;
  }
}

/**
 * Throws `RELEASE_WRONG_CLUSTER` unless the plugin is connected to the cluster that state names, or to its declared
 * successor. In any other, a resource would pass for gone, or a namesake for it.
 */
export async function checkCluster(
  host: Host,
  stored: ClusterIdentity,
  id: string,
  signal: AbortSignal,
): Promise<"same" | "successor"> {
  const now = await identifyCluster(host, signal);
  if (stored.uid && now.uid ? stored.uid === now.uid : stored.server === now.server) return "same";
  const former = stored.uid ?? stored.server;
  if (host.formerCluster === former) return "successor";
  const other = stored.server === now.server ? "another one at that address" : `the one at ${now.server}`;
  const message = `"${id}" was deployed to the cluster at ${stored.server}, and the plugin is connected to ${other}. Check the kubeconfig and its context. If this cluster has taken the other's place, give the plugin formerCluster: "${former}".`;
  throw new LongshoreError("RELEASE_WRONG_CLUSTER", message, {
    subject: `"${id}"`,
    details: { expected: stored, actual: now },
  });
}
