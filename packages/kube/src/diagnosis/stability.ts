// Kubernetes calls a container without a readiness probe ready as soon as it runs, and so again at each restart
// of a crash loop. Only its pod's status tells how long it has stayed up.
import { formatDuration, isLongshoreError, messageOf } from "@longshore/core";
import { groupBy, plural, throwIfAborted } from "@longshore/core/internal";
import { assess } from "@longshore/readiness";
import { at, countAt, listAt, stringAt, timeAt } from "@longshore/readiness/internal";
import type { Cluster, LiveObject } from "../cluster.js";
import { kindKey } from "../objects/identity.js";
import { containersOf } from "./container.js";
import { isWorkload } from "./workload.js";

/** A container that has yet to prove that it stays up. */
export interface UnstableContainer {
  /** Differs for each run. Undefined while the container is down, or its pod could not be read. */
  run: string | undefined;
  /** Milliseconds for which it must still stay up. */
  remaining: number;
  message: string;
}

/** A run that ended sooner than this is taken for a turn of a crash loop. */
const SHORT_RUN = 60_000;
/** Kubernetes cuts its timestamps to whole seconds. */
const TIMESTAMP_PRECISION = 1000;
/** Beyond this many workloads, one list of their namespace's pods is cheaper than a list for each. */
const MAX_SEPARATE_LISTS = 3;

/** Whether an object is ready by its own status, which rests on containers that are meant to keep running. */
export function hasRunningPods(object: LiveObject): boolean {
  const running =
    kindKey(object) === "Pod"
      ? at(object, "status.phase") === "Running"
      : isWorkload(object) && object.kind !== "Job" && at(object, "spec.replicas") !== 0;
  return running && assess(object).status === "ready";
}

/**
 * The unstable containers of each object that {@link hasRunningPods}. An object whose pods we may not list is
 * left out. After any other failure to list them, it counts as unstable.
 */
export async function findUnstableContainers(
  cluster: Pick<Cluster, "list">,
  objects: readonly LiveObject[],
  { stableFor, signal }: { stableFor: number; signal?: AbortSignal },
): Promise<Map<LiveObject, UnstableContainer[]>> {
  const found = new Map<LiveObject, UnstableContainer[]>();
  const inspect = (object: LiveObject, pods: readonly LiveObject[]) =>
    found.set(
      object,
      pods.flatMap((pod) => unstableContainers(pod, stableFor)),
    );

  async function inspectWorkloads(workloads: LiveObject[], labels?: unknown): Promise<void> {
    const { namespace } = workloads[0]?.metadata ?? {};
    const selector = { apiVersion: "v1", kind: "Pod", namespace, fields: { "status.phase": "Running" } };
    const pods = await cluster
      .list({ ...selector, labels: labels as Record<string, string> | undefined }, { signal })
      .catch((error: unknown) => {
        throwIfAborted(signal);
        if (isLongshoreError(error, "KUBE_FORBIDDEN")) return;
        const message = `its pods could not be listed: ${messageOf(error)}`;
        for (const workload of workloads) found.set(workload, [{ run: undefined, remaining: 0, message }]);
      });
    if (!pods) return;
    const byOwner = groupBy(
      pods.filter(({ metadata }) => !metadata.deletionTimestamp),
      ownerKey,
    );
    for (const workload of workloads) inspect(workload, podsOf(workload, byOwner));
  }

  const workloads = objects.filter(({ kind }) => kind !== "Pod");
  for (const object of objects) if (object.kind === "Pod") inspect(object, [object]);
  await Promise.all(
    [...groupBy(workloads, ({ metadata }) => metadata.namespace).values()].flatMap((group) =>
      group.length > MAX_SEPARATE_LISTS
        ? inspectWorkloads(group)
        : group.map((workload) => inspectWorkloads([workload], at(workload, "spec.selector.matchLabels"))),
    ),
  );
  return found;
}

/** A ReplicaSet is named after its owner and the template's hash, which spares listing ReplicaSets. */
function ownerKey(pod: LiveObject): string {
  const { kind, name = "" } = pod.metadata.ownerReferences?.find(({ controller }) => controller) ?? {};
  return `${kind}/${kind === "ReplicaSet" ? name.replace(/-[^-]*$/, "") : name}`;
}

function podsOf(workload: LiveObject, byOwner: Map<string, LiveObject[]>): LiveObject[] {
  const { name, uid } = workload.metadata;
  const owned = (key: string) => byOwner.get(key) ?? [];
  const labelled = (label: string) =>
    owned(`ReplicaSet/${name}`).filter(({ metadata }) => metadata.labels?.[label]);
  if (workload.kind === "Deployment") return labelled("pod-template-hash");
  if (workload.kind === "Rollout") return labelled("rollouts-pod-template-hash");
  const key = workload.kind === "ReplicaSet" ? name.replace(/-[^-]*$/, "") : name;
  return owned(`${workload.kind}/${key}`).filter((pod) =>
    listAt(pod, "metadata.ownerReferences").some((owner) => at(owner, "uid") === uid),
  );
}

/** How far the node's clock is behind the API server's, at least: a kubelet cannot start a pod before it is bound. */
function nodeClockLag(pod: LiveObject): number {
  const scheduled = listAt(pod, "status.conditions").find((entry) => at(entry, "type") === "PodScheduled");
  const boundAt = timeAt(scheduled, "lastTransitionTime") ?? timeAt(pod, "metadata.creationTimestamp") ?? 0;
  return Math.max(0, boundAt - (timeAt(pod, "status.startTime") ?? boundAt));
}

function unstableContainers(pod: LiveObject, stableFor: number): UnstableContainer[] {
  return containersOf(pod).flatMap(({ name, spec, status, longRunning }): UnstableContainer[] => {
    const subject = `container ${name} of pod ${pod.metadata.name}`;
    // The workload's status lags behind its pods'.
    if (!at(status, "state.running"))
      return longRunning ? [{ run: undefined, remaining: 0, message: `${subject} is not running` }] : [];

    const restarts = countAt(status, "restartCount");
    const last = at(status, "lastState.terminated");
    const lastRun = (timeAt(last, "finishedAt") ?? 0) - (timeAt(last, "startedAt") ?? 0);
    const looping = restarts > 0 && last !== undefined && lastRun >= 0 && lastRun < SHORT_RUN;
    if (!looping && at(spec, "readinessProbe")) return [];

    // After a crash, it must get past the point where it ended last time.
    const required = stableFor + (looping ? lastRun : 0);
    const startedAt = timeAt(status, "state.running.startedAt");
    // A node whose clock is ahead of ours reports a start in the future.
    const uptime =
      startedAt === undefined
        ? 0
        : Math.max(0, Date.now() - startedAt - nodeClockLag(pod)) - TIMESTAMP_PRECISION;
    const remaining = required - uptime;
    const why = looping ? `has had ${plural(restarts, "restart")}` : "has no readiness probe";
    const run = `${pod.metadata.uid} ${name} ${restarts} ${stringAt(status, "containerID") ?? ""}`;
    const message = `${subject} ${why}, so it must stay up for ${formatDuration(required)}`;
    return remaining > 0 ? [{ run, remaining, message }] : [];
  });
}
