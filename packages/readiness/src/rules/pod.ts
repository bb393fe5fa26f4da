import { describeCondition, conditionsOf, conditionIs } from "../conditions.js";
import { at, countAt, listAt, stringAt } from "../object.js";
import { failed, pending, ready, stuck, type Verdict, worst } from "../verdict.js";

/** The reasons for which a container waits in the ordinary course of starting. */
const STARTING = new Set(["ContainerCreating", "PodInitializing"]);

export function assessPod(pod: unknown): Verdict {
  const phase = stringAt(pod, "status.phase");
  const main = listAt(pod, "status.containerStatuses");
  const containers = [...listAt(pod, "status.initContainerStatuses"), ...main];
  if (phase === "Succeeded") return ready("Succeeded", "ran to completion");
  if (phase === "Failed") {
    const exit = containers.map(badExit).find(Boolean);
    return failed(
      stringAt(pod, "status.reason") ?? exit?.reason ?? "Failed",
      stringAt(pod, "status.message") ?? exit?.message ?? "the pod failed",
    );
  }
  if (phase === "Unknown") return stuck("NodeUnreachable", "its node does not report");

  const conditions = conditionsOf(pod);
  const isReady = conditions.get("Ready");
  const readyCount = main.filter((container) => at(container, "ready") === true).length;
  const count = `${readyCount} of ${Math.max(main.length, listAt(pod, "spec.containers").length)} containers ready`;
  if (conditionIs(isReady, "True") && readyCount === main.length)
    return ready("Ready", main.length > 0 ? count : "Ready is True");

  const scheduled = conditions.get("PodScheduled");
  if (scheduled?.status === "False")
    return (scheduled.reason === "Unschedulable" ? stuck : pending)(...describeCondition(scheduled));
  const problem = worst(containers.map(containerProblem));
  if (problem) return problem;
  if (main.length === 0) return pending("Starting", "no container has started");
  // Every container is ready, so a readiness gate or the node holds the pod back.
  if (isReady && readyCount === main.length) return pending(...describeCondition(isReady));
  return pending("ContainersNotReady", count);
}

const nameOf = (container: unknown) => `container ${stringAt(container, "name") ?? "(unnamed)"}`;

function containerProblem(container: unknown): Verdict | undefined {
  const reason = stringAt(container, "state.waiting.reason");
  if (reason === undefined || STARTING.has(reason)) return badExit(container);
  const message = `${nameOf(container)}: ${stringAt(container, "state.waiting.message") ?? reason}`;
  return (reason === "InvalidImageName" ? failed : stuck)(reason, message);
}

function badExit(container: unknown): Verdict | undefined {
  const code = countAt(container, "state.terminated.exitCode");
  if (code === 0) return undefined;
  const reason = stringAt(container, "state.terminated.reason") ?? "Error";
  return stuck(reason, `${nameOf(container)} exited with code ${code}`);
}
