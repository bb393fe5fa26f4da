import type { KubeObject } from "@longshore/readiness";
import { at, conditionsOf, listAt, stringAt } from "@longshore/readiness/internal";
import type { Finding } from "./cause.js";
import { containerFindings, containersOf, missingConfig, statusOfKubeletError } from "./container.js";
import { finalizerFindings } from "./finalizer.js";
import { oneLine, type Reader } from "./reader.js";

/** What keeps one pod from being ready. */
export async function podFindings(pod: KubeObject, reader: Reader): Promise<Finding[]> {
  if (pod.metadata?.deletionTimestamp) return finalizerFindings(pod);
  const phase = stringAt(pod, "status.phase");
  const conditions = conditionsOf(pod);
  if (phase === "Succeeded" || conditions.get("Ready")?.status === "True") return [];

  const scheduled = conditions.get("PodScheduled");
  if (scheduled?.status === "False") {
    const text = oneLine(scheduled.message);
    return text.includes("unbound immediate")
      ? unboundPvcFindings(pod, reader)
      : [unscheduled(scheduled.reason, text)];
  }
  const ended = phase === "Failed" ? stringAt(pod, "status.reason") : undefined;
  if (ended)
    return [
      byNode(ended, `${ended}: ${oneLine(stringAt(pod, "status.message"))}`, "the node gave the pod up"),
    ];

  const containers = containersOf(pod);
  const unstarted = containers.every(({ status }) => {
    const reason = stringAt(status, "state.waiting.reason");
    return reason === "ContainerCreating" || reason === "PodInitializing";
  });
  if (unstarted) return at(pod, "spec.nodeName") ? setUpFindings(pod, reader) : [];
  return (await Promise.all(containers.map((container) => containerFindings(container, reader)))).flat();
}

function unscheduled(reason: string | undefined, text: string): Finding {
  // What follows only says that evicting other pods would not help.
  const answer = text.replace(/\.? (no new claims to deallocate|preemption:).*$/, "") || (reason ?? "");
  // No new node can make up for a claim that is missing.
  if (/persistentvolumeclaim/i.test(answer)) return badVolume(answer);
  return {
    evidence: { type: "scheduling", answer },
    status: reason === "SchedulingGated" ? "pending" : "stuck",
    waitingForNode: reason !== "SchedulingGated",
    key: reason ?? "",
    message: `the pod cannot be scheduled: ${answer}`,
  };
}

/** Until its first container is created, a pod's status is the same whether or not anything is wrong. */
async function setUpFindings(pod: KubeObject, reader: Reader): Promise<Finding[]> {
  const failures = (await reader.events(pod)).filter(({ reason }) =>
    /^(Failed(Mount|AttachVolume|MapVolume|CreatePodSandBox)|NetworkNotReady)$/.test(reason),
  );
  if (failures.length === 0) return [];
  // A warning Event is never retracted. But a pull, however long it takes, begins only once the set-up has succeeded.
  if ((await reader.events(pod, "reason=Pulling")).length > 0) return [];
  if (conditionsOf(pod).get("PodReadyToStartContainers")?.status === "True") return [];
  return failures.map(({ reason, message }) =>
    /Mount|Volume/.test(reason)
      ? (missingConfig(message, pod) ?? badVolume(message, statusOfKubeletError(message)))
      : byNode(reason, message, "the node cannot set the pod up"),
  );
}

function byNode(key: string, answer: string, what: string): Finding {
  return { evidence: { type: "node", answer }, status: "stuck", key, message: `${what}: ${answer}` };
}

function badVolume(answer: string, status: Finding["status"] = "stuck", claim?: string): Finding {
  return {
    evidence: { type: "volume", answer },
    status,
    key: claim ?? "",
    message: `${claim ? `the claim ${claim} is not bound` : "a volume is not available"}: ${answer}`,
  };
}

/** Why the claims that keep a pod from being scheduled are unbound. A provisioner may just be slow. */
async function unboundPvcFindings(pod: KubeObject, reader: Reader): Promise<Finding[]> {
  const names = listAt(pod, "spec.volumes").map((volume) =>
    stringAt(volume, "persistentVolumeClaim.claimName"),
  );
  const claims = (await reader.claims()).filter(
    (claim) => names.includes(claim.metadata.name) && stringAt(claim, "status.phase") !== "Bound",
  );
  const findings = (await Promise.all(claims.map((claim) => pvcFindings(claim, reader)))).flat();
  return findings.length > 0 ? findings : [badVolume("a PersistentVolumeClaim is not bound yet", "pending")];
}

/** Why a claim is unbound. That it waits for its first consumer, or for a volume to be made by hand, is no warning. */
export async function pvcFindings(claim: KubeObject, reader: Reader): Promise<Finding[]> {
  const events = await reader.events(claim, "involvedObject.kind=PersistentVolumeClaim");
  // A claim that is created together with its class can be seen first. Any later Event shows that the class was found.
  const current = events.filter(
    ({ message }, index) => index === 0 || !/^storageclass.* not found$/.test(message),
  );
  // These two are repeated between the failures of a provisioner.
  const latest =
    current.find(({ reason }) => reason !== "Provisioning" && reason !== "ExternalProvisioning") ?? events[0];
  return latest
    ? [
        badVolume(
          latest.message,
          latest.reason === "ProvisioningFailed" ? "stuck" : "pending",
          claim.metadata?.name,
        ),
      ]
    : [];
}
