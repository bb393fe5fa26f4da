import { readFileSync } from "node:fs";
import { join } from "node:path";
import { is, LongshoreError, messageOf } from "@longshore/core";
import {
  clusterHandle,
  type ClusterRecord,
  RECORD_FILE,
  type SharedCluster,
  type SharedRealCluster,
} from "./handle.js";
import { CLUSTER_OPTIONS, type ClusterOptions, startCluster } from "./start-cluster.js";

const SHARED = "LONGSHORE_SHARED_CLUSTER";

/** What {@link shareCluster} needs of a Vitest project: the variables that its workers get. */
export interface TestRunnerProject {
  config: { env?: Record<string, string | undefined> };
}

/**
 * For a global setup: starts a cluster that {@link sharedCluster} finds in this project's tests alone, and
 * returns the teardown. If `LONGSHORE_SIMULATED_CLUSTER` or `LONGSHORE_REAL_CLUSTER` names the directory of a
 * running cluster, that one is shared and left running.
 */
export async function shareCluster(
  project: TestRunnerProject,
  options: ClusterOptions = {},
): Promise<() => Promise<void>> {
  is.assert("shareCluster", options, CLUSTER_OPTIONS);
  const node = options.node ?? "simulated";
  const variable = `LONGSHORE_${node.toUpperCase()}_CLUSTER`;
  const kept = process.env[variable];
  const started = kept ? undefined : await startCluster(options);
  if (kept) attach(variable, node);
  // Not process.env, which all projects of a run have in common.
  project.config.env = { ...project.config.env, [SHARED]: started?.directory ?? kept };
  return async () => started?.stop();
}

/** The cluster that this test's project shares. With `node`, it throws unless the cluster has that kind. */
export function sharedCluster(options: { node: "real" }): SharedRealCluster;
export function sharedCluster(options?: { node?: "simulated" | "real" }): SharedCluster;
export function sharedCluster({ node }: { node?: "simulated" | "real" } = {}): SharedCluster {
  if (process.env[SHARED]) return attach(SHARED, node);
  throw new LongshoreError(
    "TESTING_NO_SHARED_CLUSTER",
    "No cluster is shared with this test. Call shareCluster() in the global setup of its project, or use startCluster().",
  );
}

function attach(variable: string, node: string | undefined): SharedCluster {
  const directory = process.env[variable] ?? "";
  const refuse = (why: string) =>
    new LongshoreError("TESTING_NO_SHARED_CLUSTER", `${variable} is ${directory}, ${why}`, {
      subject: directory,
    });
  let record: ClusterRecord | { version: unknown };
  try {
    record = JSON.parse(readFileSync(join(directory, RECORD_FILE), "utf8")) as typeof record;
  } catch (error) {
    throw refuse(`where no cluster is running (${messageOf(error)}). Start it again, or unset the variable.`);
  }
  if (record.version !== 1)
    throw refuse("a cluster of another version of Longshore. Start it again with this one.");
  const cluster = clusterHandle(record as ClusterRecord);
  if (node !== undefined && cluster.node !== node)
    throw refuse(`whose node is ${cluster.node}, but a ${node} one is needed.`);
  return cluster;
}
