import { LongshoreError } from "@longshore/core";
import { isRecord, joinPath } from "@longshore/core/internal";
import { describeObject, keyOf, type Manifest, refOf } from "@longshore/kube";
import { formatOrigin, invalidAt, type Origin } from "@longshore/yaml/text";

/** An object to deploy, and where it came from. */
export interface SourcedObject {
  object: Manifest;
  origin: Origin;
}

/** A value that should be an object or a list of them. */
interface Candidate {
  value: unknown;
  origin: Origin;
  itemLines?: readonly number[];
}

/** The objects in a document, with Lists expanded. */
export function objectsOf({ value, origin, itemLines }: Candidate): SourcedObject[] {
  const items = itemsOf(value);
  if (!items) return [{ object: checkObject(value, origin), origin }];
  return items.flatMap((item, index) => {
    const line = itemLines?.[index] ?? origin.line;
    const place = line === undefined ? { file: `${origin.file}.items[${index}]` } : { ...origin, line };
    return item === null ? [] : objectsOf({ value: item, origin: place });
  });
}

function itemsOf(value: unknown): unknown[] | undefined {
  if (Array.isArray(value)) return value as unknown[];
  if (!isRecord(value) || typeof value.kind !== "string" || !value.kind.endsWith("List")) return undefined;
  const { apiVersion, kind, items } = value;
  if (kind === "List" && (items ?? null) === null) return [];
  // An IPAllowList is an object like any other.
  if (!Array.isArray(items) || (kind !== "List" && isRecord(value.metadata) && value.metadata.name))
    return undefined;
  // The API server leaves the kind off the items of a typed list.
  const implied = kind === "List" ? {} : { apiVersion, kind: kind.slice(0, -"List".length) };
  return items.map((item: unknown) => (isRecord(item) ? { ...implied, ...item } : item));
}

/** Checks what identifies an object. Only a hook may leave its name to the server. */
export function checkObject(value: unknown, origin: Origin, { generated = false } = {}): Manifest {
  if (!isRecord(value)) {
    throw invalidAt(
      origin,
      `expected an object with apiVersion, kind and metadata, but this is ${typeOf(value)}.`,
    );
  }
  const expectString = (item: unknown, path: string) => {
    if (typeof item === "string" && item !== "") return;
    const missing = item === undefined || item === null || item === "";
    throw invalidAt(origin, missing ? `the object has no ${path}.` : notString(path, item));
  };
  expectString(value.apiVersion, "apiVersion");
  expectString(value.kind, "kind");
  if (value.kind === "Kustomization" && String(value.apiVersion).startsWith("kustomize.config.k8s.io/")) {
    throw invalidAt(
      origin,
      "this is input for kustomize. Give its directory as the source, and it is built.",
    );
  }

  const metadata = isRecord(value.metadata) ? value.metadata : {};
  if (metadata.name || !metadata.generateName) expectString(metadata.name, "metadata.name");
  else if (!generated)
    throw invalidAt(origin, "generateName would make a new object on every run. Give a name.");
  // Templates leave these empty when they have nothing to put there.
  if (metadata.namespace === null || metadata.namespace === "") delete metadata.namespace;
  if (metadata.labels === null) delete metadata.labels;
  if (metadata.annotations === null) delete metadata.annotations;
  if (metadata.namespace !== undefined) expectString(metadata.namespace, "metadata.namespace");

  for (const field of ["labels", "annotations"]) {
    const entries = metadata[field] ?? {};
    if (!isRecord(entries))
      throw invalidAt(origin, `metadata.${field} must be a mapping, not ${typeOf(entries)}.`);
    for (const [key, item] of Object.entries(entries)) {
      if (item === null) entries[key] = "";
      else if (typeof item !== "string")
        throw invalidAt(origin, notString(joinPath(`metadata.${field}`, key), item));
    }
  }
  return value as Manifest;
}

function notString(path: string, value: unknown): string {
  return `${path} must be a string, not ${typeOf(value)}.${typeof value === "object" ? "" : " Put it in quotes."}`;
}

function typeOf(value: unknown): string {
  if (value === null || value === undefined) return "nothing";
  if (typeof value === "object") return Array.isArray(value) ? "a list" : "a mapping";
  return typeof value === "bigint" ? "a number" : `a ${typeof value}`;
}

/** Two definitions of one object, as a sentence and as data. */
interface Duplicate {
  subject: string;
  message: string;
  origins: [Origin, Origin];
}

/** The last definition of each object. `onDuplicate` is called for each repeat. Namespaces must have been defaulted. */
export function withoutDuplicates(
  objects: readonly SourcedObject[],
  onDuplicate: (duplicate: Duplicate) => void,
): SourcedObject[] {
  const byKey = new Map<string, SourcedObject>();
  for (const sourced of objects) {
    const ref = refOf(sourced.object);
    const earlier = byKey.get(keyOf(ref));
    byKey.set(keyOf(ref), sourced);
    if (!earlier) continue;
    const subject = describeObject(ref);
    const message = `${subject} is defined twice, at ${formatOrigin(earlier.origin)} and at ${formatOrigin(sourced.origin)}.`;
    onDuplicate({ subject, message, origins: [earlier.origin, sourced.origin] });
  }
  return [...byKey.values()];
}

/** Throws `MANIFEST_DUPLICATE` if an object is defined twice. */
export function rejectDuplicates(objects: readonly SourcedObject[]): SourcedObject[] {
  return withoutDuplicates(objects, ({ subject, message, origins }) => {
    throw new LongshoreError("MANIFEST_DUPLICATE", `${message} Remove or rename one.`, {
      subject,
      details: { origins },
    });
  });
}
