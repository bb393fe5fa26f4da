import { groupBy } from "@longshore/core/internal";
import { groupOf, type KindRef, kindKey, type ObjectRef } from "@longshore/kube";
import { matches } from "../spec/settings.js";
import type { DeletionGroup, DeletionOptions } from "../spec/spec.js";
import { isCrd, isNamespace } from "./kinds.js";
import type { InventoryEntry } from "./target.js";

/** The apply order within a wave. Each stage is applied in parallel, and needs only those before it. */
export const STAGES = [
  "foundations",
  "classes",
  "configuration",
  "workloads",
  "custom resources",
  "webhooks",
] as const;

export type Stage = (typeof STAGES)[number];

/** Kinds that configuration refers to. A RoleBinding is refused without its Role, unless the caller may escalate. */
const CLASSES = [
  "ServiceAccount",
  "Role",
  "ClusterRole",
  "StorageClass",
  "PriorityClass",
  "ResourceQuota",
  "LimitRange",
];
const WORKLOADS = /^(Pod|ReplicationController|.*\.(apps|batch|autoscaling)|Ingress\.networking\.k8s\.io)$/;
/** Kinds that make the API server call pods, or refuse objects, that are applied in the earlier stages. */
const WEBHOOKS = /\.(admissionregistration|apiregistration)\.k8s\.io$/;
const BUILT_IN_GROUP =
  /^([^.]*|(rbac\.authorization|networking|storage|scheduling|node|discovery|coordination|certificates|resource|flowcontrol\.apiserver)\.k8s\.io)$/;

export function stageOf(kind: KindRef): Stage {
  if (isCrd(kind) || isNamespace(kind)) return "foundations";
  if (WEBHOOKS.test(kindKey(kind))) return "webhooks";
  if (!BUILT_IN_GROUP.test(groupOf(kind))) return "custom resources";
  if (WORKLOADS.test(kindKey(kind))) return "workloads";
  return CLASSES.includes(kind.kind) ? "classes" : "configuration";
}

/** Entries that are deleted together. */
export interface DeletionStep {
  entries: InventoryEntry[];
  /** The caller's group, unless it is a step of the default order. */
  group?: DeletionGroup;
}

/** Deleting one of these deletes every object of its kind, or in it. */
export const cascades = (ref: KindRef) => isCrd(ref) || isNamespace(ref);

/** Whether a group selects an object. It selects CRDs and Namespaces only if it names their kind. */
export function selects({ select }: DeletionGroup, ref: ObjectRef): boolean {
  if (select === "crds") return isCrd(ref);
  if (select === "namespaces") return isNamespace(ref);
  if (typeof select === "string")
    return !cascades(ref) && (select === "namespaced") === (ref.namespace !== undefined);
  return select.some((match) => matches(match, ref) && (match.kind !== undefined || !cascades(ref)));
}

/**
 * Webhooks go first, since they would refuse requests once their pods are gone. Custom resources go while
 * the controllers that hold their finalizers still run.
 */
function defaultRank(entry: InventoryEntry): number {
  if (cascades(entry)) return isCrd(entry) ? 5 : 6;
  const stage = stageOf(entry);
  // An aggregated API has to outlive the objects that it serves.
  if (stage === "webhooks") return entry.kind === "APIService" ? 2 : 0;
  if (stage === "custom resources") return 1;
  return entry.namespace === undefined ? 4 : 3;
}

/** Sorts entries into the caller's groups and then the default order, and keeps CRDs and Namespaces unless they are asked for. */
export function orderDeletion(
  entries: readonly InventoryEntry[],
  options: DeletionOptions,
): { steps: DeletionStep[]; kept: InventoryEntry[] } {
  const { deletionGroups = [], deleteCrds = false, deleteNamespaces = false } = options;
  const byGroup = groupBy(entries, (entry) => deletionGroups.find((group) => selects(group, entry)));
  const isKept = (entry: InventoryEntry) =>
    (isCrd(entry) && !deleteCrds) || (isNamespace(entry) && !deleteNamespaces);
  const rest = groupBy(byGroup.get(undefined) ?? [], isKept);

  // Waves go in reverse, between the webhooks and the CRDs and namespaces.
  const sortKey = (entry: InventoryEntry): [number, number, number] => {
    const rank = defaultRank(entry);
    return rank === 0 || cascades(entry) ? [rank, 0, 0] : [1, -(entry.wave ?? 0), rank];
  };
  const sorted = (rest.get(false) ?? []).toSorted((a, b) => {
    const [first, second] = [sortKey(a), sortKey(b)];
    return first[0] - second[0] || first[1] - second[1] || first[2] - second[2];
  });
  const steps = [
    ...deletionGroups.map((group) => ({ group, entries: byGroup.get(group) ?? [] })),
    ...[...groupBy(sorted, (entry) => sortKey(entry).join()).values()].map((members) => ({
      entries: members,
    })),
  ];
  return { steps, kept: rest.get(true) ?? [] };
}
