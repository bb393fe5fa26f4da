import { isPlainObject, isSecret } from "@longshore/core";
import { mapValues, redact } from "@longshore/core/internal";

/** A copy of an event with `secrets` masked in its texts. */
export function maskEvent<T>(value: T, secrets: readonly string[]): T {
  const mask = (item: unknown, key?: string | number): unknown => {
    if (typeof item === "string") return key === "type" || key === "level" ? item : redact(item, secrets);
    if (Array.isArray(item)) return item.map(mask);
    if (item instanceof Error) return maskError(item, secrets);
    return isPlainObject(item) && !isSecret(item) ? mapValues(item, mask) : item;
  };
  return secrets.length === 0 ? value : (mask(value) as T);
}

/** Masks `secrets` in what was thrown and in its causes. It does so in place, so that an error keeps its class. */
export function maskError(error: unknown, secrets: readonly string[]): unknown {
  if (secrets.length === 0) return error;
  if (typeof error === "string") return redact(error, secrets);
  const seen = new Set<unknown>([error]);
  for (const item of seen) {
    if (!(item instanceof Error || Array.isArray(item) || isPlainObject(item))) continue;
    for (const key of Object.getOwnPropertyNames(item)) {
      const value: unknown = Reflect.get(item, key);
      if (typeof value !== "string") seen.add(value);
      else if (key !== "code") Reflect.set(item, key, redact(value, secrets));
    }
  }
  return error;
}
