import { type Caller, type Func, func, type Functions, variadic } from "../go/func.js";
import { checkItems } from "../go/limits.js";
import { slice } from "../go/strings.js";
import { ANY_SLICE, Bytes, isTrue, itemsOf, kindOf, nilSlice, TypedSlice, type Value } from "../go/value.js";
import { integerFrom } from "./numbers.js";
import { deepEqual } from "./reflection.js";

function itemsIn(list: Value): Value[] {
  const items = itemsOf(list);
  if (!items) throw new Error(`expected a list, not ${list === null ? "nil" : `type ${kindOf(list)}`}`);
  return items;
}

/** The items of a list that a function reads whole. */
function read(caller: Caller, list: Value): Value[] {
  const items = itemsIn(list);
  caller.spend(items.length / 4);
  return items;
}

const transform = (change: (items: Value[], caller: Caller) => Value): Func =>
  func(["any"], function (list) {
    return change(read(this, list), this);
  });

const includes = (items: readonly Value[], value: Value, caller: Caller): boolean =>
  items.some((item) => deepEqual(value, item, caller));

function unique(items: Value[], caller: Caller): Value[] {
  const scalars = new Set<Value>();
  const others: Value[] = [];
  return items.filter((item) => {
    if (typeof item !== "object") return !scalars.has(item) && scalars.add(item);
    return !includes(others, item, caller) && others.push(item);
  });
}

const append = func(["any", "any"], function (list, item) {
  return [...read(this, list), item];
});

/** Each has a `must` form, which fails in the same cases. */
const withMustForm: Functions = {
  append,
  push: append,
  prepend: func(["any", "any"], function (list, item) {
    return [item, ...read(this, list)];
  }),
  first: func(["any"], (list) => itemsIn(list)[0] ?? null),
  last: func(["any"], (list) => itemsIn(list).at(-1) ?? null),
  rest: transform((items) => (items.length ? items.slice(1) : nilSlice(ANY_SLICE))),
  initial: transform((items) => (items.length ? items.slice(0, -1) : nilSlice(ANY_SLICE))),
  reverse: transform((items) => items.toReversed()),
  compact: transform((items) => items.filter(isTrue)),
  uniq: transform(unique),
  without: variadic(["any"], "any", function (list, ...omitted) {
    return read(this, list).filter((item) => !includes(omitted, item, this));
  }),
  has: func(["any", "any"], function (value, list) {
    return list !== null && includes(itemsIn(list), value, this);
  }),
  slice: variadic(["any"], "any", function (list, ...bounds) {
    const items = read(this, list);
    if (items.length === 0) return null;
    const [start = 0, end] = bounds.map((bound) => Number(integerFrom(bound)));
    if (list instanceof Bytes) return new Bytes(slice(list.data, start, end));
    const part = slice(items, start, end);
    return list instanceof TypedSlice ? new TypedSlice(list.type, part) : part;
  }),
  chunk: func(["int", "any"], function (size, list) {
    const items = read(this, list);
    const length = Math.floor((items.length - 1) / size) + 1;
    if (size === 0 || (size < 0 && length !== 0)) throw new Error("the size of a chunk must be positive");
    const chunks = Array.from({ length }, (_, index) => items.slice(index * size, (index + 1) * size));
    this.spend(length);
    return new TypedSlice({ name: "[][]interface {}" }, chunks);
  }),
};

const list = variadic([], "any", (...items) => items);

export const lists: Functions = {
  list,
  tuple: list,
  concat: variadic([], "any", function (...parts) {
    const all = parts.map((part) => read(this, part));
    const length = all.reduce((sum, items) => sum + items.length, 0);
    checkItems(length);
    return length ? ([] as Value[]).concat(...all) : nilSlice(ANY_SLICE);
  }),
  ...withMustForm,
  ...Object.fromEntries(
    Object.entries(withMustForm).map(([name, each]) => [
      `must${name.charAt(0).toUpperCase()}${name.slice(1)}`,
      each,
    ]),
  ),
};
