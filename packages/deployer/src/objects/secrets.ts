import {
  isLongshoreError,
  isPlainObject,
  isSecret,
  LongshoreError,
  messageOf,
  type Redactor,
} from "@longshore/core";
import { isRecord, joinPath, MASK, mapValues, parseFieldPath } from "@longshore/core/internal";
import { type Manifest, secretData } from "@longshore/kube";
import { isSecretKind } from "./kinds.js";

/** What to mask of a Secret: its values, decoded and as they were written. Nothing for any other kind. */
export function secretsIn(object: Manifest): string[] {
  if (!isSecretKind(object)) return [];
  // `stringData` would hide a key of `data`, and what is written under `data` may not be base64 at all.
  const readings = [{ stringData: object.stringData }, { stringData: object.data }, { data: object.data }];
  return readings.flatMap((fields) =>
    Array.from(secretData({ apiVersion: "v1", kind: "Secret", ...fields }).values(), (bytes) =>
      Buffer.from(bytes).toString(),
    ),
  );
}

/** Secrets also hold ports, user names and words such as `true`, which must stay readable in other objects' messages. */
export const MIN_REDACTED_LENGTH = 6;

/** The values of the Secrets among `objects` that are long enough to redact everywhere. */
export function redactableSecretData(objects: readonly Manifest[]): string[] {
  return objects.flatMap(secretsIn).filter((text) => text.length >= MIN_REDACTED_LENGTH);
}

/** The field paths at which a tree holds a `secret()`, or a value that passes another `test`. */
export function secretPathsOf(
  tree: unknown,
  test: (value: unknown) => boolean = isSecret,
  path = "",
): string[] {
  if (test(tree)) return [path];
  const entries = Array.isArray(tree) ? [...tree.entries()] : Object.entries(isPlainObject(tree) ? tree : {});
  return entries.flatMap(([key, value]) => secretPathsOf(value, test, joinPath(path, key)));
}

/** A field path with each of `secretKeys` in it masked. */
export function maskPath(path: string, secretKeys: ReadonlySet<string>): string {
  const steps = secretKeys.size > 0 ? (parseFieldPath(path) as (string | number)[] | undefined) : undefined;
  const masked = steps?.map((step) => (typeof step === "string" && secretKeys.has(step) ? MASK : step));
  return masked?.reduce<string>(joinPath, "") ?? path;
}

/** A copy of a tree with each of `secretKeys` masked. Several in one mapping are numbered. */
export function maskKeys(tree: unknown, secretKeys: ReadonlySet<string>): unknown {
  if (Array.isArray(tree)) return tree.map((item) => maskKeys(item, secretKeys));
  if (!isRecord(tree) || isSecret(tree)) return tree;
  let count = 0;
  const nextMask = () => (++count === 1 ? MASK : `${MASK} ${count}`);
  return Object.fromEntries(
    Object.entries(tree).map(([key, item]) => [
      secretKeys.has(key) ? nextMask() : key,
      maskKeys(item, secretKeys),
    ]),
  );
}

/** A copy of an event with secrets masked, and without the data of any Secret that it carries. */
export function redactEvent<T>(event: T, redactor: Redactor): T {
  return redactor.data(withoutSecretData(event) as T);
}

function withoutSecretData(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(withoutSecretData);
  if (!isPlainObject(value)) return value;
  const isData = (key: string) => value.kind === "Secret" && (key === "data" || key === "stringData");
  return mapValues(value, (item, key) => (isData(key) ? MASK : withoutSecretData(item)));
}

/** Whatever was thrown, as a `LongshoreError` that may be shown and stored. */
export function safeError(thrown: unknown, redactor: Redactor, subject: string): LongshoreError {
  if (isLongshoreError(thrown)) return redactor.error(thrown);
  const message = `${subject} failed: ${messageOf(thrown)}`;
  return redactor.error(new LongshoreError("RELEASE_FAILED", message, { subject, cause: thrown }));
}
