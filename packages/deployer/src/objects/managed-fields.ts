import { isRecord, type PathStep, parseFieldPath, selectsItem } from "@longshore/core/internal";
import { type LiveObject, type Manifest, refOf } from "@longshore/kube";
import type { ObjectContext } from "./context.js";
import { digestOf, type Owner } from "./target.js";

type ManagedFields = NonNullable<LiveObject["metadata"]["managedFields"]>[number];

const isAppliedBy = (entry: ManagedFields, manager: string) =>
  entry.manager === manager && entry.operation === "Apply" && !entry.subresource;

/** The fields that `manager` has applied, in the server's notation. */
export function appliedFields(live: LiveObject, manager: string): object | undefined {
  return live.metadata.managedFields?.find((entry) => isAppliedBy(entry, manager))?.fieldsV1;
}

/**
 * What the object's owner wrote under another name: Helm 3 updates where we apply, and a release that gains
 * or loses its Helm record changes its manager. Left as they are, such fields would conflict and never go.
 */
export function formerEntries(live: LiveObject, { manager, ownerOf }: Owner): ManagedFields[] {
  const former = ownerOf(live)?.manager;
  return (live.metadata.managedFields ?? []).filter(
    (entry) =>
      entry.manager === former &&
      !entry.subresource &&
      !isAppliedBy(entry, manager) &&
      (entry.operation === "Apply" || former === "helm"),
  );
}

/** Makes the {@link formerEntries} part of what `manager` has applied. */
export async function inheritFields(
  { cluster, signal }: ObjectContext,
  live: LiveObject,
  owner: Owner,
): Promise<LiveObject> {
  const { manager } = owner;
  const former = formerEntries(live, owner);
  if (former.length === 0) return live;
  const { managedFields = [], resourceVersion } = live.metadata;
  const merged = [...managedFields.filter((entry) => isAppliedBy(entry, manager)), ...former];
  const fieldsV1 = merged.map((entry) => entry.fieldsV1).reduce<unknown>(union, {});
  const entries = [
    { ...merged[0], manager, operation: "Apply", fieldsV1 },
    ...managedFields.filter((entry) => !merged.includes(entry)),
  ];
  const patch = { metadata: { resourceVersion, managedFields: entries } };
  return cluster.patch(refOf(live), patch, { signal, fieldManager: manager });
}

function union(a: unknown, b: unknown): unknown {
  if (!isRecord(a) || !isRecord(b)) return a ?? b;
  return Object.fromEntries(Object.keys({ ...a, ...b }).map((key) => [key, union(a[key], b[key])]));
}

/**
 * Makes `manager` the only holder of the fields that it has applied. Forcing takes only those whose value differs,
 * and one that stayed shared would conflict when it first changes, and stay when it is dropped.
 */
export async function claimFields(
  { cluster, signal }: ObjectContext,
  live: LiveObject,
  manager: string,
): Promise<LiveObject> {
  const { managedFields = [], resourceVersion } = live.metadata;
  const ours = appliedFields(live, manager);
  const entries = managedFields.flatMap((entry) => {
    if (isAppliedBy(entry, manager) || entry.subresource) return entry;
    const fieldsV1 = without(entry.fieldsV1 ?? {}, ours);
    return fieldsV1 ? { ...entry, fieldsV1 } : [];
  });
  if (JSON.stringify(entries) === JSON.stringify(managedFields)) return live;
  return cluster.patch(
    refOf(live),
    { metadata: { resourceVersion, managedFields: entries } },
    { signal, fieldManager: manager },
  );
}

/** Undefined if nothing is left. A field that has no parts is `{}`, and one that has them names itself as `.`. */
function without(fields: object, taken: unknown): object | undefined {
  if (!isRecord(taken)) return fields;
  const left = Object.entries(fields).flatMap(([key, parts]: [string, object]) => {
    const rest = without(parts, taken[key]);
    return rest ? [[key, rest] as const] : [];
  });
  return left.length > 0 ? Object.fromEntries(left) : undefined;
}

/**
 * A digest of our part of a live object: the values of the fields that we set, as the server stored them,
 * and the set of fields that it counts as ours. Status and others' fields do not change it, and drift does.
 */
export function fingerprint(live: LiveObject, wanted: Manifest, manager: string): string {
  const { status: _, ...fields } = wanted;
  return digestOf(JSON.stringify([project(live, fields), appliedFields(live, manager)]));
}

function project(live: unknown, wanted: unknown): unknown {
  if (!isRecord(live) || !isRecord(wanted)) return live;
  return Object.keys(wanted)
    .sort()
    .map((key) => project(live[key], wanted[key]));
}

/**
 * What to apply so that the fields at `paths` stay as they are. One that another manager has taken is left
 * out. One that is still ours is sent with its live value, since the server would remove it otherwise.
 */
export function leaveFields(
  object: Manifest,
  live: LiveObject,
  paths: readonly string[],
  manager: string,
): Manifest {
  if (paths.length === 0) return object;
  const copy = structuredClone(object);
  for (const path of paths) leave(copy, live, appliedFields(live, manager), parseFieldPath(path) ?? []);
  return copy;
}

function leave(wanted: unknown, live: unknown, owned: unknown, [step, ...rest]: PathStep[]): void {
  if (typeof step === "string" && isRecord(wanted)) {
    const value = isRecord(live) ? live[step] : undefined;
    const ownedValue = isAtomic(owned) ? owned : isRecord(owned) ? owned[`f:${step}`] : undefined;
    if (rest.length > 0) leave(wanted[step], value, ownedValue, rest);
    else if (value !== undefined && ownedValue) wanted[step] = value;
    else Reflect.deleteProperty(wanted, step);
  } else if (step !== undefined && Array.isArray(wanted) && Array.isArray(live)) {
    wanted.forEach((item: unknown, index) => {
      if (!isRecord(item) || !selectsItem(step, item, index)) return;
      const counterpart: unknown =
        "name" in item ? live.find((other) => isRecord(other) && other.name === item.name) : live[index];
      // An item that is new is being created, so it gets all of its fields.
      if (isRecord(counterpart)) leave(item, counterpart, ownedItem(owned, counterpart), rest);
    });
  }
}

/** A value that is owned as a whole has no entries for its parts. */
const isAtomic = (owned: unknown) => isRecord(owned) && Object.keys(owned).length === 0;

/** The items of a merged list are recorded by their keys, as in `k:{"name":"web"}`. */
function ownedItem(owned: unknown, item: Record<string, unknown>): unknown {
  if (isAtomic(owned) || !isRecord(owned)) return owned;
  const fits = (key: string) =>
    Object.entries(JSON.parse(key.slice(2)) as object).every(([field, value]) => item[field] === value);
  return Object.entries(owned).find(([key]) => key.startsWith("k:") && fits(key))?.[1];
}
