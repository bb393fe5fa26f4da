import { conditionsOf, requireCondition } from "../../conditions.js";
import { at } from "../../object.js";
import type { Rule } from "../../rule.js";
import { failed, noStatus, pending, stuck, type Verdict } from "../../verdict.js";

/** Knative says Unknown while it works, so False is an error. Ready summarises all other conditions. */
function assessKnative(object: unknown): Verdict | undefined {
  const conditions = conditionsOf(object);
  if (!conditions.has("Ready")) return undefined;
  const unobserved = at(object, "metadata.generation") && !at(object, "status.observedGeneration");
  // But the operator that installs Knative says False while its Deployments start.
  const starting = /^(NotReady|Installing)$/.test(conditions.get("Ready")?.reason ?? "");
  return unobserved ? noStatus() : requireCondition(conditions, "Ready", starting ? pending : stuck);
}

export const knativeRules: Rule[] = [
  { group: "*.knative.dev", assess: assessKnative },
  {
    group: "tekton.dev",
    kind: ["TaskRun", "PipelineRun", "CustomRun"],
    assess: (run) => requireCondition(conditionsOf(run), "Succeeded", failed),
  },
  // Tekton's operator gives the reason Error for as long as a component is starting.
  { group: "operator.tekton.dev", assess: (component) => requireCondition(conditionsOf(component), "Ready") },
];
