import { conditionsOf, requireCondition, failIfCondition } from "../../conditions.js";
import { at, stringAt } from "../../object.js";
import type { Rule } from "../../rule.js";
import { failed, pending, ready, stuck, type Verdict, worst } from "../../verdict.js";
import { describePhase } from "../generic.js";

function assessFlux(object: unknown): Verdict {
  const kind = stringAt(object, "kind");
  const conditions = conditionsOf(object);
  // No controller reconciles these.
  const isStatic =
    kind === "HelmRepository" ? at(object, "spec.type") === "oci" : kind === "Alert" || kind === "Provider";
  if (isStatic && !conditions.has("Ready")) return ready("Exists", "exists");

  const waiting = /Progressing|NotReady$/.test(conditions.get("Ready")?.reason ?? "");
  const verdict = worst([
    requireCondition(conditions, "Ready", waiting ? pending : stuck),
    failIfCondition(conditions, "Stalled", "True", failed),
    failIfCondition(conditions, "Reconciling", "True", pending),
  ]);
  const suspended = at(object, "spec.suspend") === true && verdict.status === "pending";
  return suspended ? pending("Suspended", `suspended; ${verdict.message}`) : verdict;
}

function assessCanary(canary: unknown): Verdict {
  const phase = stringAt(canary, "status.phase");
  const verdict =
    phase === "Initialized" || phase === "Succeeded" ? ready : phase === "Failed" ? failed : pending;
  return verdict(...describePhase(canary, "status.phase"));
}

export const fluxRules: Rule[] = [
  { group: "*.toolkit.fluxcd.io", assess: assessFlux },
  { group: "flagger.app", kind: "Canary", assess: assessCanary },
];
