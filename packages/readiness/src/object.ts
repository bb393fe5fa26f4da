import { isRecord } from "@longshore/core/internal";

/** The metadata that Longshore reads. The model types of `@kubernetes/client-node` fit it. */
export interface ObjectMeta {
  name?: string;
  generateName?: string;
  namespace?: string;
  uid?: string;
  resourceVersion?: string;
  generation?: number;
  creationTimestamp?: string | Date;
  deletionTimestamp?: string | Date;
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
  finalizers?: string[];
  ownerReferences?: {
    apiVersion: string;
    kind: string;
    name: string;
    uid: string;
    controller?: boolean;
    blockOwnerDeletion?: boolean;
  }[];
}

/** What all Kubernetes objects share. */
export interface KubeObject {
  apiVersion?: string;
  kind?: string;
  metadata?: ObjectMeta;
}

// Readers for objects that may be half filled or of odd types. None of them throws.

/** The value at a dotted path, such as `status.phase`. `null` counts as missing. */
export function at(value: unknown, path: string): unknown {
  let found = value;
  for (const key of path.split(".")) found = isRecord(found) ? found[key] : undefined;
  return found ?? undefined;
}

/** A non-empty string. */
export function stringAt(value: unknown, path: string): string | undefined {
  const found = at(value, path);
  return typeof found === "string" && found !== "" ? found : undefined;
}

/** A number, also where it is written as a string. */
export function numberAt(value: unknown, path: string): number | undefined {
  const found = at(value, path);
  if (typeof found === "string") return /^-?\d+$/.test(found) ? Number(found) : undefined;
  return typeof found === "number" && Number.isFinite(found) ? found : undefined;
}

/** A counter. The API server leaves out those that are 0. */
export function countAt(value: unknown, path: string): number {
  return numberAt(value, path) ?? 0;
}

/** A time in milliseconds, from a timestamp or from the Date that the client library makes of one. */
export function timeAt(value: unknown, path: string): number | undefined {
  const found = at(value, path);
  const time = found instanceof Date ? found.getTime() : Date.parse(stringAt(value, path) ?? "");
  return Number.isNaN(time) ? undefined : time;
}

/** An annotation, whose key may have dots. */
export function annotationOf(object: unknown, key: string): string | undefined {
  const annotations = at(object, "metadata.annotations");
  const found = isRecord(annotations) ? annotations[key] : undefined;
  return typeof found === "string" ? found : undefined;
}

/** The items of a list, or none. */
export function listAt(value: unknown, path: string): unknown[] {
  const found = at(value, path);
  return Array.isArray(found) ? found : [];
}

/** When the spec or the status was last written, by `managedFields`, to the second. `-Infinity` if that is unknown. */
export function lastWriteTime(object: unknown, part: "spec" | "status"): number {
  const writes = listAt(object, "metadata.managedFields").filter((write) => at(write, `fieldsV1.f:${part}`));
  return Math.max(...writes.map((write) => timeAt(write, "time") ?? 0));
}
