import { abortable, isLongshoreError, LongshoreError } from "@longshore/core";
import type { Cluster } from "@longshore/kube";
import type { PluginContext } from "./context.js";

/** The cluster that a resource was deployed to. */
export interface ClusterIdentity {
  server: string;
  /** Of the namespace `kube-system`, which lasts as long as its cluster. Missing if the user may not read it. */
  uid?: string;
}

const KUBE_SYSTEM = { apiVersion: "v1", kind: "Namespace", name: "kube-system" };
const identities = new WeakMap<Cluster, Promise<ClusterIdentity>>();

/** The plugin's cluster. Each connection is asked once. */
export async function identifyCluster(plugin: PluginContext, signal: AbortSignal): Promise<ClusterIdentity> {
  const cluster = await plugin.connect();
  const identity = identities.get(cluster) ?? fetchIdentity(cluster);
  identities.set(cluster, identity);
  return abortable(identity, signal);
}

// The request is shared, so no caller's signal may end it.
async function fetchIdentity(cluster: Cluster): Promise<ClusterIdentity> {
  try {
    const system = await cluster.get(KUBE_SYSTEM);
    return { server: cluster.server, ...(system && { uid: system.metadata.uid }) };
  } catch (error) {
    if (isLongshoreError(error, "KUBE_FORBIDDEN")) return { server: cluster.server };
    identities.delete(cluster);
    throw error;
  }
}

/**
 * Throws `RELEASE_WRONG_CLUSTER` unless the plugin is connected to the cluster that state names, or to its declared
 * successor. In any other, a resource would look deleted, or an object of the same name would be mistaken for it.
 */
export async function checkCluster(
  plugin: PluginContext,
  stored: ClusterIdentity,
  id: string,
  signal: AbortSignal,
): Promise<"same" | "successor"> {
  const now = await identifyCluster(plugin, signal);
  if (stored.uid && now.uid ? stored.uid === now.uid : stored.server === now.server) return "same";
  const former = stored.uid ?? stored.server;
  if (plugin.formerCluster === former) return "successor";
  const other = stored.server === now.server ? "another one at that address" : `the one at ${now.server}`;
  const message = `"${id}" was deployed to the cluster at ${stored.server}, and the plugin is connected to ${other}. Check the kubeconfig and its context. If this cluster has taken the other's place, give the plugin formerCluster: "${former}".`;
  throw new LongshoreError("RELEASE_WRONG_CLUSTER", message, {
    subject: `"${id}"`,
    details: { expected: stored, actual: now },
  });
}

/**
 * The URL that identifies a release or an object to the engine. A successor goes by the name of the cluster that
 * it replaces, so that what state has from before the move is still the same thing.
 */
export function identityUrl(plugin: PluginContext, { uid, server }: ClusterIdentity, path: string): string {
  return `kubernetes://${(plugin.formerCluster ?? uid ?? server).replace(/^https?:\/\//, "")}/${path}`;
}
