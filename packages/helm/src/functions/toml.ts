// smol-toml reads. Writing is done here, since charts hash the layout of BurntSushi/toml.

import { hex, toBytes, toText } from "../go/bytes.js";
import { andThen, type Func, func, type Functions } from "../go/func.js";
import { checkTree, recover } from "../go/limits.js";
import { formatFloat } from "../go/strconv.js";
import { Time } from "../go/time.js";
import { parseTime } from "../go/time-layout.js";
import {
  entriesOf,
  type GoMap,
  integerOf,
  isNil,
  itemsOf,
  sortedKeys,
  Struct,
  toValue,
  TypedSlice,
  type Value,
} from "../go/value.js";
import { decodeAs } from "./encoding.js";
import { lazy } from "./lazy.js";

const library = lazy(() => import("smol-toml"));

const ESCAPES: Readonly<Record<string, string>> = {
  '"': '"',
  "\\": "\\",
  "\b": "b",
  "\t": "t",
  "\n": "n",
  "\f": "f",
  "\r": "r",
};

const quoted = (bytes: string): string =>
  `"${bytes.replace(/[^ !#-[\]-~\x80-\xff]/g, (byte) => `\\${ESCAPES[byte] ?? `u${hex(byte.charCodeAt(0), 4)}`}`)}"`;
const keyOf = (key: string): string => (/^[\w-]+$/.test(key) ? key : quoted(key));

function tableOf(value: Value): GoMap | undefined {
  if (!(value instanceof Struct)) return entriesOf(value);
  return value.marshalText() === undefined
    ? new Map(value.fields.map(({ name, read }) => [name, read()]))
    : undefined;
}

function isTableArray(value: Value): boolean {
  const items = itemsOf(value) ?? [];
  if (items.some(isNil)) throw new Error("toml: cannot encode array with nil element");
  items.forEach(isTableArray);
  return items.length > 0 && items.every((item) => tableOf(item));
}

/** Plain values come before tables, as TOML needs. Nil values stay in the list, since they count for commas. */
function membersOf(value: Value): [string, Value][] {
  const table = tableOf(value) ?? new Map<string, Value>();
  const members = (value instanceof Struct ? [...table.keys()] : sortedKeys(table)).map(
    (key): [string, Value] => [key, table.get(key) ?? null],
  );
  const isTable = ([, member]: [string, Value]) =>
    !isNil(member) && (tableOf(member) !== undefined || isTableArray(member));
  return [...members.filter((member) => !isTable(member)), ...members.filter(isTable)];
}

function inline(value: Value): string {
  if (typeof value === "string") return quoted(value);
  if (typeof value === "number")
    return formatFloat(value)
      .replace(/^-?\d+$/, "$&.0")
      .replace(/^\+/, "")
      .toLowerCase();
  if (typeof value === "boolean") return String(value);
  if (value instanceof Time) return value.marshalText();
  const items = itemsOf(value);
  if (items) return `[${items.map(inline).join(", ")}]`;
  if (!tableOf(value))
    return value instanceof Struct ? quoted(value.marshalText() ?? "") : String(integerOf(value));
  const members = membersOf(value).map(([key, member], index, { length }) =>
    isNil(member) ? "" : `${keyOf(key)} = ${inline(member)}${index < length - 1 ? ", " : ""}`,
  );
  return `{${members.join("")}}`;
}

function encodeToml(root: Value): string {
  let output = "";
  const write = (path: string[], value: Value): void => {
    const indent = "  ".repeat(Math.max(0, path.length - 1));
    const body = (table: Value): void => {
      for (const [key, member] of membersOf(table)) if (!isNil(member)) write([...path, keyOf(key)], member);
    };
    if (tableOf(value)) {
      if (path.length > 0)
        output += `${path.length === 1 && output ? "\n" : ""}${indent}[${path.join(".")}]\n`;
      body(value);
    } else if (isTableArray(value)) {
      if (path.length === 0) throw new Error("toml: top-level values must be Go maps or structs");
      for (const table of itemsOf(value) ?? []) {
        output += `${output && "\n"}${indent}[[${path.join(".")}]]\n`;
        body(table);
      }
    } else output += path.length === 0 ? inline(value) : `${indent}${path.at(-1) ?? ""} = ${inline(value)}\n`;
  };

  write([], root);
  return output;
}

const TIME_LAYOUTS = ["2006-01-02T15:04:05Z07:00", "2006-01-02T15:04:05", "2006-01-02", "15:04:05"];

function fromParsed(parsed: unknown): Value {
  if (parsed instanceof Date) {
    const instant =
      TIME_LAYOUTS.map((layout) => parseTime(layout, parsed.toISOString(), "Local")).find(Boolean) ??
      Time.zero();
    return new Time(instant.seconds, instant.nanoseconds, instant.zone);
  }
  if (Array.isArray(parsed)) {
    const items = parsed.map(fromParsed);
    const isTables = items.length > 0 && items.every((item) => item instanceof Map);
    return isTables ? new TypedSlice({ name: "[]map[string]interface {}" }, items) : items;
  }
  if (typeof parsed !== "object" || parsed === null) return toValue(parsed);
  return new Map(Object.entries(parsed).map(([key, value]) => [toBytes(key), fromParsed(value)]));
}

const toToml = (must: boolean): Func =>
  func(["any"], function (value) {
    if (value === null) throw new Error("reflect: call of reflect.Value.Type on zero Value");
    this.spend(checkTree(value));
    const encode = () => encodeToml(value);
    return must ? encode() : recover(encode, String);
  });

export const toml: Functions = {
  toToml: toToml(false),
  mustToToml: toToml(true),
  fromToml: func(["string"], function (bytes) {
    this.spend(bytes.length / 4);
    return andThen(library(), ({ parse }) =>
      decodeAs("map", () =>
        fromParsed(parse(toText(bytes), { integersAsBigInt: true, unsafeKeyBehaviour: "keep" })),
      ),
    );
  }),
};
