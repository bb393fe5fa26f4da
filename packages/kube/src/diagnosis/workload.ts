import { canonicalJson } from "@longshore/core/internal";
import type { KubeObject } from "@longshore/readiness";
import { at, conditionsOf, countAt, numberAt, timeAt } from "@longshore/readiness/internal";
import { groupOf } from "../objects/identity.js";
import type { Finding } from "./cause.js";
import { oneLine, type Reader } from "./reader.js";

/** The pods that a workload waits for. */
export interface WorkloadPods {
  current: readonly KubeObject[];
  /** Pods of an older revision that the controller will not replace by itself. */
  outdated?: readonly KubeObject[];
}

const WORKLOADS =
  /^(apps\/(Deployment|StatefulSet|DaemonSet|ReplicaSet)|batch\/Job|argoproj\.io\/Rollout|\/ReplicationController)$/;

export const isWorkload = ({ apiVersion, kind }: KubeObject): boolean =>
  apiVersion !== undefined && WORKLOADS.test([groupOf({ apiVersion }), kind].join("/"));

/** Follows a workload to the pods of its new revision. An old revision's failure is often why it is being replaced. */
export async function podsOf(workload: KubeObject, reader: Reader): Promise<WorkloadPods> {
  if (hasReplicaSets(workload)) {
    const sets = (await reader.owned("ReplicaSet", workload)).filter(isNewest(workload));
    return { current: (await podsOfAll(sets, reader)).filter(isNotTerminating) };
  }

  const pods = await reader.owned("Pod", workload);
  if (workload.kind === "StatefulSet") {
    const revision = at(workload, "status.updateRevision");
    const isCurrent = (pod: KubeObject) =>
      pod.metadata?.labels?.["controller-revision-hash"] === revision || !isNotTerminating(pod);
    return split(pods, isCurrent, !replacesBrokenPods(workload));
  }
  if (workload.kind === "DaemonSet") {
    const generation = workload.metadata?.annotations?.["deprecated.daemonset.template.generation"];
    const isCurrent = (pod: KubeObject) => pod.metadata?.labels?.["pod-template-generation"] === generation;
    return split(
      pods.filter(isNotTerminating),
      isCurrent,
      at(workload, "spec.updateStrategy.type") === "OnDelete",
    );
  }
  return { current: pods.filter(isNotTerminating) };
}

/** The pods of any revision that are being deleted. */
export async function terminatingPods(workload: KubeObject, reader: Reader): Promise<KubeObject[]> {
  const owners = hasReplicaSets(workload) ? await reader.owned("ReplicaSet", workload) : [workload];
  return (await podsOfAll(owners, reader)).filter((pod) => !isNotTerminating(pod));
}

const hasReplicaSets = ({ kind }: KubeObject) => kind === "Deployment" || kind === "Rollout";

const podsOfAll = async (owners: readonly KubeObject[], reader: Reader) =>
  (await Promise.all(owners.map((owner) => reader.owned("Pod", owner)))).flat();

function isNewest(workload: KubeObject): (set: KubeObject) => boolean {
  if (workload.kind === "Rollout")
    return (set) =>
      set.metadata?.labels?.["rollouts-pod-template-hash"] === at(workload, "status.currentPodHash");
  // The revision annotation still names the old ReplicaSet while a rollout is paused or recreates its pods.
  const template = templateOf(workload);
  return (set) => templateOf(set) === template;
}

const isNotTerminating = (pod: KubeObject) => !pod.metadata?.deletionTimestamp;

function split(pods: readonly KubeObject[], isCurrent: (pod: KubeObject) => boolean, oldOnesStay: boolean) {
  return {
    current: pods.filter(isCurrent),
    outdated: oldOnesStay ? pods.filter((pod) => !isCurrent(pod)) : [],
  };
}

/** An ordered StatefulSet waits for a broken pod to be ready before it replaces any, that pod included. */
function replacesBrokenPods(set: KubeObject): boolean {
  return (
    at(set, "spec.podManagementPolicy") === "Parallel" &&
    at(set, "spec.updateStrategy.type") !== "OnDelete" &&
    countAt(set, "spec.updateStrategy.rollingUpdate.partition") === 0
  );
}

function templateOf(owner: KubeObject): string {
  const { metadata, spec } = (at(owner, "spec.template") ?? {}) as KubeObject & { spec?: unknown };
  const labels = { ...metadata?.labels, "pod-template-hash": undefined };
  return canonicalJson([labels, metadata?.annotations, spec]);
}

/** Why the API server refuses a workload's pods, if it does. */
export async function podCreationFailure(
  workload: KubeObject,
  pods: WorkloadPods,
  reader: Reader,
): Promise<Finding | undefined> {
  const text = (await failedCreateMessage(workload, pods, reader)) ?? replicaFailure(workload);
  if (text === undefined) return undefined;
  const answer = text.replace(/^.*?pods "[^"]*" is forbidden: |^Error creating: /, "");
  const quota = /(?:exceeded|failed|insufficient|status unknown for) quota: ([^\s,:]+)/.exec(answer)?.[1];
  // A Job that has some pods gets through its work with those, only more slowly.
  const slowed = workload.kind === "Job" && countAt(workload, "status.active") > 0;
  return {
    evidence: quota === undefined ? { type: "admission", answer } : { type: "quota", quota, answer },
    status: slowed ? "pending" : "stuck",
    key: quota ?? "",
    message: `its pods cannot be created: ${answer}`,
  };
}

function replicaFailure(workload: KubeObject): string | undefined {
  const failure = conditionsOf(workload).get("ReplicaFailure");
  return failure?.status === "True" && failure.reason !== "FailedDelete"
    ? oneLine(failure.message)
    : undefined;
}

/** The counters of pods that exist and that are wanted, for the kinds that have no ReplicaFailure condition. */
const counters = new Map([
  ["StatefulSet", ["status.replicas", "spec.replicas"] as const],
  ["DaemonSet", ["status.currentNumberScheduled", "status.desiredNumberScheduled"] as const],
  ["Job", ["status.active", "spec.parallelism"] as const],
]);

async function failedCreateMessage(
  workload: KubeObject,
  { current, outdated = [] }: WorkloadPods,
  reader: Reader,
) {
  const paths = counters.get(workload.kind ?? "");
  if (!paths) return undefined;
  const existing = countAt(workload, paths[0]);
  // A DaemonSet whose first pod is refused may not have counted its nodes yet.
  if (existing >= Math.max(1, numberAt(workload, paths[1]) ?? 1)) return undefined;
  if (existing > 0 && reader.unreadable.has("pods")) return undefined;
  const event = (await reader.events(workload)).find(({ reason }) => reason === "FailedCreate");
  // A warning Event is never retracted, but a pod that was created since shows that it is outdated.
  const since = (pod: KubeObject) => (timeAt(pod, "metadata.creationTimestamp") ?? 0) >= (event?.time ?? 0);
  return [...current, ...outdated].some(since) ? undefined : event?.message;
}
