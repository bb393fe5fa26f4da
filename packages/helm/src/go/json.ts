import { encodeRune, hex, isInvalidRune, replaceWideRunes, toBuffer, toValidUtf8 } from "./bytes.js";
import { checkItems } from "./limits.js";
import { formatFloat, quote } from "./strconv.js";
import {
  Bytes,
  entriesOf,
  type GoMap,
  Integer,
  isNil,
  isTrue,
  itemsOf,
  sortedKeys,
  Struct,
  type Value,
} from "./value.js";

/** The values that JSON has. An integer of any type is a bigint. */
export type JsonView = null | boolean | string | number | bigint | Value[] | GoMap;

/** The top level of a value as Go's `encoding/json` sees it. */
export function jsonView(value: Value): JsonView {
  if (typeof value !== "object") return value;
  if (isNil(value)) return null;
  if (value instanceof Integer) return value.value;
  if (value instanceof Bytes) return toBuffer(value.data).toString("base64");
  if (!(value instanceof Struct)) return entriesOf(value) ?? itemsOf(value) ?? null;
  const fields = value.fields.filter(({ omitEmpty, read }) => !omitEmpty || isTrue(read()));
  return value.marshalText() ?? new Map(fields.map(({ name, json, read }) => [json ?? name, read()]));
}

export function encodeNumber(value: number): string {
  if (!Number.isFinite(value)) throw new Error(`json: unsupported value: ${formatFloat(value)}`);
  return Object.is(value, -0) ? "-0" : String(value);
}

const SHORT_ESCAPES: Readonly<Record<string, string>> = {
  '"': '\\"',
  "\\": "\\\\",
  "\b": "\\b",
  "\f": "\\f",
  "\n": "\\n",
  "\r": "\\r",
  "\t": "\\t",
};

function encodeString(bytes: string, escapeHtml: boolean): string {
  if (!/[^ !#-%'-;=?-[\]-~]/.test(bytes)) return `"${bytes}"`;
  const escaped = bytes.replace(
    escapeHtml ? /[^ -\xff]|["\\<>&]/g : /[^ -\xff]|["\\]/g,
    (character) => SHORT_ESCAPES[character] ?? `\\u${hex(character.charCodeAt(0), 4)}`,
  );
  const wide = (rune: string) =>
    isInvalidRune(rune)
      ? "\\ufffd"
      : rune === "\xe2\x80\xa8"
        ? "\\u2028"
        : rune === "\xe2\x80\xa9"
          ? "\\u2029"
          : rune;
  return `"${replaceWideRunes(escaped, wide)}"`;
}

/** Go's `json.Marshal`, or with `indent` `json.MarshalIndent`. The value must have passed `checkTree`. */
export function encodeJson(root: Value, { indent = "", escapeHtml = true } = {}): string {
  const colon = indent ? ": " : ":";
  const encode = (value: Value, newline: string): string => {
    const view = jsonView(value);
    if (typeof view === "string") return encodeString(view, escapeHtml);
    if (typeof view === "number") return encodeNumber(view);
    if (typeof view !== "object" || view === null) return String(view);
    const inner = newline + indent;
    if (Array.isArray(view)) {
      return view.length
        ? `[${inner}${view.map((item) => encode(item, inner)).join(`,${inner}`)}${newline}]`
        : "[]";
    }
    const keys = value instanceof Struct ? [...view.keys()] : sortedKeys(view);
    const members = keys.map(
      (key) => encodeString(key, escapeHtml) + colon + encode(view.get(key) ?? null, inner),
    );
    return keys.length ? `{${inner}${members.join(`,${inner}`)}${newline}}` : "{}";
  };

  return encode(root, indent && "\n");
}

/**
 * Go's `json.Unmarshal` into an `interface{}`. `JSON.parse` would not do: `fromJson` hands Go's error message to
 * the chart, which may print it.
 */
export function decodeJson(source: string): Value {
  let at = 0;
  let count = 0;

  const fail = (context: string, atEnd = "unexpected end of JSON input"): never => {
    if (at >= source.length) throw new Error(atEnd);
    throw new Error(`invalid character ${quote(encodeRune(source.charCodeAt(at)), false, "'")} ${context}`);
  };
  /** Inside a token, Go reports the end of the input as a space. */
  const failInToken = (context: string): never => fail(context, `invalid character ' ' ${context}`);
  const read = (pattern: RegExp): string => {
    pattern.lastIndex = at;
    if (!pattern.test(source)) return "";
    return source.slice(at, (at = pattern.lastIndex));
  };
  const skipSpace = (): void => {
    for (let code; (code = source.charCodeAt(at)) === 32 || code === 10 || code === 13 || code === 9; ) at++;
  };
  const accept = (character: string): boolean => {
    skipSpace();
    if (source[at] !== character) return false;
    at++;
    return true;
  };

  const codeUnit = (): number => {
    const digits = read(/[\da-fA-F]{0,4}/y);
    return digits.length === 4
      ? Number.parseInt(digits, 16)
      : failInToken("in \\u hexadecimal character escape");
  };
  const escape = (): string => {
    if (read(/u/y)) {
      const unit = codeUnit();
      if (unit >> 10 !== 0x36 || !read(/\\u(?=[dD][c-fC-F])/y)) return encodeRune(unit);
      return encodeRune(String.fromCharCode(unit, codeUnit()).codePointAt(0) ?? 0);
    }
    const letter = read(/["\\/bfnrt]/y) || failInToken("in string escape code");
    return '"\\/\b\f\n\r\t'.charAt('"\\/bfnrt'.indexOf(letter));
  };
  const string = (): string => {
    for (let result = ""; ; result += escape()) {
      result += toValidUtf8(read(/[ !#-[\]-\xff]*/y));
      if (source[at] !== '"' && source[at] !== "\\") fail("in string literal");
      if (source[at++] === '"') return result;
    }
  };
  const number = (): number => {
    const start = at;
    read(/-/y);
    if (!read(/0|[1-9]\d*/y)) failInToken("in numeric literal");
    if (read(/\./y) && !read(/\d+/y)) failInToken("after decimal point in numeric literal");
    if (read(/[eE][+-]?/y) && !read(/\d+/y)) failInToken("in exponent of numeric literal");
    const text = source.slice(start, at);
    if (Number.isFinite(Number(text))) return Number(text);
    throw new Error(`json: cannot unmarshal number ${text} into Go value of type float64`);
  };
  const literal = (result: boolean | null): Value => {
    for (const letter of String(result)) {
      if (source[at] !== letter) failInToken(`in literal ${String(result)} (expecting '${letter}')`);
      at++;
    }
    return result;
  };
  const array = (): Value[] => {
    const items: Value[] = [];
    if (accept("]")) return items;
    do items.push(value());
    while (accept(","));
    return accept("]") ? items : fail("after array element");
  };
  const object = (): GoMap => {
    const map: GoMap = new Map();
    if (accept("}")) return map;
    do {
      const key = accept('"') ? string() : fail("looking for beginning of object key string");
      map.set(key, accept(":") ? value() : fail("after object key"));
    } while (accept(","));
    return accept("}") ? map : fail("after object key:value pair");
  };
  const value = (): Value => {
    checkItems(++count);
    if (accept('"')) return string();
    if (accept("{")) return object();
    if (accept("[")) return array();
    const first = source.charAt(at);
    if (first === "t" || first === "f") return literal(first === "t");
    if (first === "n") return literal(null);
    return /[-\d]/.test(first) ? number() : fail("looking for beginning of value");
  };

  const result = value();
  skipSpace();
  return at < source.length ? fail("after top-level value") : result;
}
