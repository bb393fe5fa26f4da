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

  const { reason = "", message = "" } = conditions.get("Ready") ?? {};
  // ArtifactFailed is also the reason while a source is fetched for the first time.
  const waiting =
    /Progressing|NotReady$|^HealthCheckCanceled$/.test(reason) ||
    (reason === "ArtifactFailed" && /artifact not found/i.test(message));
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
