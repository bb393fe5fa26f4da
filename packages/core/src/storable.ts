import { LongshoreError } from "./error.js";
import { joinPath } from "./field-path.js";
import { isSecret, secret } from "./secret.js";
import { isPlainObject, mapValues } from "./values.js";

/**
 * A copy of `value` as state gives it back, which is without its undefined properties. Throws
 * `STATE_UNSTORABLE`, with the path from `name`, for what state cannot hold.
 */
export function snapshot<T>(value: T, subject: string, name: string): T {
  const parents: object[] = [];
  const keys: (string | number)[] = [];

  function refuse(what: string): never {
    const path = keys.reduce<string>(joinPath, name);
    throw new LongshoreError(
      "STATE_UNSTORABLE",
      `${subject} cannot be stored: ${path} is ${what}. Use JSON values, dates, bigints, byte arrays and secrets.`,
      { subject, details: { path } },
    );
  }

  function child(item: unknown, key: string | number): unknown {
    keys.push(key);
    const copied = copy(item);
    keys.pop();
    return copied;
  }

  function copy(item: unknown): unknown {
    if (typeof item === "function" || typeof item === "symbol") refuse(`a ${typeof item}`);
    if (typeof item !== "object" || item === null) return item;
    if (parents.includes(item)) refuse("a cycle");
    parents.push(item);
    const copied = copyObject(item);
    parents.pop();
    return copied;
  }

  function copyObject(item: object): unknown {
    if (Array.isArray(item)) return Array.from(item, child);
    if (isSecret(item)) return typeof item.reveal() === "string" ? item : secret(copy(item.reveal()));
    if (isPlainObject(item)) return mapValues(item, child);
    if (item instanceof Uint8Array) return Buffer.isBuffer(item) ? Buffer.from(item) : new Uint8Array(item);
    if (item instanceof Date)
      return Number.isNaN(item.getTime()) ? refuse("an invalid date") : new Date(item);
    if (item instanceof Promise) refuse("a promise that was not awaited");
    return refuse(`an instance of ${(item.constructor as { name?: string } | undefined)?.name || "a class"}`);
  }

  return copy(value) as T;
}
