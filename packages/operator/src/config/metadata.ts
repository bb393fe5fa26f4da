// The labels and annotations that the operator reads and writes, and which changes of an object matter to it.
import { revealAll } from "@longshore/core";
import { canonicalJson, sha256 } from "@longshore/core/internal";
import type { LiveObject } from "@longshore/kube";

const SUSPEND = "longshore.dev/suspend";
const RECONCILE = "longshore.dev/reconcile";
/** On a child: the UID of the object that it belongs to. */
export const CHILD_OF = "longshore.dev/child-of";
/** The label that a shard selects by default. */
export const SHARD = "longshore.dev/shard";

export const isSuspended = ({ metadata }: LiveObject) => metadata.annotations?.[SUSPEND] === "true";

export const isDeleting = ({ metadata }: Pick<LiveObject, "metadata">) =>
  metadata.deletionTimestamp !== undefined;

/** Any new value of this annotation asks for a run. */
export const reconcileRequest = ({ metadata }: LiveObject) => metadata.annotations?.[RECONCILE];

/** On each object of an operator that has a selector, so that one that leaves the selector is still cleaned up. */
export const servedLabel = (operator: string) => `operator.longshore.dev/${operator}`;

/** The value of {@link servedLabel}, which names the shard that holds the object, if one does. */
export const servedValue = (shard: string | undefined) => (shard === undefined ? "true" : `shard.${shard}`);

/** Equal for equal values, including the secrets in them. */
export const fingerprint = (value: unknown): string => sha256(canonicalJson([revealAll(value)]));

/** Changes when a run in flight becomes pointless: with a new spec, a deletion, a suspension or a new UID. */
export function specVersion(object: LiveObject): string {
  const { metadata, status, ...content } = object;
  // Kinds such as ConfigMap and Service have no generation.
  const spec = metadata.generation ?? fingerprint(content);
  return `${metadata.uid} ${spec} ${isDeleting(object)} ${isSuspended(object)}`;
}

/** Changes with the labels and annotations, but not with the operator's own label. */
export function metadataVersion({ metadata }: LiveObject, ownLabel?: string): string {
  const labels = Object.entries(metadata.labels ?? {}).filter(([name]) => name !== ownLabel);
  if (labels.length === 0 && !metadata.annotations) return "";
  return fingerprint([Object.fromEntries(labels), metadata.annotations ?? {}]);
}

/** Changes when a child is edited. For a kind that has generations, a change of status is no edit. */
export function childVersion(child: LiveObject): string {
  const { uid, generation, resourceVersion } = child.metadata;
  return generation === undefined
    ? resourceVersion
    : `${uid} ${generation} ${isDeleting(child)} ${metadataVersion(child)}`;
}

/**
 * Changes when a child is replaced, or a field that was applied to it is edited or removed, since that takes the field
 * from its manager. Unlike {@link childVersion}, it ignores what controllers add: a status, annotations, finalizers.
 */
export function appliedVersion({
  metadata: { uid, managedFields = [] },
}: Pick<LiveObject, "metadata">): string {
  const applied = managedFields.filter(({ operation, subresource }) => operation === "Apply" && !subresource);
  return fingerprint([uid, applied]);
}
