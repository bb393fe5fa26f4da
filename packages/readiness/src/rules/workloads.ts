import { describeCondition, conditionsOf, failIfCondition, conditionIs } from "../conditions.js";
import { at, countAt, lastWriteTime, numberAt, stringAt } from "../object.js";
import { failed, noStatus, pending, ready, stuck, type Verdict } from "../verdict.js";

/** These controllers always write `observedGeneration`. Until they have, all counters are 0 and prove nothing. */
export function unobserved(object: unknown): Verdict | undefined {
  if (countAt(object, "status.observedGeneration") > 0) return undefined;
  // An object that was written out by hand may have no generations at all.
  const counted = at(object, "status.replicas") ?? at(object, "status.desiredNumberScheduled");
  if (at(object, "metadata.generation") === undefined && counted !== undefined) return undefined;
  return noStatus();
}

/** Pending while a counter of the status is below what is wanted. */
export function tooFew(
  object: unknown,
  counter: string,
  wanted: number,
  state: "updated" | "ready" | "available",
  noun = "replicas",
): Verdict | undefined {
  const count = countAt(object, `status.${counter}`);
  const reason = state === "updated" ? "Updating" : "Unavailable";
  return count < wanted ? pending(reason, `${count} of ${wanted} ${noun} ${state}`) : undefined;
}

/** Pending while there are more replicas than wanted. */
export function tooMany(object: unknown, wanted: number): Verdict | undefined {
  const extra = countAt(object, "status.replicas") - wanted;
  if (extra <= 0) return undefined;
  return pending("ScalingDown", `${extra} old ${extra === 1 ? "replica" : "replicas"} still to stop`);
}

export const desiredReplicas = (object: unknown): number => numberAt(object, "spec.replicas") ?? 1;

export const allAvailable = (count: number, noun = "replicas"): Verdict =>
  ready("Available", `${count} of ${count} ${noun} available`);

function replicaFailure(object: unknown): Verdict | undefined {
  return failIfCondition(conditionsOf(object), "ReplicaFailure", "True");
}

/** Old replicas stay until the new ones are available, so their number alone would point at the wrong pods. */
function oldReplicas(deployment: unknown, desired: number): Verdict | undefined {
  const old = tooMany(deployment, desired);
  const short = tooFew(deployment, "availableReplicas", countAt(deployment, "status.replicas"), "available");
  return old && short ? pending(old.reason, `${short.message}, and ${old.message}`) : old;
}

export function assessDeployment(deployment: unknown): Verdict {
  const unseen = unobserved(deployment);
  if (unseen) return unseen;
  const desired = desiredReplicas(deployment);
  const updating =
    tooFew(deployment, "updatedReplicas", desired, "updated") ?? oldReplicas(deployment, desired);
  const unfinished = updating ?? tooFew(deployment, "availableReplicas", desired, "available");
  if (!unfinished) return allAvailable(desired);

  const progressing = conditionsOf(deployment).get("Progressing");
  if (at(deployment, "spec.paused") === true) {
    if (updating) return pending("Paused", `the rollout is paused: ${updating.message}`);
  } else if (conditionIs(progressing, "False")) {
    const [reason, message] = describeCondition(progressing);
    // After a rollback the condition outlives the rollout that it is about, until the first pod comes or goes.
    const final = reason === "ProgressDeadlineExceeded" && !specChangedSince(deployment, progressing.updated);
    const verdict = final ? failed : stuck;
    return verdict(reason, `${unfinished.message}; ${message}`);
  }
  return replicaFailure(deployment) ?? unfinished;
}

const specChangedSince = (object: unknown, time = Infinity) => lastWriteTime(object, "spec") >= time;

/** How many pods the controller will update. With OnDelete none, so only a person can finish an update. */
function dueForUpdate(set: unknown, desired: number): number {
  if (stringAt(set, "spec.updateStrategy.type") === "OnDelete") return 0;
  return Math.max(0, desired - countAt(set, "spec.updateStrategy.rollingUpdate.partition"));
}

export function assessStatefulSet(set: unknown): Verdict {
  const desired = desiredReplicas(set);
  const toUpdate = dueForUpdate(set, desired);
  const switched = at(set, "status.currentRevision") === at(set, "status.updateRevision");
  return (
    unobserved(set) ??
    tooFew(set, "updatedReplicas", toUpdate, "updated") ??
    tooMany(set, desired) ??
    tooFew(set, "readyReplicas", desired, "ready") ??
    (countAt(set, "spec.minReadySeconds") > 0
      ? tooFew(set, "availableReplicas", desired, "available")
      : undefined) ??
    (toUpdate === desired && desired > 0 && !switched
      ? pending("Updating", "the new revision is not yet the current one")
      : allAvailable(desired))
  );
}

export function assessDaemonSet(set: unknown): Verdict {
  const desired = countAt(set, "status.desiredNumberScheduled");
  return (
    unobserved(set) ??
    tooFew(set, "updatedNumberScheduled", dueForUpdate(set, desired), "updated", "pods") ??
    tooFew(set, "numberReady", desired, "ready", "pods") ??
    tooFew(set, "numberAvailable", desired, "available", "pods") ??
    (desired === 0 ? ready("NoNodes", "no node is meant to run it") : allAvailable(desired, "pods"))
  );
}

/** Also for a ReplicationController, whose status is the same. */
export function assessReplicaSet(set: unknown): Verdict {
  const desired = desiredReplicas(set);
  return (
    unobserved(set) ??
    replicaFailure(set) ??
    tooMany(set, desired) ??
    tooFew(set, "readyReplicas", desired, "ready") ??
    tooFew(set, "availableReplicas", desired, "available") ??
    allAvailable(desired)
  );
}

export function assessJob(job: unknown): Verdict {
  const conditions = conditionsOf(job);
  // FailureTarget comes first, while the pods are still being stopped, and is never taken back.
  const failure = [conditions.get("Failed"), conditions.get("FailureTarget")].find((found) =>
    conditionIs(found, "True"),
  );
  if (failure) return failed(failure.reason ?? "Failed", failure.message ?? describeCondition(failure)[1]);

  const wanted = numberAt(job, "spec.completions") ?? 1;
  const done = `${countAt(job, "status.succeeded")} of ${wanted} completions`;
  if (conditionIs(conditions.get("Complete"), "True")) return ready("Complete", "ran to completion");
  if (at(job, "spec.suspend") === true) return pending("Suspended", `suspended at ${done}`);
  const failures = countAt(job, "status.failed");
  return pending("Running", failures > 0 ? `${done}, ${failures} failed` : done);
}

/** A CronJob is only a schedule, and its first run may be a month away. */
export function assessCronJob(cronJob: unknown): Verdict {
  return at(cronJob, "spec.suspend") === true
    ? ready("Suspended", "suspended")
    : ready("Scheduled", "scheduled");
}
