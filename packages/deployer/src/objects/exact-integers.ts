// A number cannot hold every integer beyond 2^53. Rounded, it would hide drift, and a write that repeats a live value
// would change it. So objects that are compared or written back are read with a `bigint` in its place.
import { isRecord, mapValues, parseExact, stringifyExact } from "@longshore/core/internal";
import type { Cluster } from "@longshore/kube";

/** The cluster with the option `exactIntegers` on the calls that applying an object makes. */
export function withExactIntegers(cluster: Cluster): Cluster {
  const exact = { exactIntegers: true };
  return {
    ...cluster,
    get: (ref, options) => cluster.get(ref, { ...options, ...exact }),
    list: (selector, options) => cluster.list(selector, { ...options, ...exact }),
    create: (object, options) => cluster.create(object, { ...options, ...exact }),
    apply: (object, options) => cluster.apply(object, { ...options, ...exact }),
    patch: (ref, patch, options) => cluster.patch(ref, patch, { ...options, ...exact }),
  };
}

const holdsBigint = (value: unknown): boolean =>
  typeof value === "bigint" ||
  (typeof value === "object" && value !== null && Object.values(value).some(holdsBigint));

/** A value as an exact read returns it once it is stored: with a `bigint` only where a number would be rounded. */
export const asRead = <T>(value: T): T =>
  holdsBigint(value) ? (parseExact(stringifyExact(value)) as T) : value;

/** A value as a read without `exactIntegers` returns it. */
export const rounded = <T>(value: T): T =>
  holdsBigint(value) ? (JSON.parse(stringifyExact(value)) as T) : value;

/** A value as plain JSON, with each `bigint` as a string of its digits. */
export function withDigits(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(withDigits);
  if (isRecord(value)) return mapValues(value, withDigits);
  return typeof value === "bigint" ? String(value) : value;
}
