import { inspect } from "node:util";
import { isLongshoreError, isPlainObject, LongshoreError, messageOf } from "@longshore/core";
import { isRecord, MASK, redact } from "@longshore/core/internal";
import type { Manifest } from "@longshore/kube";
import { isSecretKind } from "./objects/identity.js";

/** The values of a Secret, as they were written and decoded. Nothing for any other kind. */
export function secretDataOf(object: Manifest): string[] {
  if (!isSecretKind(object)) return [];
  const texts = (field: unknown) =>
    Object.values(isRecord(field) ? field : {}).flatMap((value) =>
      typeof value === "string" || typeof value === "number" ? [String(value)] : [],
    );
  const data = texts(object.data);
  return [
    ...texts(object.stringData),
    ...data,
    ...data.map((text) => Buffer.from(text, "base64").toString()),
  ];
}

/** Secrets also hold ports and words such as `true`. Masking those in every message would leave nothing to read. */
const SHORTEST_TELLING = 6;

/** The values of these objects' Secrets that are masked wherever they turn up, and not only in the Secret's own errors. */
export function tellingSecretData(objects: readonly Manifest[]): string[] {
  return objects.flatMap(secretDataOf).filter((text) => text.length >= SHORTEST_TELLING);
}

/** A copy of plain data with the secrets masked in every text, and without the data of any Secret in it. */
export function maskData<T>(value: T, secrets: readonly string[]): T {
  if (typeof value === "string") return redact(value, secrets) as T;
  if (Array.isArray(value)) return value.map((item: unknown) => maskData(item, secrets)) as T;
  if (!isPlainObject(value)) return value;
  const hidden = (key: string) => value.kind === "Secret" && (key === "data" || key === "stringData");
  return Object.fromEntries(
    Object.entries(value).map(([key, item]) => [key, hidden(key) ? MASK : maskData(item, secrets)]),
  ) as T;
}

/** The parts of an error with no secret in them. A cause that shows one is dropped. */
export function maskError(error: LongshoreError, secrets: readonly string[]) {
  const { code, retryable } = error;
  const [message, subject, details] = maskData(
    [error.message, error.subject, error.details] as const,
    secrets,
  );
  return {
    code,
    message,
    subject,
    retryable,
    details,
    cause: shows(error.cause, secrets) ? undefined : error.cause,
  };
}

function shows(cause: unknown, secrets: readonly string[]): boolean {
  if (cause === undefined || secrets.length === 0) return false;
  const text = inspect(cause, { depth: 8, maxStringLength: null, maxArrayLength: null }) + messageOf(cause);
  return redact(text, secrets) !== text;
}

/** Whatever was thrown, as an error that may be shown and stored. */
export function safeError(thrown: unknown, secrets: readonly string[], subject: string): LongshoreError {
  const error = isLongshoreError(thrown)
    ? thrown
    : new LongshoreError("RELEASE_FAILED", `${subject} failed: ${messageOf(thrown)}`, {
        subject,
        cause: thrown,
      });
  if (secrets.length === 0) return error;
  const { code, message, ...rest } = maskError(error, secrets);
  return new LongshoreError(code, message, rest);
}
