// The three ways to write a scalar. Each function starts at the scalar's first character, and returns its text.
import { BLANKS, type Cursor, SPACE, SPACES, TAB } from "./cursor.js";

const HASH = 0x23;
const BACKSLASH = 0x5c;

/** A single line break between two lines becomes a space. Of several, the first is dropped. */
function fold(breaks: string): string {
  if (breaks === "\n") return " ";
  return breaks.startsWith("\n") ? breaks.slice(1) : breaks;
}

// A first render runs mostly in the interpreter, where a regular expression is far faster than a loop over characters.
const PLAIN_END = /:(?![^ \t\n\u2028\u2029])|[ \t](?=#)|[\n\u2028\u2029]/g;
const PLAIN_END_IN_FLOW = /:(?![^ \t\n\u2028\u2029])|[ \t](?=#)|[,?[\]{}\n\u2028\u2029]/g;

/** An unquoted scalar. It also moves past the white space after it. `indent` is that of the enclosing block. */
export function scanPlain(cursor: Cursor, indent: number, inFlow: boolean): string {
  const { text } = cursor;
  const terminator = inFlow ? PLAIN_END_IN_FLOW : PLAIN_END;
  let value = "";
  let breaks = "";
  do {
    const start = (terminator.lastIndex = cursor.offset);
    let end = (cursor.offset = terminator.test(text) ? terminator.lastIndex - 1 : text.length);
    if (end === start) break;
    for (let code; (code = text.charCodeAt(end - 1)) === SPACE || code === TAB; ) end--;
    value += breaks === "" ? text.slice(start, end) : fold(breaks) + text.slice(start, end);

    for (breaks = ""; cursor.isBreak(); ) {
      breaks += cursor.takeBreak();
      cursor.skip(SPACES);
      if (cursor.code() !== TAB) continue;
      if (cursor.column <= indent) throw cursor.error("found a tab character that violates indentation");
      cursor.skip(BLANKS);
    }
  } while (
    breaks !== "" &&
    (inFlow || cursor.column > indent) &&
    cursor.code() !== HASH &&
    !cursor.atDocumentMarker()
  );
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
const ON_ONE_LINE = /"[^"\\\n\u2028\u2029]*"|'[^'\n\u2028\u2029]*'(?!')/y;

/** A scalar in single or double quotes. Unlike the specification, go-yaml lets its lines have any indentation. */
export function scanQuoted(cursor: Cursor): string {
  const simple = cursor.take(ON_ONE_LINE);
  if (simple !== "") return simple.slice(1, -1);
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
    cursor.skip(BLANKS);
    if (!cursor.isBreak()) return breaks;
    breaks += cursor.takeBreak();
  }
}

const BLOCK_HEADER = /[|>](?:[-+]\d?|\d[-+]?)?/y;

/** A literal (`|`) or folded (`>`) scalar. `parentIndent` is that of the enclosing block, or -1. */
export function scanBlock(cursor: Cursor, parentIndent: number): string {
  const header = cursor.take(BLOCK_HEADER);
  if (header.includes("0")) throw cursor.error("found an indentation indicator equal to 0");
  cursor.skip(BLANKS);
  if (cursor.code() === HASH) cursor.skipLine();
  if (!cursor.isSeparator()) throw cursor.error("did not find expected comment or line break");
  if (cursor.atEnd) return "";
  cursor.takeBreak();

  const stated = /\d/.exec(header)?.[0];
  let indent = stated === undefined ? Infinity : Math.max(parentIndent, 0) + Number(stated);
  let deepest = Math.max(parentIndent + 1, 1);

  function takeEmptyLines(): string {
    for (let breaks = ""; ; breaks += cursor.takeBreak()) {
      cursor.skip(SPACES);
      cursor.offset = Math.min(cursor.offset, cursor.lineStart + indent);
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
  while (cursor.column === indent && cursor.offset < cursor.text.length) {
    const start = cursor.offset;
    const isIndented = cursor.isBlank();
    const breaks = lineBreak + emptyLines;
    value += folded && lineBreak === "\n" && !wasIndented && !isIndented ? fold(breaks) : breaks;
    wasIndented = isIndented;
    cursor.skipLine();
    value += cursor.text.slice(start, cursor.offset);
    lineBreak = cursor.isBreak() ? cursor.takeBreak() : "";
    emptyLines = lineBreak === "" ? "" : takeEmptyLines();
  }
  if (header.includes("-")) return value;
  return value + lineBreak + (header.includes("+") ? emptyLines : "");
}
