import { stringifyExact } from "./exact-json.js";

/** Whether `value` is an object other than an array. */
export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** Whether `value` is an object literal, as opposed to an array or an instance of a class. */
export function isPlainObject(value: unknown): value is Record<string, unknown> {
  if (!isRecord(value)) return false;
  const prototype: unknown = Object.getPrototypeOf(value);
  return prototype === null || Object.getPrototypeOf(prototype) === null;
}

/** JSON with sorted keys, so that equal values give equal strings. Secrets come out masked: reveal them first. */
export function canonicalJson(value: unknown): string {
  return stringifyExact(value, (_key, item) =>
    isPlainObject(item)
      ? Object.fromEntries(Object.entries(item).sort(([a], [b]) => (a < b ? -1 : 1)))
      : item,
  );
}

/** Maps an object's defined values. A key named `__proto__` stays an ordinary key. */
export function mapValues<T>(
  object: Readonly<Record<string, unknown>>,
  map: (value: unknown, key: string) => T,
): Record<string, T> {
  let mapped: Record<string, T> = {};
  for (const key of Object.keys(object)) {
    const value = object[key];
    if (value === undefined) continue;
    if (key === "__proto__") mapped = { ...mapped, [key]: map(value, key) };
    else mapped[key] = map(value, key);
  }
  return mapped;
}

/** An own property of an object or array. Never one from its prototype, and undefined for any other value. */
export function own(container: unknown, key: string | number): unknown {
  const present = typeof container === "object" && container !== null && Object.hasOwn(container, key);
  return present ? Reflect.get(container, key) : undefined;
}

/** `Map.groupBy`, which Node 20 lacks. */
export function groupBy<T, Key>(items: Iterable<T>, keyOf: (item: T) => Key): Map<Key, T[]> {
  const groups = new Map<Key, T[]>();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.get(key)?.push(item)) groups.set(key, [item]);
  }
  return groups;
}
