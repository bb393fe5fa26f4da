import { decodeRune, isAscii, splitRunes } from "../go/bytes.js";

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
  | "fields"
  | "variable"
  | "word"
  | "string"
  | "character"
  | "number"
  | "eof";

const STRING = /"(?:[^"\\\n]+(?![^"\\\n])|\\[^\n])*"|`[^`]*`/y;
const CHARACTER = /'(?:[^'\\\n]|\\[^\n])*'/y;
const UNSIGNED = String.raw`(?:0[xX][\da-fA-F_]*(?:\.[\da-fA-F_]*)?(?:[pP][+-]?[\d_]*)?|[\d_]*(?:\.[\d_]*)?(?:[eE][+-]?[\d_]*)?)`;
/** It takes the letters after a number too, for the parser to refuse, and the second half of `1+2i`. */
const NUMBER = new RegExp(String.raw`[+-]?${UNSIGNED}\w*(?:[+-][\d.]+i)?`, "y");
// Bytes outside ASCII are checked afterwards, to be letters or digits.
const WORD = /[\w\x80-\xff]+/y;
const VARIABLE = /\$[\w\x80-\xff]*/y;
const FIELDS = /(?:\.(?!\d)[\w\x80-\xff]+)+|\./y;
const SPACE = /[ \t\r\n]*/y;
const DECLARATION = /[ \t\r\n]*(?::=|=|,)/y;
const PUNCTUATION = new Set(["(", ")", "|", ",", "="]);
/** What may follow a name, beside `}}`. */
const TERMINATORS = new Set([" ", "\t", "\r", "\n", ".", ",", "|", ":", "(", ")", ""]);

const isSpace = (code: number): boolean => code === 32 || code === 10 || code === 9 || code === 13;

/**
 * Reads the tokens of Go's `text/template` from a byte string. It applies the `-` markers, and drops comments.
 *
 * A large chart has a million tokens, read before the JIT compiler is warm. So the lexer makes no object for a
 * token, but is itself the current one, and leaves loops over characters to regular expressions.
 */
export class Lexer {
  type: TokenType = "eof";
  text = "";
  position = 0;
  /** Whether white space comes before the token: `$x.a` is one operand, and `$x .a` is two. */
  spaced = false;
  private at = 0;
  private inAction = false;
  private readonly isAscii: boolean;

  constructor(private readonly source: string) {
    this.isAscii = isAscii(source);
    this.advance();
  }

  /** Moves to the next token, and returns the text of the one that it leaves. */
  advance(): string {
    const { text } = this;
    this.type = this.inAction ? this.insideAction() : this.outsideAction();
    return text;
  }

  /** Goes on from a later offset of the same action. */
  skipTo(offset: number): void {
    this.at = offset;
    this.advance();
  }

  /** Whether `:=`, `=` or a comma follows the token. */
  isBeforeDeclaration(): boolean {
    DECLARATION.lastIndex = this.at;
    return DECLARATION.test(this.source);
  }

  private outsideAction(): TokenType {
    const { source } = this;
    for (;;) {
      const start = (this.position = this.at);
      if (start >= source.length) return "eof";
      const open = source.startsWith("{{", start) ? start : source.indexOf("{{", start);
      const trims = open >= 0 && source.charCodeAt(open + 2) === 45 && isSpace(source.charCodeAt(open + 3));
      this.at = open < 0 ? source.length : open;
      if (this.at > start && !(trims && this.endOfSpace(start) === open)) {
        let end = this.at;
        if (trims) while (isSpace(source.charCodeAt(end - 1))) end--;
        this.text = source.slice(start, end);
        return "text";
      }

      this.at = open + (trims ? 4 : 2);
      if (source.charCodeAt(this.at) !== 47 || source[this.at + 1] !== "*") {
        this.inAction = true;
        return "{{";
      }
      const close = source.indexOf("*/", this.at + 2);
      if (close < 0) throw new TemplateSyntaxError("unclosed comment", open);
      this.at = close + 2;
      if (!this.closeAction(isSpace(source.charCodeAt(this.at)) ? this.at + 1 : this.at, this.at)) {
        throw new TemplateSyntaxError("comment ends before closing delimiter", open);
      }
    }
  }

  private endOfSpace(start: number): number {
    SPACE.lastIndex = start;
    SPACE.test(this.source);
    return SPACE.lastIndex;
  }

  /** Steps over a `}}` at `start`, or over `-}}` and the white space after it. White space may run up to `start`. */
  private closeAction(start: number, plainStart = start): boolean {
    const { source } = this;
    if (source.startsWith("}}", plainStart)) this.at = plainStart + 2;
    else if (start > this.at && source.startsWith("-}}", start)) this.at = this.endOfSpace(start + 3);
    else return false;
    this.inAction = false;
    return true;
  }

  private insideAction(): TokenType {
    const { source } = this;
    let start = this.at;
    let code = source.charCodeAt(start);
    while (code === 32 || code === 10 || code === 9 || code === 13) code = source.charCodeAt(++start);
    this.spaced = start > this.at;
    this.position = start;

    const character = source.charAt(start);
    if (code >= 97 && code <= 122) return this.name(WORD, "word");
    if ((character === "}" || character === "-") && this.closeAction(start)) return (this.text = "}}");
    if (character === "." && !(source.charAt(start + 1) >= "0" && source.charAt(start + 1) <= "9")) {
      this.name(FIELDS, "fields");
      return this.text === "." ? "." : "fields";
    }
    if (character === '"' || character === "`")
      return this.match(STRING, "string", "unterminated quoted string");
    if (character === "$") return this.name(VARIABLE, "variable");
    if (PUNCTUATION.has(character) || source.startsWith(":=", start)) {
      this.at = start + (character === ":" ? 2 : 1);
      return (this.text = source.slice(start, this.at)) as TokenType;
    }
    if (character === "'") return this.match(CHARACTER, "character", "unterminated character constant");
    if (/[\d.+-]/.test(character)) return this.match(NUMBER, "number", "bad number syntax");
    if (character === "") throw new TemplateSyntaxError("unclosed action", source.lastIndexOf("{{"));
    return this.name(WORD, "word");
  }

  private match(pattern: RegExp, type: TokenType, otherwise?: string): TokenType {
    const { source, position } = this;
    pattern.lastIndex = position;
    if (!pattern.test(source)) {
      throw new TemplateSyntaxError(
        otherwise ?? `unexpected "${source.charAt(position)}" in action`,
        position,
      );
    }
    this.at = pattern.lastIndex;
    this.text = source.slice(position, this.at);
    return type;
  }

  private name(pattern: RegExp, type: TokenType): TokenType {
    this.match(pattern, type);
    const next = this.source.charAt(this.at);
    let bad =
      next === " " || TERMINATORS.has(next) || this.source.startsWith("}}", this.at) ? undefined : next;
    if (!this.isAscii && !isAscii(this.text)) {
      bad ??= splitRunes(this.text).find(
        (rune) => !/[\p{L}\p{Nd}_.$]/u.test(String.fromCodePoint(decodeRune(rune))),
      );
    }
    if (bad === undefined) return type;
    const code = decodeRune(bad).toString(16).toUpperCase().padStart(4, "0");
    throw new TemplateSyntaxError(`bad character U+${code} '${bad}'`, this.position);
  }
}
