import { revealAll } from "@longshore/core";
import { canonicalJson, sha256 } from "@longshore/core/internal";
import type { LiveObject } from "@longshore/kube";
import { isDeleting, isSuspended } from "./marks.js";

/** Equal for equal values, the secrets in them included. */
export function fingerprint(value: unknown): string {
  return sha256(canonicalJson([revealAll(value)]));
}

/** Changes when a run in flight becomes pointless: a new spec, a deletion, a suspension, or another object. */
export function revisionOf(object: LiveObject): string {
  const { metadata, status, ...content } = object;
  // Kinds such as ConfigMap and Service count no generations.
  const spec = metadata.generation ?? fingerprint(content);
  return `${metadata.uid} ${spec} ${isDeleting(object) ? "deleting" : ""} ${isSuspended(object) ? "suspended" : ""}`;
}

/** Changes with the metadata that people edit, and with nothing that the operator writes. */
export function marksOf({ metadata }: LiveObject, ownLabel?: string): string {
  const labels = Object.entries(metadata.labels ?? {}).filter(([name]) => name !== ownLabel);
  return fingerprint([Object.fromEntries(labels), metadata.annotations ?? {}]);
}
