/** A syntax error, in go-yaml's words. The parser turns it into an error for users. */
export class YamlSyntaxError extends Error {
  constructor(
    readonly problem: string,
    /** Counted from 0. */
    readonly line: number,
    /** The line that go-yaml prints. It prints none for 0. */
    reportedLine: number,
  ) {
    super(`yaml: ${reportedLine === 0 ? "" : `line ${reportedLine}: `}${problem}`);
  }
}

export const SPACE = 0x20;
export const TAB = 0x09;
const NEWLINE = 0x0a;
export const SPACES = / */y;
export const BLANKS = /[ \t]*/y;

// eslint-disable-next-line no-control-regex
const CONTROL = /[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x84\x86-\x9f\ufffe\uffff]/;

/** A position in YAML text. Past the end, every character is `NaN`. */
export class Cursor {
  readonly text: string;
  offset = 0;
  line = 0;
  lineStart = 0;
  /** YAML 1.1 also ends a line at U+2028 and U+2029. */
  private readonly hasSeparators: boolean;

  /** With `json`, what JSON allows and go-yaml does not is accepted, since kubectl reads JSON with a JSON parser. */
  constructor(
    text: string,
    readonly json: boolean,
  ) {
    this.text = text.replace(json ? /\r\n?/g : /\r\n?|\x85/g, "\n");
    this.hasSeparators = !json && /[\u2028\u2029]/.test(text);
    if (text.startsWith("\ufeff")) this.offset = this.lineStart = 1;
    const control = json ? -1 : this.text.search(CONTROL);
    if (control !== -1) {
      const line = this.text.slice(0, control).split("\n").length - 1;
      throw new YamlSyntaxError("control characters are not allowed", line, 0);
    }
  }

  get column(): number {
    return this.offset - this.lineStart;
  }

  get atEnd(): boolean {
    return this.offset >= this.text.length;
  }

  code(ahead = 0): number {
    return this.text.charCodeAt(this.offset + ahead);
  }

  isBlank(ahead = 0): boolean {
    const code = this.code(ahead);
    return code === SPACE || code === TAB;
  }

  isBreak(ahead = 0): boolean {
    const code = this.text.charCodeAt(this.offset + ahead);
    return code === NEWLINE || (this.hasSeparators && (code === 0x2028 || code === 0x2029));
  }

  /** A blank, a line break or the end of the text. */
  isSeparator(ahead = 0): boolean {
    return this.isBlank(ahead) || this.isBreak(ahead) || this.offset + ahead >= this.text.length;
  }

  /** At `---` or `...` on a line of its own, or before a blank. */
  atDocumentMarker(): boolean {
    const { text, offset } = this;
    return (
      offset === this.lineStart &&
      (text.startsWith("---", offset) || text.startsWith("...", offset)) &&
      this.isSeparator(3)
    );
  }

  /** Moves past the line break at the cursor, and returns it. */
  takeBreak(): string {
    this.line++;
    this.lineStart = ++this.offset;
    return this.text.charAt(this.offset - 1);
  }

  /** Moves to the next line break, or to the end. */
  skipLine(): void {
    if (this.hasSeparators) while (!this.atEnd && !this.isBreak()) this.offset++;
    else {
      const end = this.text.indexOf("\n", this.offset);
      this.offset = end === -1 ? this.text.length : end;
    }
  }

  /** Moves past what a sticky pattern matches, which must hold no line break. */
  skip(pattern: RegExp): void {
    pattern.lastIndex = this.offset;
    if (pattern.test(this.text)) this.offset = pattern.lastIndex;
  }

  /** As {@link skip}, and returns the match. */
  take(pattern: RegExp): string {
    const start = this.offset;
    this.skip(pattern);
    return this.text.slice(start, this.offset);
  }

  /** `line` is where a user should look, if that is not at the cursor. */
  error(problem: string, line = this.line): YamlSyntaxError {
    return new YamlSyntaxError(problem, line, this.line === 0 ? 0 : this.line + 1);
  }
}
