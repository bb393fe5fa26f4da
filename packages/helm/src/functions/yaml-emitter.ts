import { resolvePlain } from "@longshore/yaml";
import { countRunes, isAscii, toBytes, toText, toValidUtf8 } from "../go/bytes.js";
import { encodeJson, encodeNumber, jsonView } from "../go/json.js";

import { formatFloat, MAX_UINT64, MIN_INT64 } from "../go/strconv.js";
import { Time } from "../go/time.js";
import { parseTime } from "../go/time-layout.js";
import { stringerOf } from "../go/fmt.js";
import { entriesOf, Integer, itemsOf, Struct, type Value } from "../go/value.js";
import { encodeBase64 } from "./encoding.js";
import { formatString, LINE_BREAK, type Placement } from "./yaml-scalars.js";

/** A scalar that is no string, as it is written. */
class Verbatim {
  constructor(readonly text: string) {}
}

/** The top level of a value. Strings and keys are still byte strings. */
type Node = string | Verbatim | Value[] | Map<string, Value>;

/** How one version of go-yaml, as Helm calls it, differs from the other. */
export interface Dialect {
  readonly width: number;
  readonly indentsSequences: boolean;
  readonly tabsInBlocks: boolean;
  /** Whether a letter sorts before other characters when it follows a digit. */
  readonly lettersFirstAfterDigit: boolean;
  view(value: Value): Node;
  /** The ordinary text of a string, or undefined if it is written as `!!binary`. */
  text(bytes: string): string | undefined;
  /** Throws for a key that cannot be written. */
  checkKey?(bytes: string): void;
}

/** `toYaml`: sigs.k8s.io/yaml, which writes JSON, reads that as YAML, and writes it again with go-yaml 2. */
export const THROUGH_JSON: Dialect = {
  width: 80,
  indentsSequences: false,
  tabsInBlocks: false,
  lettersFirstAfterDigit: false,
  view(value) {
    const view = jsonView(value);
    if (typeof view === "string" || (typeof view === "object" && view !== null)) return view;
    if (typeof view !== "number") return new Verbatim(String(view));
    const json = encodeNumber(view);
    const isInteger = /^-?\d+$/.test(json) && BigInt(json) >= MIN_INT64 && BigInt(json) <= MAX_UINT64;
    return new Verbatim(isInteger ? String(view) : formatFloat(view));
  },
  text(bytes) {
    if (!/[\x7f-\xff]/.test(bytes)) return bytes;
    // JSON leaves these unescaped. YAML refuses the first kind, and folds U+0085 as a line break.
    const text = toText(toValidUtf8(bytes));
    if (/[\x7f-\x84\x86-\x9f\ufffe\uffff]/.test(text))
      throw new Error("yaml: control characters are not allowed");
    if (!text.includes("\x85")) return text;
    return text.replace(/[ \x85]+/g, (run) => {
      const breaks = run.replaceAll(" ", "").length;
      return breaks === 0 ? run : "\n".repeat(breaks - 1) || " ";
    });
  },
  checkKey(bytes) {
    // To be read as YAML, a key of the JSON must fit on one line of 1024 characters.
    const isLong = bytes.length > 128 && countRunes(encodeJson(bytes)) > 1024;
    if (isLong || bytes.includes("\xc2\x85")) throw new Error("yaml: did not find expected ',' or '}'");
  },
};

/** `toYamlPretty`: go-yaml 3 on the value itself. */
export const PRETTY: Dialect = {
  width: Infinity,
  indentsSequences: true,
  tabsInBlocks: true,
  lettersFirstAfterDigit: true,
  view(value) {
    if (typeof value === "string") return value;
    if (typeof value === "number") {
      return new Verbatim(
        formatFloat(value)
          .replace(/\+?Inf/, ".inf")
          .replace("NaN", ".nan"),
      );
    }
    if (typeof value !== "object" || value === null) return new Verbatim(String(value));
    if (value instanceof Time) return new Verbatim(value.marshalText());
    if (value instanceof Integer) {
      return (
        (value.type.name === "time.Duration" ? stringerOf(value) : undefined) ??
        new Verbatim(String(value.value))
      );
    }
    if (!(value instanceof Struct)) return entriesOf(value) ?? itemsOf(value) ?? [];
    return value.marshalText() ?? new Map(value.fields.map(({ name, read }) => [name.toLowerCase(), read()]));
  },
  text: (bytes) => (toValidUtf8(bytes) === bytes ? toText(bytes) : undefined),
};

const MAX_SIMPLE_KEY_BYTES = 128;
const BASE_60 = /^[-+]?\d[\d_]*(?::[0-5]?\d)+(?:\.[\d_]*)?$/;
const TIMESTAMP_LAYOUTS = [
  "2006-1-2",
  "2006-1-2T15:4:5.999999999Z07:00",
  "2006-1-2t15:4:5.999999999Z07:00",
  "2006-1-2 15:4:5.999999999",
];

const isTimestamp = (text: string): boolean =>
  /^\d{4}-/.test(text) && TIMESTAMP_LAYOUTS.some((layout) => parseTime(layout, text, "UTC") !== undefined);

/** Writes a value in block style, byte for byte as go-yaml does, without the last line break. It must have passed `checkTree`. */
export function emitYaml(root: Value, dialect: Dialect): string {
  let output = "";
  /** Whether the last scalar was a block that ended with its own line break. */
  let atLineStart = false;

  const newLine = (indent: number): void => {
    output += (atLineStart ? "" : "\n") + " ".repeat(indent);
    atLineStart = false;
  };

  const scalar = (bytes: string, placement: Placement): string => {
    const text = dialect.text(bytes);
    if (text === undefined) {
      const base64 = encodeBase64(bytes);
      return `!!binary ${formatString(base64.length < 70 ? base64 : base64.replace(/.{1,70}/g, "$&\n"), false, placement)}`;
    }
    const isAmbiguous = typeof resolvePlain(text) !== "string" || BASE_60.test(text) || isTimestamp(text);
    return formatString(text, isAmbiguous, placement);
  };

  /** `indent` is that of the collection that holds the node, and `column` is where the output stands. */
  const node = (value: Value, indent: number, column: number, parent: "root" | "entry" | "key"): void => {
    const view = dialect.view(value);
    const space = parent === "root" ? "" : " ";
    const inner = parent === "root" ? 0 : indent + 2;
    if (typeof view === "string") {
      const written = scalar(view, {
        column: column + space.length,
        indent: indent + 2,
        width: dialect.width,
        tabsInBlocks: dialect.tabsInBlocks,
        isKey: false,
      });
      output += space + written;
      atLineStart = /[\n\u2028\u2029]/.test(written.slice(-1));
    } else if (view instanceof Verbatim) output += space + view.text;
    else if (Array.isArray(view)) {
      if (view.length === 0) output += `${space}[]`;
      const at = parent === "key" && !dialect.indentsSequences ? indent : inner;
      view.forEach((item, index) => {
        if (index > 0 || parent === "key") newLine(at);
        else output += space;
        output += "-";
        node(item, at, at + 1, "entry");
      });
    } else {
      if (view.size === 0) output += `${space}{}`;
      const keys = [...view.keys()];
      const keepsOrder = value instanceof Struct && dialect === PRETTY;
      if (!keepsOrder) keys.sort((a, b) => compareKeys(a, b, dialect));
      keys.forEach((key, index) => {
        if (index > 0 || parent === "key") newLine(inner);
        else output += space;
        member(key, view.get(key) ?? null, inner);
      });
    }
  };

  const member = (key: string, value: Value, indent: number): void => {
    dialect.checkKey?.(key);
    if (key.length <= MAX_SIMPLE_KEY_BYTES && !LINE_BREAK.test(dialect.text(key) ?? "")) {
      const written = scalar(key, { column: indent, indent, width: Infinity, isKey: true });
      output += `${written}:`;
      node(value, indent, indent + written.length + 1, "key");
      return;
    }
    output += "?";
    node(key, indent, indent + 1, "entry");
    newLine(indent);
    output += ":";
    node(value, indent, indent + 1, "entry");
  };

  node(root, 0, 0, "root");
  return toBytes(output.endsWith("\n") ? output.slice(0, -1) : output);
}

const isDigit = (character = ""): boolean =>
  character < "\x80" ? character >= "0" && character <= "9" : /\p{Nd}/u.test(character);
const isLetter = (character: string): boolean => /\p{L}/u.test(character);

/** go-yaml's natural order: other characters come before letters, and `a2` before `a10`. */
function compareKeys(left: string, right: string, { lettersFirstAfterDigit }: Dialect): number {
  const [a, b] = [left, right].map((key) => (isAscii(key) ? key : Array.from(toText(key)))) as [
    string,
    string,
  ];
  let at = 0;
  while (at < a.length && a[at] === b[at]) at++;
  const [ours, theirs] = [a[at], b[at]];
  if (ours === undefined || theirs === undefined) return a.length - b.length;
  const byCode = (ours.codePointAt(0) ?? 0) - (theirs.codePointAt(0) ?? 0);
  if (isLetter(ours) && isLetter(theirs)) return byCode;
  if (isLetter(ours) || isLetter(theirs))
    return isLetter(ours) === (lettersFirstAfterDigit && isDigit(a[at - 1])) ? -1 : 1;

  // A zero that follows other digits of its number is significant.
  let before = at - 1;
  while (a[before] === "0") before--;
  const start = (ours === "0" || theirs === "0") && isDigit(a[before]) ? 1n : 0n;
  const readNumber = (key: string) => {
    let [value, end] = [start, at];
    for (; isDigit(key[end]); end++)
      value = BigInt.asIntN(64, value * 10n + BigInt((key[end]?.codePointAt(0) ?? 0) - 48));
    return { value, end };
  };
  const [first, second] = [readNumber(a), readNumber(b)];
  return Number(first.value - second.value) || first.end - second.end || byCode;
}
