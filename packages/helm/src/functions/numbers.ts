import { format } from "../go/fmt.js";
import { type Caller, type Func, func, type Functions, variadic } from "../go/func.js";
import { checkItems } from "../go/limits.js";
import {
  isInt64,
  MIN_INT64,
  parseDecimal,
  parseFloat64,
  parseIntegerLiteral,
  shortestDecimal,
} from "../go/strconv.js";
import { Integer, int64, TypedSlice, type Value } from "../go/value.js";

/** A `time.Duration` is an `int64` by kind only, and Sprig does not convert it. */
const plainInteger = (value: Value): bigint | undefined =>
  typeof value === "bigint"
    ? value
    : value instanceof Integer && value.type.name !== "time.Duration"
      ? value.value
      : undefined;

/** Sprig's `int64`. What it cannot convert is 0. */
export function integerFrom(value: Value): bigint {
  if (typeof value === "boolean") return BigInt(value);
  if (typeof value === "number") {
    // Out of range, Go leaves the result to the processor. This is that of amd64.
    return Math.abs(value) < 2 ** 63 ? BigInt(Math.trunc(value)) : MIN_INT64;
  }
  if (typeof value !== "string") return BigInt.asIntN(64, plainInteger(value) ?? 0n);
  const parsed = parseIntegerLiteral(value.replace(/\.0+$/, ""));
  return parsed !== undefined && isInt64(parsed) ? parsed : 0n;
}

function floatFrom(value: Value): number {
  if (typeof value === "number" || typeof value === "boolean") return Number(value);
  return typeof value === "string" ? (parseFloat64(value) ?? 0) : Number(plainInteger(value) ?? 0);
}

const foldIntegers = (combine: (a: bigint, b: bigint) => bigint): Func =>
  variadic(["any"], "any", (...values) =>
    int64(values.map(integerFrom).reduce((a, b) => BigInt.asIntN(64, combine(a, b)))),
  );

function divisor(value: Value): bigint {
  const integer = integerFrom(value);
  if (integer === 0n) throw new Error("integer divide by zero");
  return integer;
}

/** `digits` × 10^`exponent`. Sprig's float arithmetic is decimal, so that `addf 0.1 0.2` is 0.3. */
interface Decimal {
  digits: bigint;
  exponent: number;
}

const DIVISION_DECIMALS = 16;
const shift = (digits: bigint, places: number): bigint => digits * 10n ** BigInt(Math.max(0, places));
const magnitude = (value: bigint): bigint => (value < 0n ? -value : value);

function decimalFrom(value: Value): Decimal {
  const float = floatFrom(value);
  if (!Number.isFinite(float)) throw new Error(`Cannot create a Decimal from ${format(float)}`);
  const { digits, point } = shortestDecimal(float);
  return { digits: BigInt(digits) * (float < 0 ? -1n : 1n), exponent: point - digits.length };
}

const add = (a: Decimal, b: Decimal): Decimal => ({
  digits: shift(a.digits, a.exponent - b.exponent) + shift(b.digits, b.exponent - a.exponent),
  exponent: Math.min(a.exponent, b.exponent),
});
const subtract = (a: Decimal, b: Decimal): Decimal => add(a, { ...b, digits: -b.digits });
const multiply = (a: Decimal, b: Decimal): Decimal => ({
  digits: a.digits * b.digits,
  exponent: a.exponent + b.exponent,
});

/** Rounds half away from zero. */
function divide(a: Decimal, b: Decimal): Decimal {
  if (b.digits === 0n) throw new Error("decimal division by 0");
  const places = a.exponent - b.exponent + DIVISION_DECIMALS;
  const [top, bottom] = [magnitude(shift(a.digits, places)), magnitude(shift(b.digits, -places))];
  const quotient = (2n * top + bottom) / (2n * bottom);
  return { digits: a.digits < 0n === b.digits < 0n ? quotient : -quotient, exponent: -DIVISION_DECIMALS };
}

function foldDecimals(caller: Caller, values: Value[], combine: (a: Decimal, b: Decimal) => Decimal): number {
  caller.spend(values.length ** 2);
  const { digits, exponent } = values.map(decimalFrom).reduce(combine);
  return Number(`${String(digits)}e${exponent}`);
}

const decimalOperation = (combine: (a: Decimal, b: Decimal) => Decimal): Func =>
  variadic(["any"], "any", function (...values) {
    return foldDecimals(this, values, combine);
  });

function steps(caller: Caller, start: number, stop: number, step: number): bigint[] {
  const length = step === 0 ? 0 : Math.max(0, Math.ceil((stop - start) / step));
  checkItems(length);
  caller.spend(length);
  const items: bigint[] = [];
  for (let index = 0; index < length; index++) items.push(BigInt(start + index * step));
  return items;
}

const intSlice = (items: bigint[]): TypedSlice => new TypedSlice({ name: "[]int" }, items);
const max = foldIntegers((a, b) => (a > b ? a : b));

export const numbers: Functions = {
  int: func(["any"], integerFrom),
  int64: func(["any"], (value) => int64(integerFrom(value))),
  float64: func(["any"], floatFrom),
  atoi: func(["string"], (text) => parseDecimal(text) ?? 0n),
  toDecimal: func(["any"], (value) => {
    const text = format(value);
    return int64(/^[+-]?[0-7]+$/.test(text) ? integerFrom(text.replace(/\d/, "0$&")) : 0n);
  }),

  add: variadic([], "any", (...values) =>
    int64(values.reduce((sum: bigint, value) => sum + integerFrom(value), 0n)),
  ),
  add1: func(["any"], (value) => int64(integerFrom(value) + 1n)),
  sub: func(["any", "any"], (a, b) => int64(integerFrom(a) - integerFrom(b))),
  mul: foldIntegers((a, b) => a * b),
  div: func(["any", "any"], (a, b) => int64(integerFrom(a) / divisor(b))),
  mod: func(["any", "any"], (a, b) => int64(integerFrom(a) % divisor(b))),
  max,
  biggest: max,
  min: foldIntegers((a, b) => (a < b ? a : b)),

  addf: variadic([], "any", function (...values) {
    return foldDecimals(this, [0, ...values], add);
  }),
  add1f: func(["any"], function (value) {
    return foldDecimals(this, [value, 1], add);
  }),
  subf: decimalOperation(subtract),
  mulf: decimalOperation(multiply),
  divf: decimalOperation(divide),
  maxf: variadic(["any"], "any", (...values) => Math.max(...values.map(floatFrom))),
  minf: variadic(["any"], "any", (...values) => Math.min(...values.map(floatFrom))),
  ceil: func(["any"], (value) => Math.ceil(floatFrom(value))),
  floor: func(["any"], (value) => Math.floor(floatFrom(value))),
  round: variadic(["any", "int"], "float64", (value, places, threshold = 0.5) => {
    const scale = Number(`1e${places}`);
    const scaled = floatFrom(value) * scale;
    return (scaled % 1 >= threshold ? Math.ceil(scaled) : Math.floor(scaled)) / scale;
  }),

  until: func(["int"], function (count) {
    return intSlice(steps(this, 0, count, count < 0 ? -1 : 1));
  }),
  untilStep: func(["int", "int", "int"], function (start, stop, step) {
    return intSlice(steps(this, start, stop, step));
  }),
  seq: variadic([], "int", function (...bounds) {
    const end = bounds.at(-1);
    if (end === undefined || bounds.length > 3) return "";
    const start = bounds.length > 1 ? (bounds[0] ?? 0) : 1;
    const direction = end < start ? -1 : 1;
    return steps(this, start, end + direction, bounds.length === 3 ? (bounds[1] ?? 0) : direction).join(" ");
  }),
};
