// The three ways to write a scalar. Each function starts at the scalar's first character, and returns its text.
import { type Cursor, SPACE, TAB } from "./cursor.js";

const HASH = 0x23;
const COLON = 0x3a;
const BACKSLASH = 0x5c;

/** A single line break between two lines becomes a space. Of several, the first is dropped. */
function fold(breaks: string): string {
  if (breaks === "\n") return " ";
  return breaks.startsWith("\n") ? breaks.slice(1) : breaks;
}

/** `,`, `?`, `[`, `]`, `{` and `}`. */
const isFlowIndicator = (code: number) =>
  code === 0x2c || code === 0x3f || code === 0x5b || code === 0x5d || code === 0x7b || code === 0x7d;

/** An unquoted scalar. It also moves past the white space after it. `indent` is that of the enclosing block. */
export function scanPlain(cursor: Cursor, indent: number, inFlow: boolean): string {
  const { text } = cursor;
  let value = "";
  let gap = "";
  while (cursor.code() !== HASH && !cursor.atDocumentMarker()) {
    const start = cursor.offset;
    for (; ; cursor.offset++) {
      const code = text.charCodeAt(cursor.offset);
      if (code === COLON) {
        if (cursor.isSeparator(1)) break;
      } else if (code > SPACE && code < 0x2028 ? inFlow && isFlowIndicator(code) : cursor.isSeparator())
        break;
    }
    if (cursor.offset === start) break;
    value += gap + text.slice(start, cursor.offset);

    const end = cursor.offset;
    let breaks = "";
    for (;;) {
      const code = text.charCodeAt(cursor.offset);
      if (code === TAB && breaks !== "" && cursor.column <= indent)
        throw cursor.error("found a tab character that violates indentation");
      if (code === SPACE || code === TAB) cursor.offset++;
      else if (cursor.isBreak()) breaks += cursor.takeBreak();
      else break;
    }
    if (cursor.offset === end || (!inFlow && cursor.column <= indent)) break;
    gap = breaks === "" ? text.slice(end, cursor.offset) : fold(breaks);
  }
  return value;
}

const ESCAPES = new Map(
  Object.entries({
    0: "\0",
    a: "\x07",
    b: "\b",
    t: "\t",
    "\t": "\t",
    n: "\n",
    v: "\v",
    f: "\f",
    r: "\r",
    e: "\x1b",
    " ": " ",
    '"': '"',
    "'": "'",
    "\\": "\\",
    N: "\x85",
    _: "\xa0",
    L: "\u2028",
    P: "\u2029",
  }),
);
const HEX_DIGITS = new Map(Object.entries({ x: 2, u: 4, U: 8 }));

function scanEscape(cursor: Cursor): string {
  const letter = cursor.text.charAt(cursor.offset + 1);
  const simple = cursor.json && letter === "/" ? letter : ESCAPES.get(letter);
  const length = HEX_DIGITS.get(letter) ?? 0;
  if (simple === undefined && length === 0) throw cursor.error("found unknown escape character");
  const digits = cursor.text.slice(cursor.offset + 2, (cursor.offset += 2 + length));
  if (simple !== undefined) return simple;
  if (digits.length < length || /[^\da-f]/i.test(digits))
    throw cursor.error("did not find expected hexdecimal number");
  const code = Number.parseInt(digits, 16);
  if (code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff && !cursor.json))
    throw cursor.error("found invalid Unicode character escape code");
  return String.fromCodePoint(code);
}

const IN_SINGLE_QUOTES = /[^' \t\n\u2028\u2029]+/y;
const IN_DOUBLE_QUOTES = /[^"\\ \t\n\u2028\u2029]+/y;

/** A scalar in single or double quotes. Unlike the specification, go-yaml lets its lines have any indentation. */
export function scanQuoted(cursor: Cursor): string {
  const { line, text } = cursor;
  const quote = cursor.code();
  const single = text.charAt(cursor.offset++) === "'";
  let value = "";
  for (;;) {
    if (cursor.atDocumentMarker()) throw cursor.error("found unexpected document indicator", line);
    value += cursor.take(single ? IN_SINGLE_QUOTES : IN_DOUBLE_QUOTES);
    if (cursor.atEnd) throw cursor.error("found unexpected end of stream", line);

    if (cursor.code() === quote) {
      cursor.offset++;
      if (!single || cursor.code() !== quote) return value;
      value += text.charAt(cursor.offset++);
    } else if (cursor.code() === BACKSLASH && !cursor.isBreak(1)) value += scanEscape(cursor);
    else if (cursor.code() === BACKSLASH) {
      cursor.offset++;
      value += takeBreaks(cursor).slice(1);
    } else if (cursor.isSeparator()) {
      const start = cursor.offset;
      const breaks = takeBreaks(cursor);
      value += breaks === "" ? text.slice(start, cursor.offset) : fold(breaks);
    } else value += text.charAt(cursor.offset++);
  }
}

/** Moves past white space, and returns the line breaks in it. */
function takeBreaks(cursor: Cursor): string {
  let breaks = "";
  for (;;) {
    if (cursor.isBlank()) cursor.offset++;
    else if (cursor.isBreak()) breaks += cursor.takeBreak();
    else return breaks;
  }
}

const BLOCK_HEADER = /[|>](?:[-+]\d?|\d[-+]?)?/y;

/** A literal (`|`) or folded (`>`) scalar. `parentIndent` is that of the enclosing block, or -1. */
export function scanBlock(cursor: Cursor, parentIndent: number): string {
  const header = cursor.take(BLOCK_HEADER);
  if (header.includes("0")) throw cursor.error("found an indentation indicator equal to 0");
  while (cursor.isBlank()) cursor.offset++;
  if (cursor.code() === HASH) cursor.skipLine();
  if (!cursor.isSeparator()) throw cursor.error("did not find expected comment or line break");
  if (!cursor.atEnd) cursor.takeBreak();

  const stated = /\d/.exec(header)?.[0];
  let indent = stated === undefined ? Infinity : Math.max(parentIndent, 0) + Number(stated);
  let deepest = Math.max(parentIndent + 1, 1);

  function takeEmptyLines(): string {
    for (let breaks = ""; ; breaks += cursor.takeBreak()) {
      while (cursor.code() === SPACE && cursor.column < indent) cursor.offset++;
      deepest = Math.max(deepest, cursor.column);
      if (cursor.code() === TAB && cursor.column < indent)
        throw cursor.error("found a tab character where an indentation space is expected");
      if (!cursor.isBreak()) return breaks;
    }
  }

  let emptyLines = takeEmptyLines();
  if (stated === undefined) indent = deepest;
  const folded = header.startsWith(">");
  let value = "";
  let lineBreak = "";
  let wasIndented = false;
  while (cursor.column === indent && !cursor.atEnd) {
    const start = cursor.offset;
    const isIndented = cursor.isBlank();
    const breaks = lineBreak + emptyLines;
    value += folded && lineBreak === "\n" && !wasIndented && !isIndented ? fold(breaks) : breaks;
    wasIndented = isIndented;
    cursor.skipLine();
    value += cursor.text.slice(start, cursor.offset);
    lineBreak = cursor.isBreak() ? cursor.takeBreak() : "";
    emptyLines = takeEmptyLines();
  }
  if (header.includes("-")) return value;
  return value + lineBreak + (header.includes("+") ? emptyLines : "");
}
