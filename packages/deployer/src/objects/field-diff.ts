import type { Json } from "@longshore/core";
import { canonicalJson, isRecord, joinPath, MASK, redact } from "@longshore/core/internal";
import type { Manifest } from "@longshore/kube";
import type { FieldChange } from "../spec/results.js";
import { isSecretKind } from "./identity.js";

/**
 * The fields in which two states of an object differ, without status and the server's bookkeeping.
 * `partial` says that `after` is only what we would send, so what it lacks is not known to go.
 */
export function diffFields(
  before: Manifest,
  after: Manifest,
  secrets: readonly string[],
  partial = false,
): FieldChange[] {
  const changes: FieldChange[] = [];
  const holdsSecret = (value: unknown) => {
    const text = JSON.stringify(value ?? null);
    return value !== undefined && redact(text, secrets) !== text;
  };

  function compare(path: string, a: unknown, b: unknown): void {
    if (a === b || (partial && (b === undefined || b === null))) return;
    if (Array.isArray(a) && Array.isArray(b)) {
      for (let index = 0; index < Math.max(a.length, b.length); index++)
        compare(joinPath(path, index), a[index], b[index]);
    } else if ([a, b].every((side) => side === undefined || isRecord(side)) && !isEmpty(a, b)) {
      const [left = {}, right = {}] = [a, b] as (Record<string, unknown> | undefined)[];
      for (const key of Object.keys({ ...left, ...right }))
        compare(joinPath(path, key), own(left, key), own(right, key));
    } else if (canonicalJson(a) !== canonicalJson(b)) {
      // The value that a secret replaces is most likely a secret too.
      const isData = isSecretKind(before) && SECRET_FIELDS.test(path);
      const hidden = isData || holdsSecret(a) || holdsSecret(b);
      const shown = (value: unknown) => (hidden ? MASK : (value as Json));
      changes.push({
        path: isData ? path : redact(path, secrets),
        ...(a !== undefined && { before: shown(a) }),
        ...(b !== undefined && { after: shown(b) }),
      });
    }
  }

  compare("", content(before), content(after));
  return changes;
}

/** kubectl keeps a copy of a Secret's data in an annotation. */
const SECRET_FIELDS = /^(data|stringData)\b|last-applied-configuration/;

const own = (record: Record<string, unknown>, key: string) =>
  Object.hasOwn(record, key) ? record[key] : undefined;

/** An `emptyDir: {}` that comes or goes has no field to report but itself. */
const isEmpty = (a: unknown, b: unknown) => Object.keys({ ...(a as object), ...(b as object) }).length === 0;

function content({ status: _, metadata, ...fields }: Manifest): unknown {
  const { labels, annotations, finalizers, ownerReferences } = metadata;
  return { metadata: { labels, annotations, finalizers, ownerReferences }, ...fields };
}
