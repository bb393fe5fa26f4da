import { conditionsOf, requireCondition } from "../../conditions.js";
import { at, stringAt } from "../../object.js";
import type { Rule } from "../../rule.js";
import { failed, pending, type Verdict, worst } from "../../verdict.js";
import { assessCustomResource, describePhase } from "../generic.js";
import { allAvailable, desiredReplicas, tooFew, tooMany, unobserved } from "../workloads.js";

/** The contract of Cluster API keeps these fields for errors that no retry can fix. */
function terminal(object: unknown): Verdict | undefined {
  const [reason, message] = [
    stringAt(object, "status.failureReason"),
    stringAt(object, "status.failureMessage"),
  ];
  if (reason ?? message) return failed(reason ?? "Failed", message ?? "has failed");
  return at(object, "status.phase") === "Failed"
    ? failed(...describePhase(object, "status.phase"))
    : undefined;
}

/** A Cluster is `Provisioned` before its control plane is up, and a Machine before it is a node. */
const inPhase = (phase: string) => (object: unknown) => {
  const conditions = conditionsOf(object);
  return worst([
    // `Available` took over from `Ready` in v1beta2.
    requireCondition(conditions, conditions.has("Available") ? "Available" : "Ready"),
    terminal(object),
    at(object, "status.phase") === phase ? undefined : pending(...describePhase(object, "status.phase")),
    assessCustomResource(object, false),
  ]);
};

function assessMachines(set: unknown): Verdict {
  const desired = desiredReplicas(set);
  const beta1 = stringAt(set, "apiVersion")?.endsWith("/v1beta1") ?? false;
  // A MachineSet never replaces its machines. In v1beta1 a MachinePool does not count the updated ones.
  const rolls = at(set, "kind") !== "MachineSet" && !(beta1 && at(set, "kind") === "MachinePool");
  const status = { ...(at(set, "status") as object), ...(!rolls && { upToDateReplicas: undefined }) };
  const counted =
    rolls && (at(set, "kind") !== "MachinePool" || at(set, "status.upToDateReplicas") !== undefined);
  return (
    terminal(set) ??
    unobserved(set) ??
    worst([
      tooFew(
        set,
        beta1 ? "updatedReplicas" : "upToDateReplicas",
        counted ? desired : 0,
        "updated",
        "machines",
      ) ??
        tooMany(set, desired) ??
        tooFew(set, "readyReplicas", desired, "ready", "machines") ??
        allAvailable(desired, "machines"),
      desired > 0 ? assessCustomResource({ ...(set as object), status }, false) : undefined,
    ])
  );
}

function assessOther(object: unknown): Verdict | undefined {
  const configures =
    /Template$|Identity$|^(ClusterClass|MachineHealthCheck|MachineDrainRule|ClusterResourceSetBinding|IPAddress)$/.test(
      stringAt(object, "kind") ?? "",
    );
  // In the v1beta2 contract these flags replace `status.ready`, and a provider need not have conditions.
  const initialized = ["provisioned", "dataSecretCreated"].some(
    (flag) => at(object, `status.initialization.${flag}`) === true,
  );
  return terminal(object) ?? (configures || initialized ? assessCustomResource(object, false) : undefined);
}

export const clusterApiRules: Rule[] = [
  { group: "cluster.x-k8s.io", kind: "Cluster", assess: inPhase("Provisioned") },
  { group: "cluster.x-k8s.io", kind: "Machine", assess: inPhase("Running") },
  {
    group: "cluster.x-k8s.io",
    kind: ["MachineDeployment", "MachineSet", "MachinePool"],
    assess: assessMachines,
  },
  { group: "controlplane.cluster.x-k8s.io", kind: "KubeadmControlPlane", assess: assessMachines },
  {
    group: "runtime.cluster.x-k8s.io",
    kind: "ExtensionConfig",
    assess: (config) => requireCondition(conditionsOf(config), "Discovered"),
  },
  { group: "cluster.x-k8s.io", assess: assessOther },
  { group: "*.cluster.x-k8s.io", assess: assessOther },
];
