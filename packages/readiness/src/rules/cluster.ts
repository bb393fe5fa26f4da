import {
  describeCondition,
  conditionsOf,
  requireCondition,
  failIfCondition,
  conditionIs,
} from "../conditions.js";
import { annotationOf, at, countAt, listAt, numberAt, stringAt } from "../object.js";
import { failed, noStatus, pending, ready, stuck, type Verdict, worst } from "../verdict.js";

export function assessNamespace(namespace: unknown): Verdict {
  const phase = stringAt(namespace, "status.phase");
  if (phase === undefined) return noStatus();
  return phase === "Active" ? ready(phase, "active") : pending(phase, `phase is ${phase}`);
}

export function assessNode(node: unknown): Verdict {
  const conditions = conditionsOf(node);
  return worst([
    requireCondition(conditions, "Ready"),
    // The kubelet has stopped reporting.
    failIfCondition(conditions, "Ready", "Unknown"),
    failIfCondition(conditions, "NetworkUnavailable", "True", pending),
  ]);
}

export function assessDefinition(definition: unknown): Verdict {
  const conditions = conditionsOf(definition);
  return worst([
    requireCondition(conditions, "Established"),
    failIfCondition(conditions, "NamesAccepted", "False", failed),
  ]);
}

export function assessApiService(service: unknown): Verdict {
  const conditions = conditionsOf(service);
  const available = conditions.get("Available");
  // The other reasons are usual while the pods behind it start.
  const broken =
    conditionIs(available, "False") && /^Service(NotFound|PortError)$/.test(available.reason ?? "");
  return broken ? stuck(...describeCondition(available)) : requireCondition(conditions, "Available");
}

export function assessSigningRequest(request: unknown): Verdict {
  const conditions = conditionsOf(request);
  if (at(request, "status.certificate")) return ready("Issued", "the certificate is issued");
  return (
    failIfCondition(conditions, "Denied", "True", failed) ??
    failIfCondition(conditions, "Failed", "True", failed) ??
    pending("Pending", conditions.has("Approved") ? "approved, but not issued yet" : "not approved yet")
  );
}

/** A Service needs no endpoints to be ready: its pods have their own rule, and may be scaled to zero. */
export function assessService(service: unknown): Verdict {
  return stringAt(service, "spec.type") === "LoadBalancer"
    ? assessLoadBalancer(service)
    : ready("Exists", "exists");
}

/** For an Ingress, or a Service of type LoadBalancer. */
export function assessLoadBalancer(object: unknown): Verdict {
  const address = listAt(object, "status.loadBalancer.ingress")
    .map((entry) => stringAt(entry, "ip") ?? stringAt(entry, "hostname"))
    .find(Boolean);
  return address
    ? ready("Addressed", `has the address ${address}`)
    : pending("NoAddress", "has no external address yet");
}

export function assessPvc(claim: unknown): Verdict {
  const phase = stringAt(claim, "status.phase");
  if (phase === "Lost") return failed("Lost", "its volume no longer exists");
  if (phase !== "Bound")
    return pending("Unbound", "not bound to a volume; some storage classes wait for a pod to use it");
  const conditions = conditionsOf(claim);
  // FileSystemResizePending is left out: it lasts until a pod mounts the volume.
  return worst([
    ready("Bound", "bound to a volume"),
    failIfCondition(conditions, "Resizing", "True", pending),
    failIfCondition(conditions, "ControllerResizeError", "True"),
    failIfCondition(conditions, "NodeResizeError", "True"),
  ]);
}

export function assessVolume(volume: unknown): Verdict {
  const phase = stringAt(volume, "status.phase");
  if (phase === "Available" || phase === "Bound") return ready(phase, phase.toLowerCase());
  if (phase === "Failed")
    return failed(phase, stringAt(volume, "status.message") ?? "could not be reclaimed");
  if (phase === "Released") return stuck(phase, "still reserved for a claim that was deleted");
  return pending("Pending", "not available yet");
}

export function assessVolumeAttachment(attachment: unknown): Verdict {
  if (at(attachment, "status.attached") === true) return ready("Attached", "attached");
  const error = stringAt(attachment, "status.attachError.message");
  return error ? stuck("AttachError", error) : pending("Attaching", "not attached yet");
}

export function assessDisruptionBudget(budget: unknown): Verdict {
  const allowed = conditionsOf(budget).get("DisruptionAllowed");
  if (conditionIs(allowed, "False") && allowed.reason === "SyncFailed")
    return stuck(...describeCondition(allowed));
  // A new budget has a status of zeros, which would pass for a budget that is met.
  const tracked = at(budget, "metadata.generation") !== undefined;
  if (!at(budget, "status") || (tracked && countAt(budget, "status.observedGeneration") === 0))
    return noStatus();

  const healthy = countAt(budget, "status.currentHealthy");
  const wanted = countAt(budget, "status.desiredHealthy");
  const message = `${healthy} of ${wanted} required pods healthy`;
  if (healthy >= wanted) return ready("SufficientPods", message);
  // A budget may ask for more pods than there are, to forbid every eviction. No wait would meet it.
  const attainable = (numberAt(budget, "status.expectedPods") ?? wanted) >= wanted;
  return attainable
    ? pending("InsufficientPods", message)
    : ready("Enforced", `${message}; it forbids all evictions`);
}

export function assessAutoscaler(autoscaler: unknown): Verdict {
  const conditions = conditionsOf(autoscaler, annotatedStatus(autoscaler) ?? at(autoscaler, "status"));
  const able = conditions.get("AbleToScale");
  if (conditionIs(able, "False") && able.reason?.startsWith("Failed"))
    return stuck(...describeCondition(able));
  const active = conditions.get("ScalingActive");
  if (conditionIs(active, "False") && active.reason === "ScalingDisabled")
    return ready(...describeCondition(active));
  // Metrics take a minute or two to appear for new pods, so their absence is not yet an error.
  return requireCondition(
    conditions,
    "ScalingActive",
    active?.reason?.startsWith("FailedGet") ? pending : stuck,
  );
}

/** `autoscaling/v1` has no field for conditions. */
function annotatedStatus(autoscaler: unknown): unknown {
  const text = annotationOf(autoscaler, "autoscaling.alpha.kubernetes.io/conditions");
  try {
    return text && { conditions: JSON.parse(text) as unknown };
  } catch {
    return undefined;
  }
}

/** Until its usage has been counted, a quota refuses everything that it covers. */
export function assessQuota(quota: unknown): Verdict {
  return at(quota, "spec.hard") && !at(quota, "status.used") ? noStatus() : ready("Enforced", "in force");
}
