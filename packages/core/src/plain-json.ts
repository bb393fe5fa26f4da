import { invalidInput, messageOf } from "./error.js";
import { parseExact, stringifyExact } from "./exact-json.js";
import { isSecret, reveal } from "./secret.js";

/**
 * A copy of `value` as JSON carries it, with every `secret()` revealed. What JSON would silently turn into
 * `null` or `{}`, such as `NaN`, a Map or a promise, is refused with `INVALID_INPUT` about `subject`. An integer that
 * a JavaScript number would alter stays a `bigint`.
 */
export function toPlainJson(value: unknown, subject: string): unknown {
  return value === undefined ? undefined : parseExact(stringifyJson(value, subject));
}

/** {@link toPlainJson} as a string. */
export function stringifyJson(
  value: unknown,
  subject: string,
  onSecret?: (revealed: unknown) => void,
): string {
  function replace(this: Record<string, unknown>, key: string, converted: unknown): unknown {
    const item = reveal(this[key]);
    const problem = notJson(item);
    if (problem) throw new TypeError(`${key === "" ? "it" : JSON.stringify(key)} is ${problem}`);
    if (!isSecret(this[key])) return converted;
    onSecret?.(item);
    return item;
  }
  try {
    return stringifyExact(value, replace);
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
