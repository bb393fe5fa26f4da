import type { ApiAccess } from "./api-client.js";
import type { Command } from "./sandbox/process.js";
import type { Sandbox } from "./sandbox/sandbox.js";

/** The name of the one node, of either kind. */
export const NODE_NAME = "longshore";

/** Where Services get their addresses. The first is the API server's. */
export const SERVICE_RANGE = "10.96.0.0/16";

/** What differs between the kinds of node. */
export interface NodeDriver {
  /** An image that pods can name. */
  image: string;
  /** Set for the real node. */
  real?: RealNodeRecord;
  /** The address at which pods reach the API server, if they can. */
  address?: string;
  apiServerFlags: readonly string[];
  /** Starts a program on the node's network. */
  start: Sandbox["start"];
  /** Makes a port on the node's network reachable at the same port of the host's loopback. */
  publish(port: number): Promise<unknown>;
  /** Joins a cluster whose API server is ready, and resolves when the node can take pods. */
  join(cluster: ApiAccess & { kubeconfig: string }): Promise<void>;
}

/** How any process accesses a real node. */
export interface RealNodeRecord {
  /** Put before a command, runs it inside the node. */
  enter: Command;
  registryHost: string;
}
