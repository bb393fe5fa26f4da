// kubectl and Helm read YAML with go-yaml v2. Its grammar is not the specification's, and published charts depend on
// the differences, so no JavaScript parser reads them all. This one has go-yaml's tokens, rules and error messages.
import { BLANKS, Cursor, SPACE, SPACES, TAB, type YamlSyntaxError } from "./cursor.js";
import { scanBlock, scanPlain, scanQuoted } from "./scan-scalar.js";

/** The indicators stand for themselves. `?` also precedes a key that is written without one. */
export type TokenType =
  | ("plain" | "string" | "alias" | "anchor" | "tag" | "directive")
  | ("mapping" | "sequence" | "block end" | "end")
  | ("---" | "..." | "-" | "?" | ":" | "," | "[" | "]" | "{" | "}");

export interface Token {
  type: TokenType;
  /** A scalar's text, the name of an anchor, or a tag or directive as it is written. */
  value: string;
  /** Counted from 0. */
  line: number;
  offset: number;
}

/** A token that turns out to be a key if a `:` follows it on its line. */
interface KeyCandidate {
  token: Token;
  column: number;
  /** It has the indentation of a block's keys, so it can be nothing else. */
  required: boolean;
}

const MAX_KEY_LENGTH = 1024;
const NAME = /[\w-]+/y;
const WORD_KEY = /\w[\w./-]{0,255}(?=:[ \n])/y;
const TAG = /!<[\w;/?:@&=+$,.!~*'()[\]%-]*>?|![\w;/?:@&=+$,.!~*'()[\]%-]*/y;

/** Cuts YAML into tokens on demand, and turns indentation into tokens that open and close blocks. */
export class Scanner {
  readonly cursor: Cursor;
  private readonly queue: Token[] = [];
  private head: Token | undefined;
  private indent = -1;
  private readonly outerIndents: number[] = [];
  private inFlow = false;
  private keyAllowed = true;
  private candidate: KeyCandidate | undefined;
  /** One for each bracket that is open. */
  private readonly outerCandidates: (KeyCandidate | undefined)[] = [];

  constructor(text: string, json: boolean) {
    this.cursor = new Cursor(text, json);
  }

  peek(): Token {
    return (this.head ??= this.advance());
  }

  /** Moves past the token that `peek` returned. */
  skip(): void {
    this.head = undefined;
  }

  private advance(): Token {
    const { queue } = this;
    for (;;) {
      const token = queue.length > 0 ? queue[0] : undefined;
      if (token && !this.mayBecomeKey(token)) {
        queue.shift();
        return token;
      }
      this.scan();
    }
  }

  private mayBecomeKey(token: Token): boolean {
    if (this.candidate?.token === token) return this.isOpen(this.candidate);
    const outer = this.inFlow
      ? this.outerCandidates.find((candidate) => candidate?.token === token)
      : undefined;
    return outer !== undefined && this.isOpen(outer);
  }

  /** Whether a `:` at the cursor would make it a key. */
  private isOpen({ token, required }: KeyCandidate): boolean {
    const { line, offset, json } = this.cursor;
    if (token.line === line && offset - token.offset <= MAX_KEY_LENGTH) return true;
    if (required) throw this.cursor.error("could not find expected ':'", token.line);
    return json && token.type === "string" && this.inFlow;
  }

  private dropCandidate(): void {
    if (this.candidate?.required)
      throw this.cursor.error("could not find expected ':'", this.candidate.token.line);
    this.candidate = undefined;
  }

  private tokenHere(type: TokenType): Token {
    return { type, value: "", line: this.cursor.line, offset: this.cursor.offset };
  }

  /** Queues a token that may start a key. */
  private startNode(type: TokenType): Token {
    const token = this.tokenHere(type);
    if (this.keyAllowed) {
      const { column } = this.cursor;
      this.dropCandidate();
      this.candidate = { token, column, required: !this.inFlow && this.indent === column };
    }
    this.keyAllowed = false;
    this.queue.push(token);
    return token;
  }

  /** Queues an indicator that no key can contain. */
  private indicator(type: TokenType, keyAllowed: boolean): void {
    this.dropCandidate();
    this.keyAllowed = keyAllowed;
    this.queue.push(this.tokenHere(type));
    this.cursor.offset += type.length;
  }

  /** Whether an entry at this column starts a new block. */
  private opensBlock(column: number): boolean {
    if (this.inFlow || column <= this.indent) return false;
    this.outerIndents.push(this.indent);
    this.indent = column;
    return true;
  }

  private closeBlocks(column: number): void {
    while (this.indent > column && !this.inFlow) {
      this.queue.push(this.tokenHere("block end"));
      this.indent = this.outerIndents.pop() ?? -1;
    }
  }

  private skipSpaceAndComments(): void {
    const { cursor } = this;
    for (;;) {
      const code = cursor.code();
      // A tab is no indentation, so it may not come before what could be the key of a block.
      if (code === SPACE) cursor.skip(SPACES);
      else if (code === TAB && (this.inFlow || !this.keyAllowed || cursor.json)) cursor.offset++;
      else if (code === 0x23) cursor.skipLine();
      else if (!cursor.isBreak()) return;
      else {
        cursor.takeBreak();
        if (!this.inFlow) this.keyAllowed = true;
      }
    }
  }

  private scan(): void {
    const { cursor } = this;
    this.skipSpaceAndComments();
    this.closeBlocks(cursor.column);
    if (this.keyAllowed && !this.inFlow && this.scanWordKey()) return;
    if (cursor.atEnd) return this.scanEnd();

    const character = cursor.text.charAt(cursor.offset);
    switch (character) {
      case "-":
      case ".":
        if (cursor.atDocumentMarker()) {
          this.closeBlocks(-1);
          return this.indicator(character === "-" ? "---" : "...", false);
        }
        if (character === "." || !cursor.isSeparator(1)) break;
        this.startEntry("sequence", "block sequence entries");
        return this.indicator("-", true);
      case "?":
        if (!this.inFlow && !cursor.isSeparator(1)) break;
        this.startEntry("mapping", "mapping keys");
        return this.indicator("?", !this.inFlow);
      case ":":
        if (!this.inFlow && !cursor.isSeparator(1)) break;
        return this.scanColon();
      case "[":
      case "{":
        this.startNode(character);
        this.outerCandidates.push(this.candidate);
        this.inFlow = true;
        this.candidate = undefined;
        this.keyAllowed = true;
        cursor.offset++;
        return;
      case "]":
      case "}":
        this.indicator(character, false);
        this.candidate = this.outerCandidates.pop();
        this.inFlow = this.outerCandidates.length > 0;
        return;
      case ",":
        return this.indicator(",", true);
      case "*":
      case "&":
        return this.scanName(this.startNode(character === "*" ? "alias" : "anchor"));
      case "!":
        return this.scanTag(this.startNode("tag"));
      case "'":
      case '"':
        this.startNode("string").value = scanQuoted(cursor);
        return;
      case "|":
      case ">":
        if (this.inFlow) throw this.unexpectedCharacter();
        return this.scanBlockScalar();
      case "%":
        if (cursor.column > 0) throw this.unexpectedCharacter();
        return this.scanDirective();
      case "@":
      case "`":
      case "\t":
        throw this.unexpectedCharacter();
    }
    this.scanPlainScalar();
  }

  private unexpectedCharacter(): YamlSyntaxError {
    return this.cursor.error("found character that cannot start any token");
  }

  private startEntry(block: "mapping" | "sequence", entries: string): void {
    if (this.inFlow) return;
    if (!this.keyAllowed) throw this.cursor.error(`${entries} are not allowed in this context`);
    if (this.opensBlock(this.cursor.column)) this.queue.push(this.tokenHere(block));
  }

  /** A shortcut for most lines, which start with `word: `. It queues what the general way would. */
  private scanWordKey(): boolean {
    const { cursor, queue } = this;
    const { line, offset, column } = cursor;
    const value = cursor.take(WORD_KEY);
    if (value === "") return false;
    this.dropCandidate();
    if (this.opensBlock(column)) queue.push({ type: "mapping", value: "", line, offset });
    queue.push(
      { type: "?", value: "", line, offset },
      { type: "plain", value, line, offset },
      { type: ":", value: "", line, offset: cursor.offset++ },
    );
    this.keyAllowed = false;
    return true;
  }

  private scanColon(): void {
    const { candidate, queue } = this;
    const endsKey = candidate !== undefined && this.isOpen(candidate);
    if (endsKey) {
      const { line, offset } = candidate.token;
      const at = queue.lastIndexOf(candidate.token);
      queue.splice(at, 0, { type: "?", value: "", line, offset });
      if (this.opensBlock(candidate.column))
        queue.splice(at, 0, { type: "mapping", value: "", line, offset });
    } else this.startEntry("mapping", "mapping values");
    this.candidate = undefined;
    this.indicator(":", !endsKey && !this.inFlow);
  }

  private scanPlainScalar(): void {
    const { cursor } = this;
    const token = this.startNode("plain");
    token.value = scanPlain(cursor, this.indent, this.inFlow);
    if (cursor.line === token.line) return;
    // A key may follow if the scalar ended on an earlier line.
    BLANKS.lastIndex = cursor.lineStart;
    this.keyAllowed = BLANKS.test(cursor.text) && BLANKS.lastIndex >= cursor.offset;
  }

  private scanBlockScalar(): void {
    const token = this.tokenHere("string");
    this.dropCandidate();
    this.keyAllowed = true;
    token.value = scanBlock(this.cursor, this.indent);
    this.queue.push(token);
  }

  private scanName(token: Token): void {
    const { cursor } = this;
    cursor.offset++;
    token.value = cursor.take(NAME);
    if (
      token.value === "" ||
      !(cursor.isSeparator() || "?:,]}%@`".includes(cursor.text.charAt(cursor.offset)))
    )
      throw cursor.error("did not find expected alphabetic or numeric character");
  }

  private scanTag(token: Token): void {
    const { cursor } = this;
    const tag = (token.value = cursor.take(TAG));
    if (/%(?![\da-f]{2})/i.test(tag)) throw cursor.error("did not find URI escaped octet");
    if (/^!(<>?|[\w-]*!)$/.test(tag)) throw cursor.error("did not find expected tag URI");
    if (tag.startsWith("!<") && !tag.endsWith(">")) throw cursor.error("did not find the expected '>'");
    if (!cursor.isSeparator()) throw cursor.error("did not find expected whitespace or line break");
  }

  private scanDirective(): void {
    const { cursor } = this;
    this.closeBlocks(-1);
    this.dropCandidate();
    this.keyAllowed = false;
    const token = this.tokenHere("directive");
    cursor.offset++;
    const name = cursor.take(NAME);
    if (name === "") throw cursor.error("could not find expected directive name");
    if (!cursor.isSeparator()) throw cursor.error("found unexpected non-alphabetical character");
    if (name !== "YAML" && name !== "TAG") throw cursor.error("found unknown directive name");
    cursor.skipLine();
    token.value = cursor.text.slice(token.offset, cursor.offset);
    this.queue.push(token);
  }

  private scanEnd(): void {
    const { cursor } = this;
    if (cursor.column > 0) {
      cursor.line++;
      cursor.lineStart = cursor.offset;
    }
    this.closeBlocks(-1);
    this.dropCandidate();
    this.queue.push(this.tokenHere("end"));
  }
}
