// Operators that keep their state where the general rule does not look.
import { at, countAt, listAt, numberAt, stringAt } from "../../object.js";
import type { Rule } from "../../rule.js";
import { failed, inconclusive, noStatus, pending, ready, stuck, type Verdict, worst } from "../../verdict.js";
import { assessCustomResource, assessPhase, describePhase } from "../generic.js";
import { assessDaemonSet, assessStatefulSet } from "../workloads.js";

/** `DEPLOYED` only says that the job was submitted. */
function assessFlink(object: unknown): Verdict {
  const place = "status.lifecycleState";
  if (stringAt(object, place) === "ROLLED_BACK") return failed(...describePhase(object, place));
  const error = stringAt(object, "status.error");
  return error ? stuck("Error", error) : assessPhase(object, place, "STABLE", /FAILED/);
}

function assessCollector(collector: unknown): Verdict {
  const mode = stringAt(collector, "spec.mode");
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
  const idle =
    at(machine, "spec.runStrategy") === "Manual" && at(machine, "status.printableStatus") === "Stopped";
  return idle ? ready("Stopped", "stopped until it is started by hand") : undefined;
}

export const serviceRules: Rule[] = [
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
