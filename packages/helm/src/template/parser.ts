import { functions } from "../functions/index.js";
import { trimSpace } from "../go/strings.js";
import {
  MAX_UINT64,
  MIN_INT64,
  parseFloat64,
  parseIntegerLiteral,
  unquote,
  unquoteRune,
} from "../go/strconv.js";
import { HELM_RENDERER_ADVICE } from "./errors.js";
import { Lexer, TemplateSyntaxError, type Token, type TokenType } from "./lexer.js";
import type {
  Branch,
  Command,
  Definition,
  NumberLiteral,
  Operand,
  ParsedFile,
  Pipeline,
  Statement,
  TemplateCall,
} from "./syntax.js";

const KEYWORDS = new Set([
  "block",
  "break",
  "continue",
  "define",
  "else",
  "end",
  "if",
  "range",
  "template",
  "with",
]);
/** How deep blocks and parentheses may nest. Each `else if` is a level. */
const MAX_NESTING = 500;

/** Parses a byte string in the syntax of Go's `text/template`. Throws a {@link TemplateSyntaxError}. */
export const parse = (source: string): ParsedFile => new Parser(source).file();

class Parser {
  private readonly lexer: Lexer;
  private readonly defines = new Map<string, Definition>();
  private token: Token;
  /** A token that was read and put back. */
  private pending: Token | undefined;
  private variables = ["$"];
  private inRange = false;
  private nesting = 0;
  /** The most that `nesting` has been in the current definition. */
  private deepest = 0;

  constructor(private readonly source: string) {
    this.lexer = new Lexer(source);
    this.token = this.lexer.next();
  }

  file(): ParsedFile {
    const body = this.statements();
    if (!this.at("eof")) this.fail(`unexpected {{${this.token.text}}}`);
    return { main: this.definition(0, body), defines: this.defines };
  }

  private take(): Token {
    const { token } = this;
    this.token = this.pending ?? this.lexer.next();
    this.pending = undefined;
    return token;
  }

  private at(type: TokenType): boolean {
    return this.token.type === type;
  }

  private atKeyword(word: string): boolean {
    return this.at("word") && this.token.text === word;
  }

  private fail(message: string, position = this.token.position): never {
    throw new TemplateSyntaxError(message, position);
  }

  private expect(type: TokenType, context: string): Token {
    return this.at(type) ? this.take() : this.unexpected(context);
  }

  private unexpected(context: string): never {
    return this.fail(this.at("eof") ? "unexpected EOF" : `unexpected <${this.token.text}> in ${context}`);
  }

  private descend(): void {
    this.deepest = Math.max(this.deepest, ++this.nesting);
    if (this.nesting > MAX_NESTING) this.fail(`blocks or parentheses nest more than ${MAX_NESTING} deep`);
  }

  /** Reads up to the word of an `{{end}}` or `{{else}}`, or to the end of the source. */
  private statements(): Statement[] {
    const body: Statement[] = [];
    while (!this.at("eof")) {
      const { type, text } = this.take();
      if (type === "text") body.push(text);
      else if (this.atKeyword("end") || this.atKeyword("else")) break;
      else if (this.atKeyword("define") && this.nesting === 0) this.define();
      else body.push(this.action());
    }
    return body;
  }

  private end(): void {
    if (!this.atKeyword("end")) this.fail(this.at("eof") ? "unexpected EOF" : "expected end; found {{else}}");
    this.take();
    this.expect("}}", "end");
  }

  private action(): Statement {
    const word = this.at("word") ? this.token.text : "";
    switch (word) {
      case "if":
      case "with":
      case "range":
        return this.branch(word);
      case "template":
      case "block":
        return this.templateCall(word);
      case "break":
      case "continue":
        if (!this.inRange) this.fail(`{{${word}}} outside {{range}}`);
        this.take();
        this.expect("}}", `{{${word}}}`);
        return { type: word };
      default:
        return this.pipeline("command", "}}");
    }
  }

  private branch(type: Branch["type"]): Branch {
    const { inRange } = this;
    const declared = this.variables.length;
    this.descend();
    this.take();
    const pipeline = this.pipeline(type, "}}");
    this.inRange ||= type === "range";
    const body = this.statements();
    this.inRange = inRange;
    let otherwise: Statement[] = [];
    if (!this.atKeyword("else")) this.end();
    else {
      this.take();
      if (type !== "range" && this.atKeyword(type)) otherwise = [this.branch(type)];
      else {
        this.expect("}}", "else");
        otherwise = this.statements();
        this.end();
      }
    }
    this.variables.length = declared;
    this.nesting--;
    return { type, pipeline, body, otherwise };
  }

  private define(): void {
    this.take();
    const name = this.string(this.expect("string", "define clause"));
    this.expect("}}", "define clause");
    this.defineBody(name);
  }

  private templateCall(word: "template" | "block"): TemplateCall {
    const { position } = this.take();
    const context = `${word} clause`;
    const name = this.string(this.expect("string", context));
    const pipeline = word === "template" && this.at("}}") ? void this.take() : this.pipeline(context, "}}");
    if (word === "block") this.defineBody(name);
    return { type: "template", position, name, pipeline };
  }

  private defineBody(name: string): void {
    const { variables, inRange, deepest } = this;
    const { position } = this.token;
    [this.variables, this.inRange, this.deepest] = [["$"], false, 0];
    this.descend();
    const definition = this.definition(position, this.statements());
    this.end();
    this.nesting--;
    [this.variables, this.inRange, this.deepest] = [variables, inRange, deepest];
    if (this.defines.get(name)?.isEmpty ?? true) this.defines.set(name, definition);
    else if (!definition.isEmpty) this.fail(`multiple definition of template "${name}"`, position);
  }

  private definition(position: number, body: Statement[]): Definition {
    const isEmpty = body.every((statement) => typeof statement === "string" && trimSpace(statement) === "");
    return { source: this.source, position, body, isEmpty, nesting: this.deepest };
  }

  private pipeline(context: string, end: "}}" | ")"): Pipeline {
    const { position } = this.token;
    const variables: string[] = [];
    let assigns = false;
    while (this.at("variable")) {
      const variable = this.take();
      if (!this.at(":=") && !this.at("=") && !this.at(",")) {
        [this.token, this.pending] = [variable, this.token];
        break;
      }
      variables.push(variable.text);
      this.variables.push(variable.text);
      const { type } = this.take();
      assigns = type === "=";
      if (type !== ",") break;
      if (context !== "range" || variables.length > 1) this.fail(`too many declarations in ${context}`);
      if (!this.at("variable")) this.fail("range can only initialize variables");
    }

    const commands: Command[] = [];
    while (!this.at(end)) {
      const command = this.command(context);
      if (commands.length > 0 && ["constant", "number", "dot", "nil"].includes(command[0].type)) {
        this.fail(`non executable command in pipeline stage ${commands.length + 1}`, command[0].position);
      }
      commands.push(command);
    }
    if (commands.length === 0) this.fail(`missing value for ${context}`);
    this.take();
    return { type: "pipeline", position, variables, assigns, commands };
  }

  private command(context: string): Command {
    const operands: [Operand, ...Operand[]] = [this.operand(context)];
    while (!this.at("}}") && !this.at(")") && !this.at("|")) {
      operands.push(this.token.spaced ? this.operand("operand") : this.unexpected("operand"));
    }
    if (this.at("|")) this.take();
    return operands;
  }

  private operand(context: string): Operand {
    const { position, text } = this.token;
    const receiver = this.at("field") ? undefined : this.term(context);
    if (receiver && !this.atAdjacentField()) return receiver;
    if (receiver && ["constant", "number", "dot", "nil"].includes(receiver.type)) {
      this.fail(`unexpected . after term ${text}`);
    }
    const names = [this.take().text.slice(1)];
    while (this.atAdjacentField()) names.push(this.take().text.slice(1));
    return { type: "fields", position, receiver, names };
  }

  private atAdjacentField(): boolean {
    return this.token.type === "field" && !this.token.spaced;
  }

  private term(context: string): Operand {
    const { type, text, position } = this.token;
    switch (type) {
      case ".":
        this.take();
        return { type: "dot", position };
      case "variable":
        if (!this.variables.includes(text)) this.fail(`undefined variable "${text}"`);
        this.take();
        return { type: "variable", position, name: text };
      case "string":
        return { type: "constant", position, value: this.string(this.take()) };
      case "number":
      case "character":
        return this.number(this.take());
      case "word":
        return KEYWORDS.has(text) ? this.unexpected(context) : this.word(this.take());
      case "(": {
        this.descend();
        this.take();
        const pipeline = this.pipeline("parenthesized pipeline", ")");
        this.nesting--;
        return pipeline;
      }
      default:
        return this.unexpected(context);
    }
  }

  private word({ text, position }: Token): Operand {
    if (text === "nil") return { type: "nil", position };
    if (text === "true" || text === "false") return { type: "constant", position, value: text === "true" };
    const func =
      functions.get(text) ?? this.fail(`function "${text}" not defined. ${HELM_RENDERER_ADVICE}`, position);
    return { type: "function", position, name: text, func };
  }

  private string({ text, position }: Token): string {
    return unquote(text) ?? this.fail("invalid escape in string", position);
  }

  private number({ type, text, position }: Token): NumberLiteral {
    const literal = (float: number, integer: bigint | undefined, isFloat: boolean): NumberLiteral => ({
      type: "number",
      position,
      text,
      float,
      integer,
      isFloat,
    });
    if (type === "character") {
      const code = unquoteRune(text) ?? this.fail(`malformed character constant: ${text}`, position);
      return literal(code, BigInt(code), false);
    }
    if (text.endsWith("i")) this.fail(`complex numbers are not supported. ${HELM_RENDERER_ADVICE}`, position);
    const integer = parseIntegerLiteral(text);
    if (integer !== undefined) {
      if (integer < MIN_INT64 || integer > MAX_UINT64) this.fail(`integer overflow: ${text}`, position);
      // Go takes a signed hexadecimal integer for a float if one of its digits is an `e`.
      return literal(Number(integer), integer, /^[+-].*e/i.test(text));
    }
    const float = /[.eEpP]/.test(text) ? parseFloat64(text) : undefined;
    if (float === undefined) this.fail(`illegal number syntax: "${text}"`, position);
    return literal(float, Number.isInteger(float) ? BigInt(float) : undefined, true);
  }
}
