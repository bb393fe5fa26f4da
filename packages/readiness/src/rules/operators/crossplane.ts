import { conditionsOf, requireCondition, failIfCondition } from "../../conditions.js";
import { at, stringAt } from "../../object.js";
import type { Rule } from "../../rule.js";
import { pending, stuck, type Verdict, worst } from "../../verdict.js";
import { assessCustomResource } from "../generic.js";

const CONFIGURATION =
  /^(Composition(Revision)?|(Cluster)?ProviderConfig(Usage)?|(DeploymentRuntime|Controller|Environment|Store|Image)Config)$/;

function assessPackage(object: unknown): Verdict {
  const conditions = conditionsOf(object);
  // A package is unhealthy for as long as its pod takes to start.
  return worst([requireCondition(conditions, "Healthy"), requireCondition(conditions, "Installed")]);
}

function assessDefinition(definition: unknown): Verdict {
  const conditions = conditionsOf(definition);
  const offered = at(definition, "spec.claimNames") ? requireCondition(conditions, "Offered") : undefined;
  return worst([requireCondition(conditions, "Established"), offered]);
}

function assessResource(object: unknown): Verdict | undefined {
  if (CONFIGURATION.test(stringAt(object, "kind") ?? "")) return assessCustomResource(object, false);
  const conditions = conditionsOf(object);
  if (!conditions.has("Synced") && !at(object, "spec.forProvider")) return undefined;
  const { reason, message = "" } = conditions.get("Synced") ?? {};
  // A reference resolves only once the other resource is ready, which may take many minutes.
  const waiting = reason === "ReconcilePaused" || message.startsWith("cannot resolve references");
  return worst([
    requireCondition(conditions, "Ready"),
    // Ready alone stays True while an update is being refused.
    requireCondition(conditions, "Synced", waiting ? pending : stuck),
    failIfCondition(conditions, "LastAsyncOperation", "False"),
    failIfCondition(conditions, "AsyncOperation", "False", pending),
  ]);
}

export const crossplaneRules: Rule[] = [
  { group: "pkg.crossplane.io", kind: ["Provider", "Configuration", "Function"], assess: assessPackage },
  { group: "apiextensions.crossplane.io", kind: "CompositeResourceDefinition", assess: assessDefinition },
  { group: "*.crossplane.io", assess: assessResource },
  { group: "*.upbound.io", assess: assessResource },
];
