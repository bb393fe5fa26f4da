import { conditionsOf, failIfCondition, requireCondition } from "../../conditions.js";
import { at, stringAt } from "../../object.js";
import type { Rule } from "../../rule.js";
import { failed, pending, ready, stuck, type Verdict, worst } from "../../verdict.js";
import { assessCustomResource } from "../generic.js";

const CONFIGURATION =
  /^(Composition(Revision)?|(Cluster)?ProviderConfig(Usage)?|(DeploymentRuntime|Controller|Environment|Store|Image)Config|Lock)$/;

function assessPackage(object: unknown): Verdict {
  const conditions = conditionsOf(object);
  // A package is unhealthy for as long as its pod takes to start.
  return worst([requireCondition(conditions, "Healthy"), requireCondition(conditions, "Installed")]);
}

function assessRevision(revision: unknown): Verdict | undefined {
  if (at(revision, "spec.desiredState") === "Inactive") return ready("Inactive", "kept for a rollback");
  // Before Crossplane 2, these were one condition called Healthy.
  const conditions = conditionsOf(revision);
  if (!conditions.has("RevisionHealthy")) return undefined;
  const hasRuntime = at(revision, "kind") !== "ConfigurationRevision";
  return worst([
    requireCondition(conditions, "RevisionHealthy"),
    hasRuntime ? requireCondition(conditions, "RuntimeHealthy") : undefined,
  ]);
}

/** Operations have no Ready condition. `Synced` is False between the attempts that fail. */
const operationBy = (type: string, whenFalse: typeof stuck) => (operation: unknown) => {
  const conditions = conditionsOf(operation);
  const paused = conditions.get("Synced")?.reason === "ReconcilePaused";
  return worst([
    requireCondition(conditions, type, paused ? pending : whenFalse),
    failIfCondition(conditions, "Synced", "False", paused ? pending : stuck),
  ]);
};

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
  {
    group: "pkg.crossplane.io",
    kind: ["ProviderRevision", "ConfigurationRevision", "FunctionRevision"],
    assess: assessRevision,
  },
  {
    group: "apiextensions.crossplane.io",
    kind: "ManagedResourceDefinition",
    assess: (definition) =>
      at(definition, "spec.state") === "Inactive" ? ready("Inactive", "not activated") : undefined,
  },
  { group: "ops.crossplane.io", kind: "Operation", assess: operationBy("Succeeded", failed) },
  { group: "ops.crossplane.io", kind: "CronOperation", assess: operationBy("Scheduling", stuck) },
  { group: "ops.crossplane.io", kind: "WatchOperation", assess: operationBy("Watching", stuck) },
  { group: "*.crossplane.io", assess: assessResource },
  { group: "*.upbound.io", assess: assessResource },
];
