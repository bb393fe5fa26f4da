import { ignoreCodes, isRecord, own } from "@longshore/core/internal";
import { type LiveObject, type Manifest, type ObjectRef, refOf } from "@longshore/kube";
import type { ObjectContext } from "./context.js";
import { appliedFields } from "./managed-fields.js";
import type { ApplyTarget } from "./target.js";

/** A HorizontalPodAutoscaler, or a kind like KEDA's ScaledObject. */
export const isAutoscaler = (object: Manifest): boolean => own(object.spec, "scaleTargetRef") !== undefined;

/** Whether `object` is an autoscaler of `workload`. */
export function autoscales(object: Manifest, workload: ObjectRef): boolean {
  const target = own(object.spec, "scaleTargetRef");
  if (!isRecord(target) || object.metadata.namespace !== workload.namespace) return false;
  return target.name === workload.name && (target.kind ?? "Deployment") === workload.kind;
}

/**
 * Whether the manifest hands `spec.replicas` over to an autoscaler. Until that first scales, we are the field's only
 * manager, and dropping it would reset the workload to one replica.
 */
export async function handsOverReplicas(
  { cluster, signal }: ObjectContext,
  { object, autoscaled }: ApplyTarget,
  live: LiveObject,
  manager: string,
): Promise<boolean> {
  const dropped = (own(object.spec, "replicas") ?? null) === null;
  if (!dropped || !appliedFields(live, manager)?.["f:spec"]?.["f:replicas"]) return false;
  // A HorizontalPodAutoscaler does not scale up from zero.
  if (own(live.spec, "replicas") === 0) return false;
  if (autoscaled) return true;
  const kind = { apiVersion: "autoscaling/v1", kind: "HorizontalPodAutoscaler" };
  const autoscalers = await cluster
    .list({ ...kind, namespace: live.metadata.namespace }, { signal })
    .catch(ignoreCodes("KUBE_FORBIDDEN"));
  // Without permission to look, too many replicas are the smaller harm.
  return autoscalers?.some((autoscaler) => autoscales(autoscaler, refOf(live))) ?? true;
}
