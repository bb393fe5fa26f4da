// Sprig's functions of any value: its type, its emptiness, equality and copies.

import { type Caller, func, type Functions, variadic } from "../go/func.js";
import {
  Bytes,
  entriesOf,
  type GoMap,
  Integer,
  isNil,
  isTrue,
  itemsOf,
  kindOf,
  Struct,
  TypedMap,
  TypedSlice,
  typeOf,
  type Value,
} from "../go/value.js";

type Meter = Pick<Caller, "spend">;

/** Go's `reflect.DeepEqual`: the types must be the same too, so `1` is not `1.0`. */
export function deepEqual(a: Value, b: Value, meter: Meter): boolean {
  meter.spend(0.125);
  if (a === b) return true;
  if (typeof a !== "object" || typeof b !== "object") return false;
  if (typeOf(a) !== typeOf(b) || isNil(a) !== isNil(b)) return false;
  if (a instanceof Integer) return a.value === (b as Integer).value;
  const [ours, theirs] = [entriesOf(a), entriesOf(b)];
  if (ours && theirs) {
    if (ours.size !== theirs.size) return false;
    for (const [key, value] of ours) {
      if (!theirs.has(key) || !deepEqual(value, theirs.get(key) ?? null, meter)) return false;
    }
    return true;
  }
  const partsOf = (value: Value): Value[] =>
    value instanceof Struct
      ? [value.marshalText() ?? null, ...value.fields.map(({ read }) => read())]
      : (itemsOf(value) ?? []);
  const [left, right] = [partsOf(a), partsOf(b)];
  return (
    left.length === right.length && left.every((item, index) => deepEqual(item, right[index] ?? null, meter))
  );
}

function deepCopy(value: Value, meter: Meter): Value {
  meter.spend(0.5);
  if (typeof value !== "object" || isNil(value)) return value;
  if (value instanceof Map) {
    const copy: GoMap = new Map();
    value.forEach((item, key) => copy.set(key, deepCopy(item, meter)));
    return copy;
  }
  if (Array.isArray(value)) return value.map((item) => deepCopy(item, meter));
  if (value instanceof TypedMap) return new TypedMap(value.type, deepCopy(value.entries, meter) as GoMap);
  if (value instanceof TypedSlice && !(value instanceof Bytes)) {
    return new TypedSlice(value.type, deepCopy(value.items, meter) as Value[]);
  }
  return value;
}

const copy = func(["any"], function (value) {
  if (value === null) throw new Error("reflect: call of reflect.Value.Type on zero Value");
  return deepCopy(value, this);
});

export const reflection: Functions = {
  typeOf: func(["any"], typeOf),
  typeIs: func(["string", "any"], (type, value) => typeOf(value) === type),
  typeIsLike: func(["string", "any"], (type, value) => [type, `*${type}`].includes(typeOf(value))),
  kindOf: func(["any"], kindOf),
  kindIs: func(["string", "any"], (kind, value) => kindOf(value) === kind),
  deepEqual: func(["any", "any"], function (a, b) {
    return deepEqual(a, b, this);
  }),
  deepCopy: copy,
  mustDeepCopy: copy,

  default: variadic(["any"], "any", (fallback, given = null) => (isTrue(given) ? given : fallback)),
  empty: func(["any"], (value) => !isTrue(value)),
  coalesce: variadic([], "any", (...values) => values.find(isTrue) ?? null),
  all: variadic([], "any", (...values) => values.every(isTrue)),
  any: variadic([], "any", (...values) => values.some(isTrue)),
  ternary: func(["any", "any", "bool"], (whenTrue, whenFalse, condition) =>
    condition ? whenTrue : whenFalse,
  ),
};
