// Server-side apply's merge, done on the client. The object's managed fields stand in for its schema: they show which
// lists are keyed and which values are atomic.
import { isRecord, own, sameValue } from "@longshore/core/internal";
import type { LiveObject, Manifest } from "@longshore/kube";
import { type FieldSet, fieldsOfItem, isAppliedBy, isLeaf, keyField, union } from "./managed-fields.js";

/** A field or list item that the merge keeps although the manifest does not have it. */
export interface Leftover {
  /** Its position in the live object, with indexes, as in `spec.ports[0]`. */
  path: string;
  /** Another applier or an autoscaler manages it. */
  held: boolean;
}

/** Who manages one value and its parts. */
interface Managers {
  ours: FieldSet | undefined;
  theirs: FieldSet | undefined;
  held: FieldSet | undefined;
  /** As `theirs`, but also inside a list item that only we have. */
  others: FieldSet | undefined;
}

/** What applying `wanted` as `manager` would store, before defaulting, and without the leftovers at `remove`. */
export function mergeObject(
  live: LiveObject,
  wanted: Manifest,
  manager: string,
  remove: ReadonlySet<string> = new Set(),
): { merged: Manifest; leftovers: Leftover[]; removedFromOthers: string[] } {
  const leftovers: Leftover[] = [];
  const removedFromOthers: string[] = [];

  function merge(live: unknown, wanted: unknown, managers: Managers, path: string): unknown {
    if (wanted === null) return live === null ? null : undefined;
    if (wanted === undefined) {
      if (remove.has(path) && managers.others) removedFromOthers.push(path);
      const rest = remove.has(path) ? undefined : withoutOurs(live, managers);
      if (rest !== undefined && !/^(metadata|status)\b/.test(path))
        leftovers.push({ path, held: !!managers.held });
      return rest;
    }
    // The server stores a quantity such as `cpu: 1` as a string.
    if (typeof wanted === "number" && live === String(wanted)) return live;
    const known = union(managers.ours, managers.theirs);
    if (isRecord(live) && isRecord(wanted) && !isLeaf(known)) {
      return mapFields({ ...live, ...wanted }, (key) =>
        merge(own(live, key), own(wanted, key), ofField(managers, key), path ? `${path}.${key}` : key),
      );
    }
    const sameItem = itemMatcher(known);
    if (!Array.isArray(live) || !Array.isArray(wanted) || !sameItem) return wanted;

    const unmatched = new Map<number, unknown>(live.entries());
    const mergeItem = (index: number, item?: unknown) =>
      merge(live[index], item, ofItem(managers, live[index]), `${path}[${index}]`);
    const items = wanted.map((item: unknown) => {
      const [index = -1] = [...unmatched].find(([, other]) => sameItem(item, other)) ?? [];
      return unmatched.delete(index) ? mergeItem(index, item) : item;
    });
    for (const index of unmatched.keys()) {
      const rest = mergeItem(index);
      if (rest !== undefined) items.splice(index, 0, rest);
    }
    return items;
  }

  const { managedFields = [] } = live.metadata;
  const fieldsOf = (entries: typeof managedFields) =>
    entries.map(({ fieldsV1 }) => fieldsV1 as FieldSet | undefined).reduce(union, undefined);
  const others = managedFields.filter((entry) => !isAppliedBy(entry, manager));
  const managers = {
    ours: fieldsOf(managedFields.filter((entry) => isAppliedBy(entry, manager))),
    theirs: fieldsOf(others),
    others: fieldsOf(others),
    held: fieldsOf(others.filter(({ operation, subresource }) => operation === "Apply" || subresource)),
  };
  return { merged: merge(live, wanted, managers, "") as Manifest, leftovers, removedFromOthers };
}

/** What stays of a value that the manifest does not have: all of it if it was never ours, and else what others manage. */
function withoutOurs(live: unknown, managers: Managers): unknown {
  const { ours, theirs } = managers;
  if (!ours) return live;
  if (!theirs) return undefined;
  if (isRecord(live)) return mapFields(live, (key) => withoutOurs(live[key], ofField(managers, key)));
  if (!Array.isArray(live)) return live;
  return live.map((item) => withoutOurs(item, ofItem(managers, item))).filter((item) => item !== undefined);
}

function mapFields(object: object, valueOf: (key: string) => unknown): object {
  const entries = Object.keys(object).map((key) => [key, valueOf(key)] as const);
  return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
}

function ofField({ ours, theirs, held, others }: Managers, key: string): Managers {
  return {
    ours: ours?.[`f:${key}`],
    theirs: theirs?.[`f:${key}`],
    held: held?.[`f:${key}`],
    others: others?.[`f:${key}`],
  };
}

function ofItem(managers: Managers, item: unknown): Managers {
  const [ours, theirs, held] = [managers.ours, managers.theirs, managers.held].map((set) =>
    fieldsOfItem(set, item),
  );
  // An item goes with the last manager that has the item itself, whoever has fields in it.
  const onlyOurs = ours?.["."] && theirs && !theirs["."] && !isLeaf(theirs);
  return { ours, theirs: onlyOurs ? undefined : theirs, held, others: fieldsOfItem(managers.others, item) };
}

/** Compares a manifest's item with a live one. Undefined for an atomic list. */
function itemMatcher(list: FieldSet = {}): ((wanted: unknown, live: unknown) => boolean) | undefined {
  const entries = Object.keys(list);
  if (entries.some((entry) => entry.startsWith("v:"))) return sameValue;
  const keys = entries.flatMap((entry) =>
    entry.startsWith("k:") ? Object.keys(JSON.parse(entry.slice(2)) as object) : [],
  );
  if (keys.length === 0) return undefined;
  const distinct = [...new Set(keys)];
  return (wanted, live) => distinct.every((key) => keyField(wanted, key) === keyField(live, key));
}

/** The JSON merge patch (RFC 7386) that turns `before` into `after`. */
export function mergePatch(before: object, after: object): Record<string, unknown> {
  return mapFields({ ...before, ...after }, (key) => {
    const [from, to] = [own(before, key), own(after, key)];
    if (sameValue(from, to)) return undefined;
    return isRecord(from) && isRecord(to) ? mergePatch(from, to) : (to ?? null);
  }) as Record<string, unknown>;
}
