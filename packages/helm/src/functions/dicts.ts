import { type Caller, type Func, func, type Functions, variadic } from "../go/func.js";
import {
  ANY_MAP,
  entriesOf,
  type GoMap,
  isTrue,
  NIL_MAP,
  sortedKeys,
  strings,
  TypedMap,
  typeOf,
  type Value,
} from "../go/value.js";
import { stringOf } from "./strings.js";

/**
 * Merges as the mergo library does. Maps are merged in place, and not copied, so the result shares with both sides.
 * Without `overwrite`, `false`, `0` and `""` count as unset.
 */
function merge(into: GoMap | TypedMap, from: GoMap, overwrite: boolean, caller: Caller): void {
  const target = into instanceof TypedMap ? into.entries : into;
  const set = (key: string, value: Value): void => {
    if (into instanceof TypedMap && into.type.zero !== null)
      throw new Error(`cannot merge into a ${into.type.name}`);
    target.set(key, value);
  };
  caller.spend(from.size / 2);
  for (const [key, value] of from) {
    if (value === null) {
      if (overwrite) set(key, value);
      continue;
    }
    const present = target.get(key);
    const [inner, innerSource] = [entriesOf(present), entriesOf(value)];
    if (inner && innerSource && inner !== NIL_MAP) {
      if (inner !== innerSource) {
        // Between maps of one type, every value fits.
        merge(
          typeOf(value) === typeOf(present ?? null) ? inner : (present as GoMap | TypedMap),
          innerSource,
          overwrite,
          caller,
        );
      }
      if (inner.size > 0) continue;
    }
    if (overwrite || !isTrue(present)) set(key, value);
  }
}

const merger = (overwrite: boolean): Func =>
  variadic(["map"], "map", function (first, ...sources) {
    const target =
      first === NIL_MAP && sources.some((source) => source !== NIL_MAP) ? new Map<string, Value>() : first;
    for (const source of sources) merge(target, source, overwrite, this);
    return target;
  });

function dig(...args: Value[]): Value {
  if (args.length < 3) throw new Error("dig needs at least three arguments");
  const mismatch = (value: Value, type: string) =>
    new Error(`interface conversion: interface {} is ${value === null ? "nil" : typeOf(value)}, not ${type}`);
  const [fallback = null, root = null] = args.splice(-2);
  const keys = args.map((key) => {
    if (typeof key !== "string") throw mismatch(key, "string");
    return key;
  });
  let value = root;
  for (const key of keys) {
    if (!(value instanceof Map)) throw mismatch(value, ANY_MAP);
    if (!value.has(key)) return fallback;
    value = value.get(key) ?? null;
  }
  return value;
}

export const dicts: Functions = {
  dict: variadic([], "any", function (...pairs) {
    const map: GoMap = new Map();
    for (let index = 0; index < pairs.length; index += 2) {
      map.set(stringOf(pairs[index] ?? null), index + 1 < pairs.length ? (pairs[index + 1] ?? null) : "");
    }
    this.spend(2 + pairs.length / 2);
    return map;
  }),
  get: func(["map", "string"], (map, key) => (map.has(key) ? (map.get(key) ?? null) : "")),
  set: func(["map", "string", "any"], (map, key, value) => map.set(key, value)),
  unset: func(["map", "string"], (map, key) => {
    map.delete(key);
    return map;
  }),
  hasKey: func(["map", "string"], (map, key) => map.has(key)),
  dig: variadic([], "any", dig),
  pluck: variadic(["string"], "map", (key, ...maps) =>
    maps.filter((map) => map.has(key)).map((map) => map.get(key) ?? null),
  ),
  pick: variadic(
    ["map"],
    "string",
    (map, ...keys) => new Map(keys.filter((key) => map.has(key)).map((key) => [key, map.get(key) ?? null])),
  ),
  omit: variadic(["map"], "string", function (map, ...keys) {
    this.spend(map.size);
    const rest = new Map(map);
    for (const key of keys) rest.delete(key);
    return rest;
  }),
  // In Helm the order of these two is random. Here it is sorted, so that a second render is the same.
  keys: variadic([], "map", function (...maps) {
    for (const map of maps) this.spend(map.size);
    return strings(maps.flatMap(sortedKeys));
  }),
  values: func(["map"], function (map) {
    this.spend(map.size);
    return sortedKeys(map).map((key) => map.get(key) ?? null);
  }),
  merge: merger(false),
  mustMerge: merger(false),
  mergeOverwrite: merger(true),
  mustMergeOverwrite: merger(true),
};
