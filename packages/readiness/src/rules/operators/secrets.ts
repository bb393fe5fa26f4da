// Operators that copy secrets from a store into the cluster.
import { conditionsOf, describeCondition, requireCondition } from "../../conditions.js";
import { at, countAt, numberAt, stringAt } from "../../object.js";
import type { Rule } from "../../rule.js";
import { inconclusive, noStatus, pending, stuck, type Verdict, worst } from "../../verdict.js";
import { assessCustomResource } from "../generic.js";

function notYetSynced(object: unknown, synced: number): Verdict | undefined {
  const generation = countAt(object, "metadata.generation");
  return synced < generation
    ? inconclusive("StaleStatus", `generation ${generation} is not synced yet`)
    : undefined;
}

/** Whether an edit of an ExternalSecret is left unsynced on purpose. */
function syncsOnce(secret: unknown): boolean {
  const policy = stringAt(secret, "spec.refreshPolicy") ?? "Periodic";
  const never = /^[0hms]+$/.test(stringAt(secret, "spec.refreshInterval") ?? "");
  return (
    at(secret, "kind") === "ExternalSecret" && (policy === "CreatedOnce" || (policy === "Periodic" && never))
  );
}

/** There is no observedGeneration, but `syncedResourceVersion` is the generation, a dash and a hash. */
function assessExternalSecret(secret: unknown): Verdict {
  const conditions = conditionsOf(secret);
  const summary = conditions.get("Ready");
  // With the creation policy Merge, Ready is True although there is no Secret to merge into.
  if (summary && /^(Secret|Resource)Missing$/.test(summary.reason ?? ""))
    return pending(...describeCondition(summary));
  const [synced] = /^\d+(?=-)/.exec(stringAt(secret, "status.syncedResourceVersion") ?? "") ?? [];
  return worst([
    requireCondition(conditions, "Ready", stuck),
    synced === undefined || syncsOnce(secret) ? undefined : notYetSynced(secret, Number(synced)),
  ]);
}

/** Older versions of the Vault Secrets Operator have no conditions, and only write `lastGeneration`. */
function assessVaultSecret(secret: unknown): Verdict {
  const conditions = conditionsOf(secret);
  const general = assessCustomResource(secret, false);
  // The reason is Ready whether it is or not, and only SecretSynced has the error.
  if (conditions.has("Ready"))
    return worst([
      general,
      ...["SecretSynced", "Ready"]
        .filter((type) => conditions.has(type))
        .map((type) => requireCondition(conditions, type, stuck)),
    ]);
  const synced = numberAt(secret, "status.lastGeneration");
  return worst([general, synced === undefined ? noStatus() : notYetSynced(secret, synced)]);
}

export const secretRules: Rule[] = [
  {
    group: "external-secrets.io",
    kind: ["ExternalSecret", "PushSecret", "ClusterExternalSecret", "ClusterPushSecret"],
    assess: assessExternalSecret,
  },
  {
    group: "secrets.hashicorp.com",
    kind: ["VaultStaticSecret", "VaultDynamicSecret", "VaultPKISecret", "HCPVaultSecretsApp"],
    assess: assessVaultSecret,
  },
];
