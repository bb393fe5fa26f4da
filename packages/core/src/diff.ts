import { joinPath } from "./field-path.js";
import { isSecret, reveal } from "./secret.js";
import { isPlainObject, own } from "./values.js";

/** Whether two storable values are equal, whatever the order of their keys. A secret equals only a secret. */
export function sameValue(a: unknown, b: unknown): boolean {
  if (a === b) return true;
  if (typeof a !== "object" || typeof b !== "object" || a === null || b === null) return Object.is(a, b);
  if (Array.isArray(a) && Array.isArray(b)) {
    return a.length === b.length && a.findIndex((item, index) => !sameValue(item, b[index])) === -1;
  }
  if (isSecret(a) || isSecret(b)) return isSecret(a) && isSecret(b) && sameValue(a.reveal(), b.reveal());
  if (isPlainObject(a) && isPlainObject(b)) {
    for (const key of Object.keys(a)) if (!sameValue(a[key], own(b, key))) return false;
    for (const key of Object.keys(b)) if (b[key] !== undefined && !Object.hasOwn(a, key)) return false;
    return true;
  }
  if (a instanceof Uint8Array && b instanceof Uint8Array) return Buffer.compare(a, b) === 0;
  return a instanceof Date && b instanceof Date && a.getTime() === b.getTime();
}

/** One place where two values differ. A side that has nothing there is undefined. */
export interface ValueChange {
  path: string;
  before: unknown;
  after: unknown;
}

/**
 * Every place where two storable values differ, in the order of their keys. A path ends at a secret, whose keys are
 * secret too. An object that only one side has is one change, or with `expand` one change for each of its fields.
 */
export function diffValues(
  before: unknown,
  after: unknown,
  { path = "", expand = false }: { path?: string; expand?: boolean } = {},
): ValueChange[] {
  const changes: ValueChange[] = [];
  const hasFields = (side: unknown) => (side === undefined ? expand : isPlainObject(side) && !isSecret(side));

  function compare(path: string, before: unknown, after: unknown): void {
    if (sameValue(reveal(before), reveal(after))) return;
    const found = changes.length;
    if (Array.isArray(before) && Array.isArray(after)) {
      for (let index = 0; index < Math.max(before.length, after.length); index++)
        compare(joinPath(path, index), before[index], after[index]);
    } else if (hasFields(before) && hasFields(after)) {
      for (const key of Object.keys({ ...(before as object), ...(after as object) }).sort())
        compare(joinPath(path, key), own(before, key), own(after, key));
    }
    // Also an `emptyDir: {}` that comes or goes, which has no field to report but itself.
    if (changes.length === found) changes.push({ path, before, after });
  }

  compare(path, before, after);
  return changes;
}

/** The paths at which two inputs or outputs differ, each starting with `path`. A path ends at a secret. */
export function changedPaths(before: unknown, after: unknown, path = ""): string[] {
  return diffValues(before, after, { path }).map((change) => change.path);
}
