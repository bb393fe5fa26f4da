// The functions of `text/template` itself. Sprig replaces its `slice`.

import { decodeRune, hex, replaceWideRunes } from "../go/bytes.js";
import { format, sprint, sprintf } from "../go/fmt.js";
import { type Func, func, type Functions, variadic } from "../go/func.js";
import { isPrint } from "../go/strconv.js";
import { join } from "../go/strings.js";
import { escapeUrlPart } from "../go/url.js";
import {
  entriesOf,
  integerOf,
  isNil,
  isTrue,
  itemsOf,
  kindOf,
  lengthOf,
  Struct,
  TypedMap,
  typeOf,
  uint8,
  type Value,
} from "../go/value.js";
import { deepEqual } from "./reflection.js";

type Basic = string | number | bigint | boolean;

/** A value that the comparison functions understand. Integers of all types compare with each other. */
const basicOf = (value: Value): Basic | undefined => (typeof value === "object" ? integerOf(value) : value);

const incompatible = (a: Value, b: Value) =>
  new Error(`incompatible types for comparison: ${typeOf(a)} and ${typeOf(b)}`);

function equal(a: Value, b: Value): boolean {
  if (a === null || b === null) return isNil(a) && isNil(b);
  const [left, right] = [basicOf(a), basicOf(b)];
  if (typeof left !== typeof right) throw incompatible(a, b);
  if (left !== undefined) return left === right;
  if (kindOf(a) !== kindOf(b)) throw new Error(`non-comparable types ${typeOf(a)} and ${typeOf(b)}`);
  if (isNil(a) || isNil(b)) return isNil(a) && isNil(b);
  if (!(b instanceof Struct)) throw new Error(`non-comparable type ${typeOf(b)}`);
  return kindOf(b) === "ptr" ? a === b : deepEqual(a, b, { spend: () => undefined });
}

function less(a: Value, b: Value): boolean {
  const [left, right] = [basicOf(a), basicOf(b)];
  if (left !== undefined && right !== undefined && typeof left !== typeof right) throw incompatible(a, b);
  if (left === undefined || right === undefined || typeof left === "boolean") {
    throw new Error("invalid type for comparison");
  }
  return left < right;
}

function index(container: Value, key: Value): Value {
  if (container === null) throw new Error("index of nil pointer");
  const entries = entriesOf(container);
  if (entries) {
    if (typeof key !== "string") throw new Error(`value has type ${typeOf(key)}; should be string`);
    return entries.get(key) ?? (container instanceof TypedMap ? container.type.zero : null);
  }
  const length = lengthOf(container);
  if (length === undefined) throw new Error(`can't index item of type ${typeOf(container)}`);
  const integer = integerOf(key);
  if (integer === undefined) throw new Error(`cannot index slice/array with type ${typeOf(key)}`);
  const at = Number(integer);
  if (at < 0 || at >= length) throw new Error(`index out of range: ${at}`);
  return typeof container === "string" ? uint8(container.charCodeAt(at)) : (itemsOf(container)?.[at] ?? null);
}

const escaper = (escape: (bytes: string) => string): Func =>
  variadic([], "any", function (...operands) {
    const bytes = sprint(operands.map((operand) => operand ?? "<no value>"));
    this.spend(bytes.length / 2);
    return escape(bytes);
  });

const HTML_ESCAPES: Readonly<Record<string, string>> = {
  '"': "&#34;",
  "'": "&#39;",
  "&": "&amp;",
  "<": "&lt;",
  ">": "&gt;",
  "\0": "\xef\xbf\xbd",
};

function escapeJavaScript(bytes: string): string {
  const unicode = (code: number) => `\\u${hex(code, 4).toUpperCase()}`;
  const ascii = bytes
    .replace(/[\\'"]/g, "\\$&")
    .replace(/[^ -\xff]|[<>&=]/g, (each) => unicode(each.charCodeAt(0)));
  return replaceWideRunes(ascii, (rune) => (isPrint(decodeRune(rune)) ? rune : unicode(decodeRune(rune))));
}

export const builtins: Functions = {
  // The compiler evaluates these two itself, so as to skip the arguments after the one that decides.
  and: variadic(["any"], "any", () => null),
  or: variadic(["any"], "any", () => null),
  not: func(["any"], (value) => !isTrue(value)),

  eq: variadic(["any"], "any", (value, ...others) => {
    if (others.length === 0) throw new Error("missing argument for comparison");
    return others.some((other) => equal(value, other));
  }),
  ne: func(["any", "any"], (a, b) => !equal(a, b)),
  lt: func(["any", "any"], less),
  le: func(["any", "any"], (a, b) => less(a, b) || equal(a, b)),
  gt: func(["any", "any"], (a, b) => !(less(a, b) || equal(a, b))),
  ge: func(["any", "any"], (a, b) => !less(a, b)),

  len: func(["any"], (value) => {
    const length = lengthOf(value);
    if (length === undefined)
      throw new Error(value === null ? "len of nil pointer" : `len of type ${typeOf(value)}`);
    return BigInt(length);
  }),
  index: variadic(["any"], "any", (container, ...keys) => {
    if (container === null) throw new Error("index of untyped nil");
    return keys.reduce(index, container);
  }),
  // No value of a chart is a function.
  call: variadic(["any"], "any", (value) => {
    throw new Error(`non-function of type ${typeOf(value)}`);
  }),

  print: variadic([], "any", (...operands) => sprint(operands)),
  println: variadic([], "any", (...operands) => `${join(operands.map(format), " ")}\n`),
  printf: variadic(["string"], "any", function (template, ...operands) {
    this.spend(template.length / 8);
    return sprintf(template, operands);
  }),

  html: escaper((bytes) => bytes.replace(/["'&<>\0]/g, (character) => HTML_ESCAPES[character] ?? character)),
  js: escaper(escapeJavaScript),
  urlquery: escaper((bytes) => escapeUrlPart(bytes, "query")),
};
