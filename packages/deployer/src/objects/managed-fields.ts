// What server-side apply records in `metadata.managedFields`, and how we read and rewrite it.
import {
  isRecord,
  mapValues,
  own,
  type PathStep,
  parseFieldPath,
  sameValue,
  selectsItem,
  stringifyExact,
} from "@longshore/core/internal";
import type { LiveObject, Manifest } from "@longshore/kube";
import { isSecretKind } from "./kinds.js";
import { digestOf, type Owner } from "./target.js";

type ManagedFieldsEntry = NonNullable<LiveObject["metadata"]["managedFields"]>[number];

/** A set of fields in the server's notation: `f:name` for a field, `k:{…}` or `v:…` for a list item, `.` for itself. */
export interface FieldSet {
  [step: string]: FieldSet | undefined;
}

/** The manager of our client-side writes. The next apply inherits its fields. */
export const PATCH_MANAGER = "longshore-patch";

export const isAppliedBy = (entry: ManagedFieldsEntry, manager: string): boolean =>
  entry.manager === manager && entry.operation === "Apply" && !entry.subresource;

/** The fields that `manager` has applied. */
export function appliedFields(live: LiveObject, manager: string): FieldSet | undefined {
  return live.metadata.managedFields?.find((entry) => isAppliedBy(entry, manager))?.fieldsV1 as
    | FieldSet
    | undefined;
}

/** A scalar, or a value that is managed as a whole, has no entries for its parts. */
export const isLeaf = (set: FieldSet | undefined): boolean =>
  set !== undefined && Object.keys(set).length === 0;

/** One field of a list item's key. Of the built-in kinds' keys, only a port's protocol has a default. */
export const keyField = (item: unknown, field: string): unknown =>
  own(item, field) ?? (field === "protocol" ? "TCP" : undefined);

function isItem(step: string, item: unknown): boolean {
  if (!/^[kv]:/.test(step)) return false;
  const key: unknown = JSON.parse(step.slice(2));
  if (step.startsWith("v:")) return sameValue(key, item);
  return Object.entries(key as object).every(([field, value]) => keyField(item, field) === value);
}

/** The part of a list's set that covers one item. */
export function fieldsOfItem(list: FieldSet = {}, item: unknown): FieldSet | undefined {
  return Object.entries(list).find(([step]) => isItem(step, item))?.[1];
}

export function union(a: FieldSet | undefined, b: FieldSet | undefined): FieldSet | undefined {
  if (!a || !b) return a ?? b;
  return Object.fromEntries(Object.keys({ ...a, ...b }).map((step) => [step, union(a[step], b[step])]));
}

/** Undefined if nothing is left. */
function difference(set: FieldSet, taken: FieldSet | undefined): FieldSet | undefined {
  if (!taken) return set;
  const left = Object.entries(set).flatMap(([step, parts = {}]) => {
    const rest = difference(parts, taken[step]);
    return rest ? [[step, rest] as const] : [];
  });
  return left.length > 0 ? Object.fromEntries(left) : undefined;
}

const withEntries = (live: LiveObject, managedFields: ManagedFieldsEntry[]): LiveObject =>
  sameValue(managedFields, live.metadata.managedFields ?? [])
    ? live
    : { ...live, metadata: { ...live.metadata, managedFields } };

/**
 * The object with the fields of its former appliers counted as applied by `owner`, or `live` itself if it has none.
 * Left with them, those fields would conflict when they change, and stay when they are dropped.
 */
export function inheritFields(
  live: LiveObject,
  owner: Owner,
  takeover: boolean,
  formerManifests: readonly Manifest[] = [],
): LiveObject {
  const { managedFields = [] } = live.metadata;
  const { manager } = owner;
  const ours = managedFields.filter(
    (entry) => isAppliedBy(entry, manager) || isFormerApplier(entry, live, owner, takeover),
  );
  const first = ours.find(({ apiVersion }) => apiVersion === live.apiVersion) ?? ours[0];
  if (!first) return live;
  let fieldsV1 = ours.map((entry) => declaredFields(entry, live, formerManifests)).reduce(union) ?? {};
  // The server stores `stringData` as `data`, and does not move its managed fields along.
  const { "f:stringData": stringData, ...rest } = fieldsV1;
  if (stringData && isSecretKind(live)) fieldsV1 = { ...rest, "f:data": union(rest["f:data"], stringData) };
  const inherited = { ...first, manager, operation: "Apply", fieldsV1 };
  return withEntries(
    live,
    managedFields.flatMap((entry) => (entry === first ? inherited : ours.includes(entry) ? [] : entry)),
  );
}

const LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration";

/** The manifest that `kubectl apply` has left in an annotation. */
export function lastAppliedByKubectl(live: LiveObject): Manifest | undefined {
  try {
    const manifest: unknown = JSON.parse(live.metadata.annotations?.[LAST_APPLIED] ?? "");
    const { apiVersion, kind } = live;
    return isRecord(manifest)
      ? { ...manifest, apiVersion, kind, metadata: isRecord(manifest.metadata) ? manifest.metadata : {} }
      : undefined;
  } catch {
    // Anyone can edit the annotation.
    return undefined;
  }
}

/**
 * An update also gets the fields that the server defaulted. Dropping those would default them again, and an
 * `imagePullPolicy` that comes out otherwise restarts pods. The updater's manifests tell which ones it did declare.
 */
function declaredFields(
  entry: ManagedFieldsEntry,
  live: LiveObject,
  formerManifests: readonly Manifest[],
): FieldSet | undefined {
  const fields = entry.fieldsV1 as FieldSet | undefined;
  const spec = fields?.["f:spec"];
  if (!spec || entry.manager === PATCH_MANAGER) return fields;
  const isKubectl = fields["f:metadata"]?.["f:annotations"]?.[`f:${LAST_APPLIED}`] !== undefined;
  if (!isKubectl && entry.operation === "Apply") return fields;
  const manifests = isKubectl ? [lastAppliedByKubectl(live) ?? []].flat() : formerManifests;
  if (manifests.length === 0) return fields;
  const declared = manifests.map((manifest): FieldSet | undefined => intersection(spec, manifest.spec));
  return { ...fields, "f:spec": declared.reduce(union) };
}

/** The part of a value that one step of a field set names. */
function partAt(value: unknown, step: string): unknown {
  if (step === ".") return value;
  if (step.startsWith("f:")) return own(value, step.slice(2));
  return Array.isArray(value) ? value.find((item) => isItem(step, item)) : undefined;
}

/** The fields of a set that `value` has. */
function intersection(set: FieldSet, value: unknown): FieldSet {
  const kept = Object.entries(set).flatMap(([step, parts = {}]) => {
    const part = partAt(value, step);
    return part === undefined ? [] : [[step, intersection(parts, part)] as const];
  });
  return Object.fromEntries(kept);
}

/**
 * The object with the fields that `before` has and `wanted` lacks taken back from whoever has edited them, or `live`
 * itself if there are none. An edit makes a field the editor's, so an apply would leave it, where kubectl removes it.
 */
export function reclaimDropped(
  live: LiveObject,
  { status: _, ...before }: Manifest,
  wanted: Manifest,
  manager: string,
): LiveObject {
  const { managedFields = [] } = live.metadata;
  const taken = managedFields.map((entry) =>
    isEdit(entry) ? droppedFields(entry.fieldsV1 as FieldSet | undefined, before, wanted) : undefined,
  );
  const reclaimed = taken.reduce(union, undefined);
  if (!reclaimed || !appliedFields(live, manager)) return live;
  const entries = managedFields.flatMap((entry, index) => {
    const fields = (entry.fieldsV1 ?? {}) as FieldSet;
    const fieldsV1 = isAppliedBy(entry, manager)
      ? union(fields, reclaimed)
      : difference(fields, taken[index]);
    return fieldsV1 ? { ...entry, fieldsV1 } : [];
  });
  return withEntries(live, entries);
}

/** A write such as `kubectl edit` or `kubectl scale` makes, and not that of an applier or an autoscaler. */
const isEdit = ({ operation, subresource, manager = "" }: ManagedFieldsEntry) =>
  operation === "Update" && (!subresource || manager.startsWith("kubectl"));

/** The fields of a set that `before` has and `after` lacks. Undefined if there are none. */
function droppedFields(set: FieldSet = {}, before: unknown, after: unknown): FieldSet | undefined {
  const dropped = Object.entries(set).flatMap(([step, parts = {}]) => {
    const [was, now] = [partAt(before, step), partAt(after, step)];
    if (was === undefined || was === null) return [];
    const inner = isLeaf(parts) ? now === undefined && parts : droppedFields(parts, was, now);
    return inner ? [[step, inner] as const] : [];
  });
  return dropped.length > 0 ? Object.fromEntries(dropped) : undefined;
}

/** Whether an entry is that of a tool that applied the whole manifest, as opposed to a hand edit or a controller. */
function isFormerApplier(
  entry: ManagedFieldsEntry,
  live: LiveObject,
  owner: Owner,
  takeover: boolean,
): boolean {
  const { manager = "", operation, subresource } = entry;
  if (subresource) return false;
  if (manager === PATCH_MANAGER) return true;
  const { "f:annotations": annotations = {}, "f:labels": labels } =
    (entry.fieldsV1 as FieldSet | undefined)?.["f:metadata"] ?? {};
  if (takeover && (`f:${LAST_APPLIED}` in annotations || /^kubectl(-client-side-apply)?$/.test(manager)))
    return true;
  if (manager.startsWith("kubectl")) return false;
  if (manager === owner.ownerOf(live)?.manager && (operation === "Apply" || owner.alsoUpdates(manager)))
    return true;
  // A library that applies for its caller takes the caller's name. It is known by the ownership metadata that it set.
  return Object.keys({ ...annotations, ...labels }).some((step) => owner.isOwnershipKey(step.slice(2)));
}

/**
 * The object with `manager` as the only manager of the fields that it has applied. Forcing takes only those whose
 * value differs, and a field that stayed shared would conflict when it first changes, and stay when it is dropped.
 */
export function claimFields(live: LiveObject, manager: string): LiveObject {
  const ours = appliedFields(live, manager);
  const entries = (live.metadata.managedFields ?? []).flatMap((entry) => {
    if (isAppliedBy(entry, manager) || entry.subresource) return entry;
    const fieldsV1 = difference((entry.fieldsV1 ?? {}) as FieldSet, ours);
    return fieldsV1 ? { ...entry, fieldsV1 } : [];
  });
  return withEntries(live, entries);
}

/**
 * A digest of our part of a live object: the values of the fields that we set, as the server stored them,
 * and the set of fields that it counts as ours. Status and others' fields do not change it, and drift does.
 */
export function fingerprint(live: LiveObject, wanted: Manifest, manager: string): string {
  const { status: _, ...fields } = wanted;
  return digestOf(stringifyExact([project(live, fields), appliedFields(live, manager)]));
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

/** A live value, whose integers beyond 2^53 were rounded when it was read, with the digits that `wanted` has for them. */
function withDigitsOf(wanted: unknown, live: unknown): unknown {
  if (typeof wanted === "bigint") return Number(wanted) === live ? wanted : live;
  if (Array.isArray(live)) return live.map((item, index) => withDigitsOf(own(wanted, index), item));
  return isRecord(live) ? mapValues(live, (item, key) => withDigitsOf(own(wanted, key), item)) : live;
}

function leave(
  wanted: unknown,
  live: unknown,
  owned: FieldSet | undefined,
  [step, ...rest]: PathStep[],
): void {
  if (typeof step === "string" && isRecord(wanted)) {
    const value = isRecord(live) ? live[step] : undefined;
    const ownedValue = isLeaf(owned) ? owned : owned?.[`f:${step}`];
    if (rest.length > 0) leave(wanted[step], value, ownedValue, rest);
    else if (value !== undefined && ownedValue) wanted[step] = withDigitsOf(wanted[step], value);
    else Reflect.deleteProperty(wanted, step);
  } else if (step !== undefined && Array.isArray(wanted) && Array.isArray(live)) {
    wanted.forEach((item: unknown, index) => {
      if (!isRecord(item) || !selectsItem(step, item, index)) return;
      const counterpart: unknown =
        "name" in item ? live.find((other) => isRecord(other) && other.name === item.name) : live[index];
      // An item that is new is being created, so it gets all of its fields.
      if (isRecord(counterpart))
        leave(item, counterpart, isLeaf(owned) ? owned : fieldsOfItem(owned, counterpart), rest);
    });
  }
}
