import { invalidInput, isSecret, messageOf } from "@longshore/core";

/** A copy as JSON would carry it, with secrets revealed. What JSON would turn into something else is refused. */
export function toPlainJson(value: unknown, subject: string): unknown {
  function replacer(this: Record<string, unknown>, key: string, converted: unknown): unknown {
    const given = this[key];
    const item = isSecret(given) ? given.reveal() : given;
    const refused = refusal(item);
    if (refused) throw new TypeError(`${key === "" ? "it" : JSON.stringify(key)} is ${refused}`);
    return isSecret(given) ? item : converted;
  }
  try {
    return value === undefined ? undefined : JSON.parse(JSON.stringify(value, replacer));
  } catch (error) {
    throw invalidInput(subject, [{ path: "", message: `expected JSON values, but ${messageOf(error)}` }]);
  }
}

function refusal(value: unknown): string | undefined {
  if (typeof value === "number") return Number.isFinite(value) ? undefined : String(value);
  if (typeof value === "function") return "a function";
  if (value instanceof Promise) return "a promise: await it";
  if (value instanceof Uint8Array) return "bytes: encode them in base64";
  return value instanceof Map || value instanceof Set ? "a Map or a Set" : undefined;
}
