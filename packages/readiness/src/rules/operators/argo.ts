import { conditionsOf, failIfCondition, requireCondition } from "../../conditions.js";
import { annotationOf, at, lastWriteTime, listAt, stringAt } from "../../object.js";
import type { Rule } from "../../rule.js";
import { failed, inconclusive, noStatus, pending, ready, stuck, type Verdict, worst } from "../../verdict.js";
import { describePhase } from "../generic.js";
import { allAvailable, desiredReplicas, tooFew } from "../workloads.js";

function assessRollout(rollout: unknown): Verdict {
  if (at(rollout, "status.observedGeneration") === undefined) return noStatus();
  const workload = annotationOf(rollout, "rollout.argoproj.io/workload-generation");
  if (at(rollout, "spec.workloadRef") && workload !== stringAt(rollout, "status.workloadObservedGeneration"))
    return pending("StaleStatus", "the controller has not yet seen the referenced workload's new spec");

  // A promotion clears the pause conditions, and the phase follows later.
  if (
    at(rollout, "status.controllerPause") === true &&
    listAt(rollout, "status.pauseConditions").length === 0
  )
    return pending("Progressing", "the controller has not yet resumed the rollout");

  const phase = stringAt(rollout, "status.phase");
  if (phase === undefined) return byCounters(rollout);
  const described = describePhase(rollout, "status.phase");
  if (phase !== "Degraded") return (phase === "Healthy" ? ready : pending)(...described);
  // An invalid spec is often a Service that is yet to be applied. An abort or a missed deadline needs a person.
  return failIfCondition(conditionsOf(rollout), "InvalidSpec", "True") ?? failed(...described);
}

/** Before version 1.0 there is no phase. */
function byCounters(rollout: unknown): Verdict {
  const desired = desiredReplicas(rollout);
  const stable = stringAt(rollout, "status.stableRS");
  const promoted = stable !== undefined && stable === at(rollout, "status.currentPodHash");
  return (
    (at(rollout, "status.abort") === true
      ? failed("RolloutAborted", "the rollout was aborted")
      : undefined) ??
    tooFew(rollout, "updatedReplicas", desired, "updated") ??
    tooFew(rollout, "availableReplicas", desired, "available") ??
    (promoted ? allAvailable(desired) : pending("Progressing", "the new revision is not promoted yet"))
  );
}

function assessRun(run: unknown): Verdict {
  const phase = stringAt(run, "status.phase");
  if (phase === undefined) return noStatus();
  const described = describePhase(run, "status.phase");
  if (phase === "Succeeded" || phase === "Successful") return ready(...described);
  return (phase === "Failed" || phase === "Error" ? failed : phase === "Inconclusive" ? stuck : pending)(
    ...described,
  );
}

/** It is only a schedule, like a CronJob. An error is that of its last run, and only the next run clears it. */
function assessCronWorkflow(cron: unknown): Verdict {
  const conditions = conditionsOf(cron);
  const edited = lastWriteTime(cron, "spec") > lastWriteTime(cron, "status");
  const error = edited
    ? undefined
    : (failIfCondition(conditions, "SpecError", "True") ??
      failIfCondition(conditions, "SubmissionError", "True"));
  if (error) return error;
  return at(cron, "status.phase") === "Stopped"
    ? ready("Stopped", "stopped by its stopStrategy")
    : ready("Scheduled", "scheduled");
}

/** Argo Events has a condition for each step, and none that summarises them. */
const assessEvents =
  (...steps: string[]) =>
  (object: unknown): Verdict => {
    const conditions = conditionsOf(object);
    const waiting = /^EventBusNot(Found|Ready)$/.test(conditions.get("Deployed")?.reason ?? "");
    return worst([
      requireCondition(conditions, "Deployed", waiting ? pending : stuck),
      ...steps.map((type) => requireCondition(conditions, type, stuck)),
    ]);
  };

function assessApplication(application: unknown): Verdict {
  // These conditions have no status: to be listed is to hold.
  const error = listAt(application, "status.conditions").find((entry) =>
    stringAt(entry, "type")?.endsWith("Error"),
  );
  if (error) return stuck(stringAt(error, "type") ?? "Error", stringAt(error, "message") ?? "has an error");
  const [health, sync, operation] = ["health.status", "sync.status", "operationState.phase"].map((field) =>
    stringAt(application, `status.${field}`),
  );
  if (health === undefined || sync === undefined) return noStatus();
  // It keeps no observedGeneration, but it does say which sources it has compared.
  const compared = at(application, "status.sync.comparedTo");
  const [sources, seen] = [sourcesOf(at(application, "spec")), sourcesOf(compared)];
  if (compared && (sources.length !== seen.length || !isWithin(sources, seen)))
    return inconclusive("StaleStatus", "the controller has not yet compared the new source");
  const message = `health is ${health}, sync is ${sync}`;
  if (operation === "Running" || at(application, "operation")) return pending("Syncing", message);
  if (sync !== "Synced" && (operation === "Failed" || operation === "Error"))
    return stuck("SyncFailed", stringAt(application, "status.operationState.message") ?? message);
  if (health === "Degraded") return stuck(health, message);
  if (health !== "Healthy") return pending(health, message);
  return (sync === "Synced" ? ready : pending)(sync, message);
}

function sourcesOf(holder: unknown): unknown[] {
  const several = listAt(holder, "sources");
  return several.length > 0 ? several : [at(holder, "source")];
}

/** Whether `copy` has all that `value` sets. Go leaves empty values out, and a patch may leave old keys in. */
function isWithin(value: unknown, copy: unknown): boolean {
  if (!value) return !copy || value === undefined || value === null;
  if (typeof value !== "object") return value === copy;
  return Object.entries(value).every(([key, part]) =>
    isWithin(part, (copy as Record<string, unknown> | null | undefined)?.[key]),
  );
}

export const argoRules: Rule[] = [
  { group: "argoproj.io", kind: "Rollout", assess: assessRollout },
  { group: "argoproj.io", kind: ["Workflow", "AnalysisRun", "Experiment"], assess: assessRun },
  { group: "argoproj.io", kind: "CronWorkflow", assess: assessCronWorkflow },
  { group: "argoproj.io", kind: "EventBus", assess: assessEvents("Configured") },
  { group: "argoproj.io", kind: "EventSource", assess: assessEvents("SourcesProvided") },
  { group: "argoproj.io", kind: "Sensor", assess: assessEvents("DependenciesProvided", "TriggersProvided") },
  { group: "argoproj.io", kind: "Application", assess: assessApplication },
];
