import { encodeRune } from "../go/bytes.js";
import { format } from "../go/fmt.js";
import { func, type Functions, reader, variadic } from "../go/func.js";
import { checkBytes, MAX_BYTES } from "../go/limits.js";
import { quote } from "../go/strconv.js";
import {
  basePath,
  cleanPath,
  count,
  join,
  repeat,
  replaceAll,
  slice,
  split,
  trim,
  trimSpace,
} from "../go/strings.js";
import {
  Bytes,
  itemsOf,
  STRING_MAP,
  STRING_SLICE,
  strings,
  TypedMap,
  TypedSlice,
  type Value,
} from "../go/value.js";

/** Sprig's `toString`. */
export const stringOf = (value: Value): string => (value instanceof Bytes ? value.data : format(value));

/** Formats each value that is not nil. */
function formatEach(values: readonly Value[], formatOne: (value: Value) => string): string[] {
  let length = 0;
  const texts: string[] = [];
  for (const value of values) {
    if (value === null) continue;
    const text = formatOne(value);
    checkBytes((length += text.length));
    texts.push(text);
  }
  return texts;
}

/** A `[]string` is returned itself, so `sortAlpha` sorts it in place. */
const stringsOf = (value: Value): TypedSlice =>
  value instanceof TypedSlice && value.type === STRING_SLICE
    ? value
    : strings(formatEach(itemsOf(value) ?? [value], stringOf));

const indent = (width: number, bytes: string): string => {
  const padding = repeat(" ", width);
  if (bytes.length * width > MAX_BYTES) checkBytes(count(bytes, "\n") * width);
  return padding + bytes.replaceAll("\n", `\n${padding}`);
};

const numbered = (parts: string[]): TypedMap =>
  new TypedMap(STRING_MAP, new Map(parts.map((part, index) => [`_${index}`, part])));

function abbreviate(bytes: string, from: number, width: number): string {
  if (bytes.length <= width) return bytes;
  const offset = Math.min(from, bytes.length - (width - 3));
  if (offset <= 4) return `${bytes.slice(0, width - 3)}...`;
  return `...${abbreviate(bytes.slice(offset), 0, width - 3)}`;
}

function wrap(bytes: string, lineLength: number, newline: string, breaksWords: boolean): string {
  const width = Math.max(lineLength, 1);
  const lines: string[] = [];
  let start = 0;
  while (bytes.length - start > width) {
    if (bytes[start] === " ") {
      start++;
      continue;
    }
    const space = bytes.slice(start, start + width + 1).lastIndexOf(" ");
    const end = space >= 0 ? start + space : breaksWords ? start + width : bytes.indexOf(" ", start + width);
    if (end < 0) break;
    lines.push(bytes.slice(start, end));
    start = bytes[end] === " " ? end + 1 : end;
  }
  return join([...lines, bytes.slice(start)], newline || "\n");
}

// `nospace` and `initials` read each byte as a Latin-1 character, and so garble other text.
const LATIN1_SPACE = /[\t-\r \x85\xa0]+/g;
const fromLatin1 = (bytes: string): string =>
  bytes.replace(/[\x80-\xff]/g, (byte) => encodeRune(byte.charCodeAt(0)));

const trimAll = func(["string", "string"], function (cutset, bytes) {
  this.spend(cutset.length + bytes.length / 8);
  return trim(bytes, cutset);
});
const base = func(["string"], basePath);
const clean = func(["string"], cleanPath);
const dir = func(["string"], (path) => cleanPath(path.slice(0, path.lastIndexOf("/") + 1)));
const ext = func(["string"], (path) =>
  path.lastIndexOf(".") > path.lastIndexOf("/") ? path.slice(path.lastIndexOf(".")) : "",
);
const isAbs = func(["string"], (path) => path.startsWith("/"));

export const stringFunctions: Functions = {
  hello: func([], () => "Hello!"),
  toString: func(["any"], stringOf),
  toStrings: func(["any"], function (value) {
    const result = stringsOf(value);
    this.spend(result.items.length);
    return result;
  }),
  quote: variadic([], "any", function (...values) {
    const text = (value: Value) => {
      const bytes = stringOf(value);
      this.spend(bytes.length / 8);
      return quote(bytes);
    };
    return formatEach(values, text).join(" ");
  }),
  squote: variadic([], "any", (...values) => formatEach(values, (value) => `'${format(value)}'`).join(" ")),
  cat: variadic([], "any", (...values) => formatEach(values, format).join(" ")),
  join: func(["string", "any"], function (separator, value) {
    const { items } = stringsOf(value);
    this.spend(items.length / 4);
    return join(items as string[], separator);
  }),
  sortAlpha: func(["any"], function (value) {
    const result = itemsOf(value) ? stringsOf(value) : strings([stringOf(value)]);
    this.spend(result.items.length * 2);
    result.items.sort();
    return result;
  }),
  splitList: func(["string", "string"], function (separator, bytes) {
    const parts = split(bytes, separator);
    this.spend(parts.length);
    return strings(parts);
  }),
  split: func(["string", "string"], function (separator, bytes) {
    const parts = split(bytes, separator);
    this.spend(parts.length * 4);
    return numbered(parts);
  }),
  splitn: func(["string", "int", "string"], function (separator, limit, bytes) {
    const parts = split(bytes, separator, limit);
    this.spend(parts.length * 4);
    return numbered(parts);
  }),

  indent: func(["int", "string"], indent),
  nindent: func(["int", "string"], (width, bytes) => `\n${indent(width, bytes)}`),
  repeat: func(["int", "string"], (times, bytes) => repeat(bytes, times)),
  replace: func(["string", "string", "string"], (old, replacement, bytes) =>
    replaceAll(bytes, old, replacement),
  ),
  plural: func(["string", "string", "int"], (one, many, count) => (count === 1 ? one : many)),
  contains: func(["string", "string"], (part, bytes) => bytes.includes(part)),
  hasPrefix: func(["string", "string"], (prefix, bytes) => bytes.startsWith(prefix)),
  hasSuffix: func(["string", "string"], (suffix, bytes) => bytes.endsWith(suffix)),

  trim: func(["string"], trimSpace),
  trimAll,
  trimall: trimAll,
  trimPrefix: func(["string", "string"], (prefix, bytes) =>
    bytes.startsWith(prefix) ? bytes.slice(prefix.length) : bytes,
  ),
  trimSuffix: func(["string", "string"], (suffix, bytes) =>
    bytes.endsWith(suffix) ? bytes.slice(0, bytes.length - suffix.length) : bytes,
  ),
  trunc: func(["int", "string"], (length, bytes) =>
    length < 0 ? bytes.slice(length) : bytes.slice(0, length),
  ),
  substr: func(["int", "int", "string"], (start, end, bytes) =>
    start < 0
      ? slice(bytes, 0, end)
      : slice(bytes, start, end < 0 || end > bytes.length ? bytes.length : end),
  ),
  abbrev: func(["int", "string"], (width, bytes) => (width < 4 ? bytes : abbreviate(bytes, 0, width))),
  abbrevboth: func(["int", "int", "string"], (from, width, bytes) =>
    width < 4 || (from > 0 && width < 7) ? bytes : abbreviate(bytes, from, width),
  ),
  wrap: func(["int", "string"], function (width, bytes) {
    this.spend(bytes.length / 8);
    return wrap(bytes, width, "\n", false);
  }),
  wrapWith: func(["int", "string", "string"], function (width, newline, bytes) {
    this.spend(bytes.length / 8);
    return wrap(bytes, width, newline, true);
  }),
  nospace: reader(4, (bytes) => {
    const kept = bytes.replace(LATIN1_SPACE, "");
    return kept === bytes ? bytes : fromLatin1(kept);
  }),
  initials: reader(4, (bytes) =>
    fromLatin1(
      bytes
        .split(LATIN1_SPACE)
        .map((word) => word.charAt(0))
        .join(""),
    ),
  ),

  // The `os` forms are those of Linux, wherever the render runs.
  base,
  clean,
  dir,
  ext,
  isAbs,
  osBase: base,
  osClean: clean,
  osDir: dir,
  osExt: ext,
  osIsAbs: isAbs,
};
