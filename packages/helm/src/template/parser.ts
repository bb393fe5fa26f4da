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
import { Lexer, TemplateSyntaxError, type TokenType } from "./lexer.js";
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
const LITERALS = new Set<Operand["type"]>(["constant", "number", "dot", "nil"]);
const NO_VARIABLES: readonly string[] = [];
/** How deep blocks and parentheses may nest. Each `else if` is a level. */
const MAX_NESTING = 500;
/** One file is parsed without a pause, so these bound the time that it can take. */
const MAX_OPERANDS = 500_000;
const MAX_VARIABLES = 5000;
const MAX_SHARED_LENGTH = 300;

/** Closed pipelines by their text up to `}}`, with the offset at which the last operand ends. */
export type KnownPipelines = Map<string, { readonly pipeline: Pipeline; readonly end: number }>;

/** Parses a byte string in the syntax of Go's `text/template`. Throws a {@link TemplateSyntaxError}. */
export const parse = (source: string, known: KnownPipelines): ParsedFile => new Parser(source, known).file();

class Parser {
  /** The current token. */
  private readonly token: Lexer;
  private readonly defines = new Map<string, Definition>();
  private variables = ["$"];
  private inRange = false;
  /** Where the pipeline of the current statement starts. */
  private origin = 0;
  private variableUses = 0;
  private operands = 0;
  private nesting = 0;
  /** The most that `nesting` has been in the current definition. */
  private deepest = 0;

  constructor(
    private readonly source: string,
    private readonly known: KnownPipelines,
  ) {
    this.token = new Lexer(source);
  }

  file(): ParsedFile {
    const body = this.statements();
    if (!this.at("eof")) this.fail(`unexpected {{${this.token.text}}}`);
    return { main: this.definition(0, body), defines: this.defines, operands: this.operands };
  }

  private at(type: TokenType): boolean {
    return this.token.type === type;
  }

  private atKeyword(word: string): boolean {
    return this.token.text === word && this.token.type === "word";
  }

  private fail(message: string, position = this.token.position): never {
    throw new TemplateSyntaxError(message, position);
  }

  private expect(type: TokenType, context: string): void {
    if (this.token.type !== type) this.unexpected(context);
    this.token.advance();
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
    const { token } = this;
    for (let { type } = token; type !== "eof"; { type } = token) {
      const text = token.advance();
      const word = token.type === "word" ? token.text : "";
      if (type === "text") body.push(text);
      else if (word === "end" || word === "else") break;
      else if (word === "define" && this.nesting === 0) this.define();
      else body.push(this.action(word));
    }
    return body;
  }

  private end(): void {
    if (!this.atKeyword("end")) this.fail(this.at("eof") ? "unexpected EOF" : "expected end; found {{else}}");
    this.token.advance();
    this.expect("}}", "end");
  }

  private action(word: string): Statement {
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
        this.token.advance();
        this.expect("}}", `{{${word}}}`);
        return { type: word };
      default:
        return { type: "action", origin: this.token.position, pipeline: this.outerPipeline("command") };
    }
  }

  private branch(type: Branch["type"]): Branch {
    const { inRange } = this;
    const declared = this.variables.length;
    this.descend();
    this.token.advance();
    const origin = this.token.position;
    const pipeline = this.outerPipeline(type);
    this.inRange ||= type === "range";
    const body = this.statements();
    this.inRange = inRange;
    let otherwise: Statement[] = [];
    if (!this.atKeyword("else")) this.end();
    else {
      this.token.advance();
      if (type !== "range" && this.atKeyword(type)) otherwise = [this.branch(type)];
      else {
        this.expect("}}", "else");
        otherwise = this.statements();
        this.end();
      }
    }
    this.variables.length = declared;
    this.nesting--;
    return { type, origin, pipeline, body, otherwise };
  }

  private define(): void {
    this.token.advance();
    const name = this.string("define clause");
    this.expect("}}", "define clause");
    this.defineBody(name);
  }

  private templateCall(word: "template" | "block"): TemplateCall {
    const { position } = this.token;
    this.token.advance();
    const context = `${word} clause`;
    const name = this.string(context);
    const origin = this.token.position;
    const pipeline = word === "template" && this.at("}}") ? undefined : this.outerPipeline(context);
    if (!pipeline) this.token.advance();
    if (word === "block") this.defineBody(name);
    return { type: "template", position, origin, name, pipeline };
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

  /** Reads a pipeline and its `}}`. In a large chart two of three pipelines repeat an earlier one, and are not read again. */
  private outerPipeline(context: string): Pipeline {
    const { source, token } = this;
    const origin = (this.origin = token.position);
    const close = source.indexOf("}}", origin);
    const text = close - origin > MAX_SHARED_LENGTH ? "" : source.slice(origin, close + 2);
    const known = this.known.get(text);
    const pipeline = known?.pipeline ?? this.pipeline(context, "}}");
    if (known) {
      this.countOperand();
      token.skipTo(origin + known.end);
    } else if (pipeline.isClosed && text && token.position <= close) {
      this.known.set(text, { pipeline, end: token.position - Number(token.spaced) - origin });
    }
    token.advance();
    return pipeline;
  }

  private countOperand(): void {
    if (++this.operands > MAX_OPERANDS) this.fail(`more than ${MAX_OPERANDS} operands in one file`);
  }

  /** Reads up to `end`. */
  private pipeline(context: string, end: "}}" | ")"): Pipeline {
    const position = this.token.position - this.origin;
    const { variableUses } = this;
    let variables = NO_VARIABLES;
    let assigns = false;
    while (this.token.type === "variable" && this.token.isBeforeDeclaration()) {
      const name = this.token.advance();
      variables = [...variables, name];
      if (this.variables.push(name) > MAX_VARIABLES)
        this.fail(`more than ${MAX_VARIABLES} variables in scope`);
      this.variableUses++;
      const operator = this.token.advance();
      assigns = operator === "=";
      if (operator !== ",") break;
      if (context !== "range" || variables.length > 1) this.fail(`too many declarations in ${context}`);
      if (!this.at("variable")) this.fail("range can only initialize variables");
    }

    if (this.token.type === end) this.fail(`missing value for ${context}`);
    // An array that starts empty reserves room for 16 items, and most of these have one.
    const commands = [this.command(context)];
    while (this.token.type !== end) {
      const command = this.command(context);
      if (LITERALS.has(command[0].type)) {
        this.fail(
          `non executable command in pipeline stage ${commands.length + 1}`,
          this.origin + command[0].position,
        );
      }
      commands.push(command);
    }

    return {
      type: "pipeline",
      position,
      variables,
      assigns,
      commands,
      isClosed: this.variableUses === variableUses,
    };
  }

  private command(context: string): Command {
    const operands: [Operand, ...Operand[]] = [this.operand(context)];
    for (let { type } = this.token; type !== "}}" && type !== ")"; { type } = this.token) {
      if (type === "|") {
        this.token.advance();
        break;
      }

      operands.push(this.token.spaced ? this.operand("operand") : this.unexpected("operand"));
    }
    return operands;
  }

  private operand(context: string): Operand {
    const { type, position, text } = this.token;
    this.countOperand();
    const receiver = type === "fields" ? undefined : this.term(context);
    if (receiver && (this.token.type !== "fields" || this.token.spaced)) return receiver;
    if (receiver && LITERALS.has(receiver.type)) this.fail(`unexpected . after term ${text}`);
    return { type: "fields", position: position - this.origin, receiver, path: this.token.advance() };
  }

  private term(context: string): Operand {
    const { type, text } = this.token;
    const position = this.token.position - this.origin;
    switch (type) {
      case ".":
        this.token.advance();
        return { type: "dot", position };
      case "variable":
        if (!this.variables.includes(text)) this.fail(`undefined variable "${text}"`);
        this.token.advance();
        if (text !== "$") this.variableUses++;
        return { type: "variable", position, name: text };
      case "string":
        return { type: "constant", position, value: this.string(context) };
      case "number":
      case "character":
        return this.number(position);
      case "word":
        return KEYWORDS.has(text) ? this.unexpected(context) : this.word(position);
      case "(": {
        this.descend();
        this.token.advance();
        const pipeline = this.pipeline("parenthesized pipeline", ")");
        this.token.advance();
        this.nesting--;
        return pipeline;
      }
      default:
        return this.unexpected(context);
    }
  }

  private word(position: number): Operand {
    const text = this.token.advance();
    if (text === "nil") return { type: "nil", position };
    if (text === "true" || text === "false") return { type: "constant", position, value: text === "true" };
    const func =
      functions.get(text) ??
      this.fail(`function "${text}" not defined. ${HELM_RENDERER_ADVICE}`, this.origin + position);
    return { type: "function", position, name: text, func };
  }

  private string(context: string): string {
    const { text, position } = this.token;
    this.expect("string", context);
    return unquote(text) ?? this.fail("invalid escape in string", position);
  }

  private number(offset: number): NumberLiteral {
    const { type, position } = this.token;
    const text = this.token.advance();
    const literal = (float: number, integer: bigint | undefined, isFloat: boolean): NumberLiteral => ({
      type: "number",
      position: offset,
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
