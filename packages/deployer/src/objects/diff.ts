import type { Json, Redactor } from "@longshore/core";
import { diffValues, MASK, sameValue, stringifyExact } from "@longshore/core/internal";
import type { Manifest } from "@longshore/kube";
import type { FieldChange } from "../spec/results.js";
import { isSecretKind } from "./kinds.js";

/** What to mask in a diff, and how to read its `after` side. */
export interface DiffOptions {
  redactor: Redactor;
  /** Fields whose values were derived from a secret. */
  secretPaths?: ReadonlySet<string>;
  /** `after` is only what we would send, so a field that it lacks is not known to be removed. */
  partial?: boolean;
}

/** kubectl keeps a copy of a Secret's data in an annotation. */
const SECRET_DATA = /^(data|stringData)\b|last-applied-configuration/;

/** The fields in which two states of an object differ, without status and server-set metadata. */
export function diffFields(
  before: Manifest,
  after: Manifest,
  { redactor, secretPaths = new Set(), partial = false }: DiffOptions,
): FieldChange[] {
  const holdsSecret = (value: unknown) =>
    value !== undefined && (redactor.data(value) !== value || redactor.contains(JSON.stringify(value)));

  return diffValues(comparable(before), asRead(comparable(after)), { expand: true }).flatMap(
    ({ path, ...change }) => {
      if (partial && (change.after ?? null) === null) return [];
      const isData = isSecretKind(before) && SECRET_DATA.test(path);
      // Both sides are masked, since the value that a secret replaces is most likely a secret too.
      const masked =
        isData ||
        [change.before, change.after].some(holdsSecret) ||
        [...secretPaths].some((other) => isWithin(path, other) || isWithin(other, path));
      const show = (value: unknown) => (masked ? MASK : (value as Json));
      return {
        path: isData ? path : redactor.text(path),
        ...(change.before !== undefined && { before: show(change.before) }),
        ...(change.after !== undefined && { after: show(change.after) }),
      };
    },
  );
}

/** Whether {@link diffFields} would find nothing. */
export const sameContent = (a: Manifest, b: Manifest): boolean => sameValue(comparable(a), comparable(b));

/** A value as it reads once it is stored: the client rounds an integer beyond 2^53. */
const asRead = (value: unknown): unknown => JSON.parse(stringifyExact(value));

/** Whether two manifests differ in an integer beyond 2^53, which their live objects may not show. */
export const differInLargeInteger = (a: Manifest, b: Manifest): boolean =>
  diffValues(a, b).some(({ before, after }) => typeof before === "bigint" || typeof after === "bigint");

const isWithin = (path: string, parent: string) =>
  path.startsWith(parent) && (parent === "" || /^($|[.[])/.test(path.slice(parent.length)));

function comparable({ status: _, metadata, ...fields }: Manifest): unknown {
  const { labels, annotations, finalizers, ownerReferences } = metadata;
  return { metadata: { labels, annotations, finalizers, ownerReferences }, ...fields };
}
