import { ignoreCodes, isRecord, own } from "@longshore/core/internal";
import { type LiveObject, type Manifest, type ObjectRef, refOf } from "@longshore/kube";
import type { ObjectContext } from "./context.js";
import { appliedFields } from "./managed-fields.js";
import type { ApplyTarget, Owner, Previous } from "./target.js";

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
  context: ObjectContext,
  { object, autoscaled }: ApplyTarget,
  live: LiveObject,
  manager: string,
): Promise<boolean> {
  const dropped = (own(object.spec, "replicas") ?? null) === null;
  if (!dropped || !appliedFields(live, manager)?.["f:spec"]?.["f:replicas"]) return false;
  // A HorizontalPodAutoscaler does not scale up from zero.
  if (own(live.spec, "replicas") === 0) return false;
  if (autoscaled) return true;
  // Without permission to look, too many replicas are the smaller harm.
  return (await autoscalersOf(context, live))?.length !== 0;
}

/** Whether the manager that last scaled a workload is an autoscaler which will go on doing so, and not a person's tool. */
export async function isStillAutoscaled(
  context: ObjectContext & { target: ApplyTarget; owner: Owner; previous: Previous | undefined },
  live: LiveObject,
  manager: string,
): Promise<boolean> {
  const { target, owner, previous } = context;
  const isPruned = (autoscaler: LiveObject) =>
    !target.autoscaled && owner.ownerOf(autoscaler)?.id === owner.id;
  const autoscalers = await autoscalersOf(context, live);
  if (!autoscalers) return true;
  if (autoscalers.length > 0) return !autoscalers.every(isPruned);
  // A controller may scale without a HorizontalPodAutoscaler. A manifest that declares `replicas` again takes them back.
  const takesBack = previous?.applied && own(previous.applied.object.spec, "replicas") === undefined;
  return !takesBack && /controller|operator|scaler|hpa/i.test(manager);
}

/** The HorizontalPodAutoscalers of a workload. Undefined if the user may not list them. */
async function autoscalersOf(
  { cluster, signal }: ObjectContext,
  live: LiveObject,
): Promise<LiveObject[] | undefined> {
  const kind = { apiVersion: "autoscaling/v1", kind: "HorizontalPodAutoscaler" };
  const all = await cluster
    .list({ ...kind, namespace: live.metadata.namespace }, { signal })
    .catch(ignoreCodes("KUBE_FORBIDDEN"));
  return all?.filter((autoscaler) => autoscales(autoscaler, refOf(live)));
}
