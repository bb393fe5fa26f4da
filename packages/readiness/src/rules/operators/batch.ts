// Operators that queue and run batch jobs.
import { conditionIs, conditionsOf, describeCondition, failIfCondition } from "../../conditions.js";
import { at, stringAt } from "../../object.js";
import type { Rule } from "../../rule.js";
import { failed, noStatus, pending, ready, stuck, type Verdict } from "../../verdict.js";
import { assessPhase } from "../generic.js";

function assessSpark(application: unknown): Verdict {
  const state = stringAt(application, "status.applicationState.state");
  if (state === undefined) return noStatus();
  // A streaming application is restarted whenever it ends, so it never completes.
  const goal = at(application, "spec.restartPolicy.type") === "Always" ? "RUNNING" : "COMPLETED";
  const verdict = assessPhase(application, "status.applicationState.state", goal, /FAIL/);
  if (verdict.status !== "stuck") return verdict;
  const error = stringAt(application, "status.applicationState.errorMessage");
  // After FAILING and SUBMISSION_FAILED, the restart policy may allow another attempt.
  return (state === "FAILED" ? failed : stuck)(
    verdict.reason,
    `${verdict.message}${error ? `: ${error}` : ""}`,
  );
}

/** The controller writes no status while it is suspended. */
function assessSparkSchedule(schedule: unknown): Verdict {
  return at(schedule, "spec.suspend") === true
    ? ready("Suspended", "suspended")
    : assessPhase(schedule, "status.scheduleState", "Scheduled", /^Failed/);
}

/** It runs once, like a Job, and has no condition while it does. */
function assessJobSet(set: unknown): Verdict {
  const conditions = conditionsOf(set);
  const completed = conditions.get("Completed");
  if (conditionIs(completed, "True")) return ready(...describeCondition(completed));
  return (
    failIfCondition(conditions, "Failed", "True", failed) ??
    failIfCondition(conditions, "Suspended", "True", pending) ??
    pending("Running", "its Jobs have not completed")
  );
}

/** A queue that is stopped on purpose is as it should be. */
function assessQueue(queue: unknown): Verdict | undefined {
  const active = conditionsOf(queue).get("Active");
  const held = stringAt(queue, "spec.stopPolicy")?.startsWith("Hold");
  if (!held || !conditionIs(active, "False") || active.reason !== "Stopped") return undefined;
  return ready("Stopped", "stopped by its stopPolicy");
}

export const batchRules: Rule[] = [
  { group: "sparkoperator.k8s.io", kind: "SparkApplication", assess: assessSpark },
  { group: "sparkoperator.k8s.io", kind: "ScheduledSparkApplication", assess: assessSparkSchedule },
  { group: "jobset.x-k8s.io", kind: "JobSet", assess: assessJobSet },
  { group: "kueue.x-k8s.io", kind: ["ClusterQueue", "LocalQueue"], assess: assessQueue },
];
