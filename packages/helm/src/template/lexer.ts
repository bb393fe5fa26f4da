import { decodeRune, splitRunes } from "../go/bytes.js";

/** A fault of a template, at an offset of its source. */
export class TemplateSyntaxError extends Error {
  constructor(
    message: string,
    readonly position: number,
  ) {
    super(message);
  }
}

export type TokenType =
  | "text"
  | "{{"
  | "}}"
  | "("
  | ")"
  | "|"
  | ","
  | "="
  | ":="
  | "."
  | "field"
  | "variable"
  | "word"
  | "string"
  | "character"
  | "number"
  | "eof";

export interface Token {
  readonly type: TokenType;
  readonly text: string;
  readonly position: number;
  /** Whether white space comes before it: `.a.b` is one operand, and `.a .b` is two. */
  readonly spaced: boolean;
}

const STRING = /"(?:[^"\\\n]+(?![^"\\\n])|\\[^\n])*"|`[^`]*`/y;
const CHARACTER = /'(?:[^'\\\n]|\\[^\n])*'/y;
const NUMBER =
  /[+-]?(?:0[xX][\da-fA-F_]*(?:\.[\da-fA-F_]*)?(?:[pP][+-]?[\d_]*)?|0[oO][0-7_]*|0[bB][01_]*|[\d_]*(?:\.[\d_]*)?(?:[eE][+-]?[\d_]*)?)i?/y;

const isSpace = (code: number): boolean => code === 32 || code === 10 || code === 9 || code === 13;
const isDigit = (code: number): boolean => code >= 48 && code <= 57;
const isAsciiWord = (code: number): boolean =>
  ((code | 32) >= 97 && (code | 32) <= 122) || code === 95 || isDigit(code);

/** Reads the tokens of Go's `text/template` from a byte string. It applies the `-` markers, and drops comments. */
export class Lexer {
  private at = 0;
  private inAction = false;

  constructor(private readonly source: string) {}

  next(): Token {
    return this.inAction ? this.insideAction() : this.outsideAction();
  }

  private outsideAction(): Token {
    const { source } = this;
    for (;;) {
      const start = this.at;
      if (start >= source.length) return { type: "eof", text: "EOF", position: start, spaced: false };
      const open = source.indexOf("{{", start);
      const trims = open >= 0 && source[open + 2] === "-" && isSpace(source.charCodeAt(open + 3));
      let end = open < 0 ? source.length : open;
      this.at = end;
      if (trims) while (end > start && isSpace(source.charCodeAt(end - 1))) end--;
      if (end > start)
        return { type: "text", text: source.slice(start, end), position: start, spaced: false };

      this.at = open + (trims ? 4 : 2);
      if (!source.startsWith("/*", this.at)) {
        this.inAction = true;
        return { type: "{{", text: "{{", position: open, spaced: false };
      }
      const close = source.indexOf("*/", this.at + 2);
      if (close < 0) throw new TemplateSyntaxError("unclosed comment", open);
      this.at = close + 2;
      if (!this.closeAction()) throw new TemplateSyntaxError("comment ends before closing delimiter", open);
    }
  }

  /** Steps over `}}`, or over ` -}}` and the white space after it. */
  private closeAction(): boolean {
    const { source } = this;
    const code = source.charCodeAt(this.at);
    if (code === 125 && source.charCodeAt(this.at + 1) === 125) this.at += 2;
    else if (isSpace(code) && source.charCodeAt(this.at + 1) === 45 && source.startsWith("}}", this.at + 2)) {
      this.at += 4;
      while (isSpace(source.charCodeAt(this.at))) this.at++;
    } else return false;
    this.inAction = false;
    return true;
  }

  private insideAction(): Token {
    const before = this.at;
    for (; ; this.at++) {
      const position = this.at;
      const spaced = position > before;
      if (this.closeAction()) return { type: "}}", text: "}}", position, spaced };
      if (isSpace(this.source.charCodeAt(position))) continue;
      const type = this.scan();
      return { type, text: this.source.slice(position, this.at), position, spaced };
    }
  }

  private scan(): TokenType {
    const { source, at: start } = this;
    const character = source.charAt(start);
    switch (character) {
      case "":
        throw new TemplateSyntaxError("unclosed action", source.lastIndexOf("{{"));
      case "(":
      case ")":
      case "|":
      case ",":
      case "=":
        this.at++;
        return character;
      case ":":
        if (source[start + 1] !== "=") throw new TemplateSyntaxError("expected :=", start);
        this.at += 2;
        return ":=";
      case '"':
      case "`":
        this.match(STRING, `unterminated ${character === "`" ? "raw " : ""}quoted string`);
        return "string";
      case "'":
        this.match(CHARACTER, "unterminated character constant");
        return "character";
      case "$":
        this.name(start + 1);
        return "variable";
      case ".":
        if (isDigit(source.charCodeAt(start + 1))) return this.number();
        this.name(start + 1);
        return this.at === start + 1 ? "." : "field";
    }
    if (character === "+" || character === "-" || isDigit(source.charCodeAt(start))) return this.number();
    if (this.letterLength(start) === 0)
      throw new TemplateSyntaxError(`unexpected "${this.runeAt(start)}" in action`, start);
    this.name(start);
    return "word";
  }

  private match(pattern: RegExp, otherwise: string): void {
    pattern.lastIndex = this.at;
    if (!pattern.test(this.source)) throw new TemplateSyntaxError(otherwise, this.at);
    this.at = pattern.lastIndex;
  }

  private number(): TokenType {
    const start = this.at;
    this.match(NUMBER, "bad number syntax");
    if (this.letterLength(this.at) === 0 && !/[+-]/.test(this.source.charAt(this.at))) return "number";
    // A complex constant, `1+2i`, is the only number that may go on.
    if (this.letterLength(this.at) === 0) this.match(NUMBER, "bad number syntax");
    if (this.source[this.at - 1] === "i" && this.letterLength(this.at) === 0) return "number";
    throw new TemplateSyntaxError(`bad number syntax: "${this.source.slice(start, this.at + 1)}"`, start);
  }

  private name(start: number): void {
    const { source } = this;
    let end = start;
    for (let length; (length = this.letterLength(end)) > 0; ) end += length;
    this.at = end;
    if (
      isSpace(source.charCodeAt(end)) ||
      ".,|:()".includes(source.charAt(end)) ||
      source.startsWith("}}", end)
    )
      return;
    const rune = this.runeAt(end);
    const code = decodeRune(rune).toString(16).toUpperCase().padStart(4, "0");
    throw new TemplateSyntaxError(`bad character U+${code} '${rune}'`, end);
  }

  /** How many bytes the letter, digit or underscore at `index` takes, or 0 if there is none. */
  private letterLength(index: number): number {
    const code = this.source.charCodeAt(index);
    if (!(code >= 0x80)) return isAsciiWord(code) ? 1 : 0;
    const rune = this.runeAt(index);
    return /[\p{L}\p{Nd}]/u.test(String.fromCodePoint(decodeRune(rune))) ? rune.length : 0;
  }

  private runeAt(index: number): string {
    return splitRunes(this.source.slice(index, index + 4))[0] ?? "";
  }
}
