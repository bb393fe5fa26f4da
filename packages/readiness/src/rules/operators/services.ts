// Operators that keep their state where the general rule does not look.
import {
  conditionIs,
  conditionsOf,
  describeCondition,
  failIfCondition,
  requireCondition,
} from "../../conditions.js";
import { annotationOf, at, countAt, listAt, numberAt, stringAt } from "../../object.js";
import type { Rule } from "../../rule.js";
import { failed, inconclusive, noStatus, pending, ready, stuck, type Verdict, worst } from "../../verdict.js";
import { assessCustomResource, assessPhase, describePhase } from "../generic.js";
import {
  allAvailable,
  assessDaemonSet,
  assessStatefulSet,
  desiredReplicas,
  tooFew,
  tooMany,
  unobserved,
} from "../workloads.js";

/** `DEPLOYED` only says that the job was submitted. */
function assessFlink(object: unknown): Verdict {
  const place = "status.lifecycleState";
  if (stringAt(object, place) === "ROLLED_BACK") return failed(...describePhase(object, place));
  const error = stringAt(object, "status.error");
  const wanted = at(object, "spec.job.state") === "suspended" ? "SUSPENDED" : "STABLE";
  return error ? stuck("Error", error) : assessPhase(object, place, wanted, /FAILED/);
}

function assessCollector(collector: unknown): Verdict {
  const mode = stringAt(collector, "spec.mode");
  const refused = failIfCondition(conditionsOf(collector), "Ready", "False");
  if (refused) return refused;
  if (mode === "sidecar") return ready("Exists", "exists, for pods to ask for");
  const [, up, all] = /^(\d+)\/(\d+)$/.exec(stringAt(collector, "status.scale.statusReplicas") ?? "") ?? [];
  if (up === undefined || all === undefined) return noStatus();
  const least = mode === "daemonset" ? 0 : Math.min(1, numberAt(collector, "spec.replicas") ?? 1);
  const message = `${up} of ${all} replicas ready`;
  return up === all && Number(up) >= least ? ready("Available", message) : pending("Unavailable", message);
}

/** Each stage reports its own success. */
function assessGrafana(grafana: unknown): Verdict {
  const stage = stringAt(grafana, "status.stage");
  if (stage === undefined) return noStatus();
  if (at(grafana, "status.stageStatus") === "failed")
    return stuck(
      "Failed",
      `stage ${stage} failed: ${stringAt(grafana, "status.lastMessage") ?? "no message"}`,
    );
  const done = stage === "complete" && at(grafana, "status.stageStatus") === "success";
  return (done ? ready : pending)(...describePhase(grafana, "status.stage"));
}

/** The phase stays `Ready` whatever becomes of the data. Many clusters that work well have a warning. */
function assessCeph(cluster: unknown): Verdict {
  const broken = at(cluster, "status.ceph.health") === "HEALTH_ERR";
  return broken ? stuck(...describePhase(cluster, "status.ceph.health")) : assessCustomResource(cluster);
}

/** Each of Gatekeeper's pods reports on a template or a constraint. */
function assessGatekeeper(object: unknown): Verdict {
  const generation = numberAt(object, "metadata.generation") ?? 0;
  const verdicts = listAt(object, "status.byPod").map((report) => {
    if (countAt(report, "observedGeneration") < generation)
      return inconclusive("StaleStatus", `a pod of Gatekeeper has not yet seen generation ${generation}`);
    const error = stringAt(listAt(report, "errors")[0], "message");
    if (error) return stuck("Error", error);
    const inForce = at(report, "enforced") === true || at(object, "status.created") === true;
    return inForce ? ready("Enforced", "in force") : pending("Pending", "not in force yet");
  });
  return worst(verdicts) ?? noStatus();
}

/** A machine that is meant to be off is as it should be, like a Deployment that is scaled to zero. */
function assessVirtualMachine(machine: unknown): Verdict | undefined {
  const off = at(machine, "spec.running") === false || at(machine, "spec.runStrategy") === "Halted";
  if (off) return assessPhase(machine, "status.printableStatus", "Stopped", /Err/);
  if (/Err|BackOff/.test(stringAt(machine, "status.printableStatus") ?? ""))
    return stuck(...describePhase(machine, "status.printableStatus"));
  const idle =
    at(machine, "spec.runStrategy") === "Manual" && at(machine, "status.printableStatus") === "Stopped";
  return idle ? ready("Stopped", "stopped until it is started by hand") : undefined;
}

/** Pods are updated in place, so one that is counted as updated and another as ready prove nothing together. */
function assessCloneSet(set: unknown): Verdict {
  const desired = desiredReplicas(set);
  const partitioned =
    at(set, "spec.updateStrategy.partition") ?? at(set, "spec.updateStrategy.rollingUpdate.partition");
  const toUpdate = partitioned ? countAt(set, "status.expectedUpdatedReplicas") : desired;
  return (
    unobserved(set) ??
    tooFew(set, "updatedReadyReplicas", toUpdate, "updated") ??
    tooMany(set, desired) ??
    tooFew(set, "availableReplicas", desired, "available") ??
    allAvailable(desired)
  );
}

function assessSidecarSet(set: unknown): Verdict {
  const matched = countAt(set, "status.matchedPods");
  const holdsBack = ["partition", "paused", "selector"].some((field) =>
    at(set, `spec.updateStrategy.${field}`),
  );
  const toUpdate = holdsBack || at(set, "spec.updateStrategy.type") === "NotUpdate" ? 0 : matched;
  return (
    unobserved(set) ??
    tooFew(set, "updatedPods", toUpdate, "updated", "pods") ??
    ready("Injected", `matches ${matched} pods`)
  );
}

/** The state does not follow every change, so the conditions and the worker count are read too. */
function assessRayCluster(cluster: unknown): Verdict {
  if (at(cluster, "spec.suspend") === true)
    return assessPhase(cluster, "status.state", "suspended", /^failed$/);
  const conditions = conditionsOf(cluster);
  return worst([
    assessPhase(cluster, "status.state", "ready", /^failed$/),
    failIfCondition(conditions, "ReplicaFailure", "True"),
    failIfCondition(conditions, "HeadPodReady", "False", pending),
    tooFew(
      cluster,
      "readyWorkerReplicas",
      countAt(cluster, "status.desiredWorkerReplicas"),
      "ready",
      "workers",
    ),
  ]);
}

/** A job that has failed may be retried, and one that cannot be submitted has no status of its own. */
function assessRayJob(job: unknown): Verdict | undefined {
  const state = stringAt(job, "status.jobDeploymentStatus");
  if (state === undefined || (state === "Complete" && at(job, "status.jobStatus") === "SUCCEEDED"))
    return undefined;
  if (state === "Complete") return failed(...describePhase(job, "status.jobStatus"));
  return (state.endsWith("Failed") ? failed : pending)(...describePhase(job, "status.jobDeploymentStatus"));
}

/** The health is that of the running servers, and says nothing of a change that is being refused. */
function assessMinio(tenant: unknown): Verdict {
  const refused = /not controlled|already exists|not set|Not Allowed/;
  const healthy = at(tenant, "status.healthStatus") === "green";
  return worst([
    assessPhase(tenant, "status.currentState", "Initialized", refused),
    healthy ? undefined : pending(...describePhase(tenant, "status.healthStatus")),
  ]);
}

/** A proposal is all that is asked for until someone approves it. */
function assessRebalance(rebalance: unknown): Verdict | undefined {
  const approved =
    annotationOf(rebalance, "strimzi.io/rebalance") === "approve" ||
    annotationOf(rebalance, "strimzi.io/rebalance-auto-approval") === "true";
  const conditions = conditionsOf(rebalance);
  const state = ["ProposalReady", "PendingProposal", "Rebalancing", "Stopped"].find((type) =>
    conditions.has(type),
  );
  if (state === undefined) return undefined;
  return (state === "ProposalReady" && !approved ? ready : pending)(state, `is in the state ${state}`);
}

/** Kyverno's CEL policies keep their conditions, and a flag that summarises them, one level down. */
function assessKyvernoPolicy(policy: unknown): Verdict {
  const conditions = conditionsOf(policy, at(policy, "status.conditionStatus"));
  const flag = at(policy, "status.conditionStatus.ready");
  if (flag === undefined) return noStatus();
  return worst([
    ready("Ready", "in force"),
    ...[...conditions.keys()].map((type) =>
      requireCondition(conditions, type, type === "WebhookConfigured" ? pending : stuck),
    ),
    flag === true ? undefined : pending("NotReady", "not in force yet"),
  ]);
}

const KYVERNO_POLICIES = ["Validating", "Mutating", "Generating", "ImageValidating"].flatMap((action) => [
  `${action}Policy`,
  `Namespaced${action}Policy`,
]);

/** Calico's operator also says Degraded while a component only waits for another. */
function assessTigera(component: unknown): Verdict | undefined {
  const degraded = conditionsOf(component).get("Degraded");
  const waiting = conditionIs(degraded, "True") && degraded.reason === "ResourceNotReady";
  return waiting ? pending(...describeCondition(degraded)) : undefined;
}

/** Ready stays True while the old model is served in place of one that cannot be loaded. */
function assessInferenceService(service: unknown): Verdict | undefined {
  if (annotationOf(service, "serving.kserve.io/stop")?.toLowerCase() === "true")
    return requireCondition(conditionsOf(service), "Stopped");
  const transition = stringAt(service, "status.modelStatus.transitionStatus");
  if (transition !== "BlockedByFailedLoad" && transition !== "InvalidSpec") return undefined;
  return stuck(
    transition,
    stringAt(service, "status.modelStatus.lastFailureInfo.message") ?? "its model cannot be loaded",
  );
}

/** The rest of the status is AWS's own, with words such as `ISSUED` that the general rule cannot know. */
function assessAck(resource: unknown): Verdict | undefined {
  const conditions = conditionsOf(resource);
  const unreadable =
    conditions.has("ACK.ResourceSynced") && assessCustomResource(resource).reason === "UnknownStatus";
  return unreadable ? requireCondition(conditions, "ACK.ResourceSynced") : undefined;
}

export const serviceRules: Rule[] = [
  { group: "policies.kyverno.io", kind: KYVERNO_POLICIES, assess: assessKyvernoPolicy },
  { group: "operator.tigera.io", assess: assessTigera },
  { group: "serving.kserve.io", kind: "InferenceService", assess: assessInferenceService },
  { group: "*.services.k8s.aws", assess: assessAck },
  { group: "apps.kruise.io", kind: "CloneSet", assess: assessCloneSet },
  { group: "apps.kruise.io", kind: "SidecarSet", assess: assessSidecarSet },
  { group: "ray.io", kind: "RayCluster", assess: assessRayCluster },
  { group: "ray.io", kind: "RayJob", assess: assessRayJob },
  { group: "minio.min.io", kind: "Tenant", assess: assessMinio },
  { group: "kafka.strimzi.io", kind: "KafkaRebalance", assess: assessRebalance },
  // Velero reports a status, though its kinds have no status subresource.
  {
    group: "velero.io",
    kind: ["Backup", "Restore", "Schedule", "BackupStorageLocation"],
    assess: (object) => assessCustomResource(object, true),
  },
  { group: "flink.apache.org", kind: ["FlinkDeployment", "FlinkSessionJob"], assess: assessFlink },
  { group: "opentelemetry.io", kind: "OpenTelemetryCollector", assess: assessCollector },
  { group: "grafana.integreatly.org", kind: "Grafana", assess: assessGrafana },
  { group: "ceph.rook.io", kind: "CephCluster", assess: assessCeph },
  { group: "kubevirt.io", kind: "VirtualMachine", assess: assessVirtualMachine },
  { group: "templates.gatekeeper.sh", assess: assessGatekeeper },
  { group: "constraints.gatekeeper.sh", assess: assessGatekeeper },
  { group: "apps.kruise.io", kind: "DaemonSet", assess: assessDaemonSet },
  { group: "apps.kruise.io", kind: "StatefulSet", assess: assessStatefulSet },
];
