import type { Json, Redactor } from "@longshore/core";
import { diffValues, isRecord, MASK, sameValue, stringifyExact } from "@longshore/core/internal";
import type { Manifest } from "@longshore/kube";
import type { FieldChange } from "../spec/results.js";
import { asRead, withDigits } from "./exact-integers.js";
import { isSecretKind } from "./kinds.js";
import { maskKeys, maskPath } from "./secrets.js";

/** What to mask in a diff, and how to read its `after` side. */
export interface DiffOptions {
  redactor: Redactor;
  /** Fields whose values were derived from a secret. */
  secretPaths?: ReadonlySet<string>;
  /** Keys that were derived from a secret. */
  secretKeys?: ReadonlySet<string>;
  /** `after` is only what we would send, so a field that it lacks is not known to be removed. */
  partial?: boolean;
}

/** kubectl keeps a copy of a Secret's data in an annotation. */
const SECRET_DATA = /^(data|stringData)\b|last-applied-configuration/;

/** The fields in which two states of an object differ, without status and server-set metadata. */
export function diffFields(
  before: Manifest,
  after: Manifest,
  { redactor, secretPaths = new Set(), secretKeys = new Set(), partial = false }: DiffOptions,
): FieldChange[] {
  return diffValues(asRead(comparable(before)), asRead(comparable(after)), { expand: true }).flatMap(
    ({ path, ...change }) => {
      if (partial && (change.after ?? null) === null) return [];
      const isData = isSecretKind(before) && SECRET_DATA.test(path);
      const isSecretField =
        isData || [...secretPaths].some((other) => isWithin(path, other) || isWithin(other, path));
      const show = (value: unknown) =>
        isSecretField ? MASK : maskMatches(maskKeys(withDigits(value), secretKeys), redactor);
      const [old, now] = [show(change.before), show(change.after)];
      const shownPath = maskPath(path, secretKeys);
      return {
        path: isData ? shownPath : redactor.text(shownPath),
        ...(change.before !== undefined && { before: maskReplaced(old, now) as Json }),
        ...(change.after !== undefined && { after: now as Json }),
      };
    },
  );
}

/** Masks only the part of each key and value that matches a secret, which may be as common a word as `postgres`. */
function maskMatches(value: unknown, redactor: Redactor): unknown {
  if (typeof value === "string") return redactor.text(value);
  if (typeof value === "number") return redactor.contains(String(value)) ? MASK : value;
  if (Array.isArray(value)) return value.map((item) => maskMatches(item, redactor));
  if (!isRecord(value)) return value;
  return Object.fromEntries(
    Object.entries(value).map(([key, item]) => [redactor.text(key), maskMatches(item, redactor)]),
  );
}

/** What a secret replaces is most likely an older one that the redactor never saw, so the lines that go are masked. */
function maskReplaced(before: unknown, after: unknown): unknown {
  const masks = (value: unknown) => stringifyExact(value ?? null).split(MASK).length;
  if (masks(after) <= masks(before)) return before;
  if (typeof before !== "string" || typeof after !== "string") return MASK;
  const kept = new Set(after.split("\n"));
  return before.replace(/^.+$/gm, (line) => (kept.has(line) ? line : MASK));
}

/** Whether {@link diffFields} would find nothing. */
export const sameContent = (a: Manifest, b: Manifest): boolean => sameValue(comparable(a), comparable(b));

const isWithin = (path: string, parent: string) =>
  path.startsWith(parent) && (parent === "" || /^($|[.[])/.test(path.slice(parent.length)));

function comparable({ status: _, metadata, ...fields }: Manifest): unknown {
  const { labels, annotations, finalizers, ownerReferences } = metadata;
  return { metadata: { labels, annotations, finalizers, ownerReferences }, ...fields };
}
