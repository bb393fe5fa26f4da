// How go-yaml writes a string: which of the four styles it takes, and where it folds. The text here is ordinary,
// since columns count characters.

import { hex } from "../go/bytes.js";

/** Where a scalar stands. */
export interface Placement {
  /** The column of its first character. */
  readonly column: number;
  /** The column of the lines that continue it. */
  readonly indent: number;
  /** A space after this column becomes a line break. */
  readonly width: number;
  readonly isKey: boolean;
  /** Whether a literal block may hold tabs. */
  readonly tabsInBlocks?: boolean;
}

/** go-yaml escapes tabs and every character beyond U+FFFF, such as emoji. */
const UNPRINTABLE = /[^\n -~\xa0-\ud7ff\ue000-\ufefe\uff00-\ufffd]/;
export const LINE_BREAK = /[\r\n\x85\u2028\u2029]/;
const NOT_PLAIN = /^(?:[ #,[\]{}&*!|>'"%@`]|[-?](?: |$)|---|\.\.\.)|:(?: |$)| #| $|[\u2028\u2029]/;

/** `isAmbiguous` says whether the text, unquoted, would be read as something other than a string. */
export function formatString(text: string, isAmbiguous: boolean, placement: Placement): string {
  const keepsTabs = placement.tabsInBlocks && text.includes("\n");
  if (UNPRINTABLE.test(keepsTabs ? text.replaceAll("\t", "") : text) || / [\n\u2028\u2029]/.test(text))
    return doubleQuoted(text, placement);
  if (text.includes("\n"))
    return text.endsWith(" ") || placement.isKey ? doubleQuoted(text, placement) : literal(text, placement);
  if (isAmbiguous || /[\u2028\u2029] /.test(text)) return doubleQuoted(text, placement);
  if (!NOT_PLAIN.test(text)) return fold(text, placement, /(?<! ) (?! )/g);
  const quoted = `'${text.replaceAll("'", "''")}'`.replace(
    /[\u2028\u2029]+(?!'$)/g,
    `$&${" ".repeat(placement.indent)}`,
  );
  return fold(quoted, placement, /(?<! |^') (?! |'$)/g);
}

/** Breaks the line at each of the `spaces` that lies beyond the width. */
function fold(text: string, { column, indent, width }: Placement, spaces: RegExp): string {
  if (column + text.length <= width) return text;
  let result = "";
  let start = 0;
  for (let startColumn = column; ; ) {
    spaces.lastIndex = Math.max(start, start + width + 1 - startColumn);
    const space = spaces.exec(text)?.index;
    if (space === undefined) return result + text.slice(start);
    // Only a double-quoted scalar folds before another space, which must then be escaped.
    const escape = text[space + 1] === " " ? "\\" : "";
    result += `${text.slice(start, space)}\n${" ".repeat(indent)}${escape}`;
    start = space + 1;
    startColumn = indent + escape.length;
  }
}

const ESCAPES: Readonly<Record<string, string>> = {
  "\0": "0",
  "\x07": "a",
  "\b": "b",
  "\t": "t",
  "\n": "n",
  "\v": "v",
  "\f": "f",
  "\r": "r",
  "\x1b": "e",
  '"': '"',
  "\\": "\\",
  "\x85": "N",
  "\xa0": "_",
  "\u2028": "L",
  "\u2029": "P",
};

function escapeCharacter(character: string): string {
  const code = character.codePointAt(0) ?? 0;
  const [letter, digits] = code <= 0xff ? ["x", 2] : code <= 0xffff ? ["u", 4] : ["U", 8];
  return `\\${ESCAPES[character] ?? letter + hex(code, digits).toUpperCase()}`;
}

function doubleQuoted(text: string, placement: Placement): string {
  // After a byte order mark at the start, go-yaml escapes every character.
  const special = text.startsWith("\ufeff")
    ? /./gsu
    : /[^ !#-[\]-~\xa0-\u2027\u202a-\ud7ff\ue000-\ufefe\uff00-\ufffd]/gu;
  return fold(`"${text.replace(special, escapeCharacter)}"`, placement, /(?<! |^") (?!"$)/g);
}

function literal(text: string, { indent }: Placement): string {
  const indentHint = /^[ \n\u2028\u2029]/.test(text) ? "2" : "";
  const ending = text.slice(-2);
  const chomping = !/[\n\u2028\u2029]$/.test(ending) ? "-" : /^[\n\u2028\u2029]+$/.test(ending) ? "+" : "";
  return `|${indentHint}${chomping}${`\n${text}`.replace(/[\n\u2028\u2029](?=[^\n\u2028\u2029])/g, `$&${" ".repeat(indent)}`)}`;
}
