import { describe } from "vitest";
import { conditions, kindOf, verdicts } from "../../../test/cases.js";

describe("External Secrets", () => {
  const secret = kindOf("external-secrets.io/v1", "ExternalSecret", { refreshInterval: "1h0m0s" });
  const synced = (generation: number, condition = "Ready=True SecretSynced") => ({
    ...conditions(condition),
    syncedResourceVersion: `${generation}-3fa9`,
  });
  const store = kindOf("external-secrets.io/v1", "SecretStore");
  verdicts([
    ["with no status", secret(), "pending"],
    ["synced", secret(synced(2)), "ready"],
    ["synced before its last edit", secret(synced(1)), "pending", "generation 2"],
    ["whose edit cannot be synced", secret(synced(1, "Ready=False SecretSyncedError")), "stuck"],
    ["edited, and created only once", secret(synced(1), { refreshPolicy: "CreatedOnce" }), "ready"],
    ["edited, and never refreshed", secret(synced(1), { refreshInterval: "0s" }), "ready"],
    [
      "edited, and refreshed on change",
      secret(synced(1), { refreshPolicy: "OnChange", refreshInterval: "0" }),
      "pending",
    ],
    ["with no Secret to merge into", secret(synced(2, "Ready=True SecretMissing")), "pending"],
    [
      "pushed before its last edit",
      kindOf("external-secrets.io/v1alpha1", "PushSecret")(synced(1, "Ready=True Synced"), {
        refreshInterval: "0s",
      }),
      "pending",
    ],
    [
      "that fails in a namespace",
      kindOf("external-secrets.io/v1", "ClusterExternalSecret")(conditions("Ready=False")),
      "stuck",
    ],
    ["validated", store({ ...conditions("Ready=True Valid"), capabilities: "ReadWrite" }), "ready"],
    ["that cannot log in", store(conditions("Ready=False InvalidProviderConfig")), "stuck"],
  ]);
});

describe("Vault Secrets Operator", () => {
  const secret = kindOf("secrets.hashicorp.com/v1beta1", "VaultStaticSecret");
  const reported = (status: string, generation = 2) => ({
    ...conditions(
      `SecretSynced=${status} Synced @${generation}: from kv/web`,
      `Healthy=${status} @${generation}`,
      `Ready=${status} Ready @${generation}`,
    ),
    lastGeneration: generation,
  });
  verdicts([
    ["with no status", secret(), "pending"],
    ["synced", secret(reported("True")), "ready"],
    ["synced before its last edit", secret(reported("True", 1)), "pending"],
    ["that cannot be read", secret(reported("False")), "stuck", "from kv/web"],
    ["synced by an operator that has no conditions", secret({ lastGeneration: 2, secretMAC: "x" }), "ready"],
    ["that such an operator has yet to sync", secret({ lastGeneration: 1 }), "pending"],
    [
      "that was refused",
      kindOf(
        "secrets.hashicorp.com/v1beta1",
        "VaultPKISecret",
      )({ lastGeneration: 2, valid: false, error: "VaultClientError" }),
      "stuck",
    ],
  ]);
});
