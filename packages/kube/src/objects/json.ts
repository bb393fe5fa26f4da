import { invalidInput, isSecret, messageOf, reveal } from "@longshore/core";
import { isRecord } from "@longshore/core/internal";
import type { KindRef } from "../cluster.js";
import { kindKey } from "./identity.js";

/**
 * A copy of `value` as JSON carries it, with every `secret()` revealed. What JSON would silently turn into
 * `null` or `{}`, such as `NaN`, a Map or a promise, is refused with `INVALID_INPUT` about `subject`.
 */
export function toPlainJson(value: unknown, subject: string): unknown {
  return value === undefined ? undefined : JSON.parse(stringify(value, subject));
}

/** {@link toPlainJson} as a string. */
export function stringify(value: unknown, subject: string, onSecret?: (revealed: unknown) => void): string {
  function replace(this: Record<string, unknown>, key: string, converted: unknown): unknown {
    const item = reveal(this[key]);
    const problem = notJson(item);
    if (problem) throw new TypeError(`${key === "" ? "it" : JSON.stringify(key)} is ${problem}`);
    if (!isSecret(this[key])) return converted;
    onSecret?.(item);
    return item;
  }
  try {
    return JSON.stringify(value, replace);
  } catch (error) {
    throw invalidInput(subject, [{ path: "", message: `expected JSON values, but ${messageOf(error)}` }]);
  }
}

function notJson(value: unknown): string | undefined {
  if (typeof value === "number") return Number.isFinite(value) ? undefined : String(value);
  if (typeof value === "function") return "a function";
  if (value instanceof Promise) return "a promise: await it";
  if (value instanceof Uint8Array) return "bytes: encode them in base64";
  return value instanceof Map || value instanceof Set ? "a Map or a Set" : undefined;
}

/**
 * The decoded values of a Secret, by key. As on the server, `stringData` overrides `data`. An object of any
 * other kind has none.
 */
export function secretData(
  object: KindRef & { data?: unknown; stringData?: unknown },
): Map<string, Uint8Array> {
  if (kindKey(object) !== "Secret") return new Map();
  const decode = (field: unknown, encoding: BufferEncoding) =>
    Object.entries(isRecord(field) ? field : {}).flatMap(([key, item]) => {
      const value = reveal(item);
      const isScalar = typeof value === "string" || typeof value === "number";
      return isScalar ? [[key, Buffer.from(String(value), encoding)] as const] : [];
    });
  return new Map([...decode(object.data, "base64"), ...decode(object.stringData, "utf8")]);
}
