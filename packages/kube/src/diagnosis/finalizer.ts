import { plural } from "@longshore/core/internal";
import type { KubeObject } from "@longshore/readiness";
import { conditionsOf, listAt } from "@longshore/readiness/internal";
import type { Finding } from "./cause.js";
import { oneLine } from "./reader.js";

/** Kubernetes removes these itself, once dependents have stopped or the cloud has answered. */
const ROUTINE = new Set([
  "foregroundDeletion",
  "orphan",
  "batch.kubernetes.io/job-tracking",
  "service.kubernetes.io/load-balancer-cleanup",
]);

/** What holds an object that is being deleted. */
export function finalizerFindings(object: KubeObject): Finding[] {
  const own = listAt(object, "metadata.finalizers").map(String);
  const findings = own.length > 0 ? [held(own, "its deletion")] : [];
  if (object.kind !== "Namespace") return findings;

  for (const { type, status, message = "" } of conditionsOf(object).values()) {
    if (status !== "True") continue;
    if (type === "NamespaceFinalizersRemaining") {
      const names = Array.from(message.matchAll(/(\S+) in \d+ resource instances/g), ([, name = ""]) => name);
      findings.push(held(names, "the deletion of what is left in it"));
    } else if (type.endsWith("Failure")) {
      const finding = held(["kubernetes"], "its deletion");
      findings.push({ ...finding, key: type, message: `${finding.message}: ${oneLine(message)}` });
    }
  }
  return findings;
}

function held(finalizers: string[], what: string): Finding {
  return {
    evidence: { type: "finalizer", finalizers },
    status: finalizers.every((name) => ROUTINE.has(name)) ? "pending" : "stuck",
    key: finalizers.join(" "),
    message: `${what} is held by ${plural(finalizers.length, "finalizer")}: ${finalizers.join(", ")}`,
  };
}
