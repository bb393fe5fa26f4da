import { isLongshoreError, LongshoreError } from "@longshore/core";
import { formatBytes, isRecord } from "@longshore/core/internal";
import { YamlSyntaxError } from "./cursor.js";
import { accidentIn, explainSyntaxError } from "./hints.js";
import { formatFloat32, resolvePlain } from "./scalars.js";
import { Scanner, type Token, type TokenType } from "./scanner.js";
import { formatOrigin, invalidAt, type Origin } from "./text.js";

/** How deep mappings and sequences may nest. */
const MAX_DEPTH = 200;
const MAX_ALIASED_BYTES = 32 * 1024 * 1024;
/** What a key or a value counts for on top of its text, since even an empty one takes memory. */
const NODE_BYTES = 32;

/** How many more bytes aliases may expand to. */
export interface AliasBudget {
  remaining: number;
}

/** A budget to share between all the files and documents of one input. */
export function createAliasBudget(): AliasBudget {
  return { remaining: MAX_ALIASED_BYTES };
}

/** One document that is not empty. */
export interface YamlDocument {
  /** A tree of JSON values, in which nothing is shared. An integer that a number would alter is a `bigint`. */
  value: unknown;
  origin: Required<Origin>;
  /** The lines of the document's items, if it is a sequence or has `items`. */
  itemLines: number[];
}

/** How {@link parseYaml} reads. */
export interface YamlOptions {
  /** Round integers beyond 2^53, as Helm does in values, in place of giving a `bigint`. */
  round?: boolean;
  /**
   * Accept all that Helm does: read only up to the end of the first document, and let a line pass that is valid by
   * accident, such as one indented with no-break spaces.
   */
  lenient?: boolean;
  /** By default each call has a budget of its own. */
  aliasBudget?: AliasBudget;
}

/** Reads YAML as kubectl does. `start` is where the text begins in its file. */
export function parseYaml(text: string, start: Required<Origin>, options: YamlOptions = {}): YamlDocument[] {
  try {
    return new Parser(new Scanner(text, /^\s*\{\s*"/.test(text)), start, options).documents();
  } catch (error) {
    throw error instanceof YamlSyntaxError ? explainSyntaxError(error, text, start) : error;
  }
}

/** What `sigs.k8s.io/yaml` makes of a YAML string, or the message of go-yaml's error, which may quote the input. */
export function unmarshal(text: string, aliasBudget?: AliasBudget): { value: unknown } | { error: string } {
  const options = { round: true, lenient: true, aliasBudget };
  try {
    const [document] = new Parser(new Scanner(text, false), { file: "YAML", line: 1 }, options).documents();
    return { value: document?.value ?? null };
  } catch (error) {
    if (error instanceof YamlSyntaxError) return { error: error.message };
    const message = isLongshoreError(error) ? goMessages.get(error) : undefined;
    if (message === undefined) throw error;
    return { error: message };
  }
}

/** go-yaml's words for an error. They are kept off the error itself, which must not quote the text. */
const goMessages = new WeakMap<object, string>();

type Mapping = Record<string, unknown>;

/** Where a node stands, which decides the tokens that can start it. */
type Context = "flow" | "sequence" | "mapping";

/** In place of a key's name, for the key of a mapping that is being read. */
const KEY = Symbol("key");
/** What an unquoted `<<` is as a key. */
const MERGE = Symbol("merge");

class Parser {
  private readonly anchors = new Map<string, { value: unknown; bytes: number }>();
  private readonly tagHandles = new Set(["!!"]);
  private readonly budget: AliasBudget;
  private itemLines: number[] = [];
  private depth = 0;
  /** The node that is being read is part of an OpenAPI schema. */
  private inSchema = false;
  /** The size of all that was read so far, with aliases expanded. */
  private bytes = 0;

  constructor(
    private readonly scanner: Scanner,
    private readonly start: Required<Origin>,
    private readonly options: YamlOptions,
  ) {
    this.budget = options.aliasBudget ?? createAliasBudget();
  }

  documents(): YamlDocument[] {
    const documents: YamlDocument[] = [];
    for (let first = true; !this.at("end"); first = false) {
      const explicit = this.directives() || !first;
      const marked = this.accept("---");
      if (explicit && !marked) throw this.unexpected("<document start>");
      const token = this.scanner.peek();
      const empty = marked && ["directive", "---", "...", "end"].includes(token.type);
      this.itemLines = [];
      const value = empty ? null : this.node("sequence");
      if (value !== null) documents.push({ value, origin: this.originOf(token), itemLines: this.itemLines });
      // Even a lenient read fails if the token after the document is malformed.
      while (this.accept("...")) if (this.options.lenient) break;
      if (this.options.lenient) break;
    }
    return documents;
  }

  /** Whether there are any. */
  private directives(): boolean {
    let found = false;
    for (let token; (token = this.scanner.peek()).type === "directive"; found = true) {
      const [name, argument = ""] = token.value.split(/[ \t]+/);
      if (name === "%TAG") this.tagHandles.add(argument);
      else if (argument !== "1.1") throw syntaxError("found incompatible YAML document", token);
      this.scanner.skip();
    }
    return found;
  }

  private at(type: TokenType): boolean {
    return this.scanner.peek().type === type;
  }

  private accept(type: TokenType): boolean {
    if (!this.at(type)) return false;
    this.scanner.skip();
    return true;
  }

  /** `name` is the key that the node is the value of. */
  private node(context: Context, name?: string | typeof KEY): unknown {
    const { scanner } = this;
    let token = scanner.peek();
    if (token.type === "alias") return this.alias(token);
    let anchor: string | undefined;
    let tag: string | undefined;
    for (; ; scanner.skip(), token = scanner.peek()) {
      if (token.type === "anchor" && anchor === undefined) anchor = token.value;
      else if (token.type === "tag" && tag === undefined) tag = this.tag(token);
      else break;
    }

    const before = this.bytes;
    let value: unknown;
    if (token.type === "plain" || token.type === "string") {
      scanner.skip();
      value = this.scalar(token, tag, name);
    } else {
      if (++this.depth > MAX_DEPTH) throw syntaxError(`exceeded max depth of ${MAX_DEPTH}`, token);
      value = this.collection(token, context, this.depth === 1 || (this.depth === 2 && name === "items"));
      this.depth--;
      if (value === undefined) {
        if (anchor === undefined && tag === undefined) throw this.unexpected("node content");
        value = this.scalar({ ...token, type: "plain", value: "" }, tag, name);
      }
    }
    this.bytes += NODE_BYTES + (typeof value === "string" ? value.length : 0);
    if (anchor !== undefined)
      this.anchors.set(anchor, { value: value === MERGE ? "<<" : value, bytes: this.bytes - before });
    return value;
  }

  /** Undefined if none starts at the token. */
  private collection({ type }: Token, context: Context, holdsItems: boolean): unknown {
    const lines = holdsItems ? this.itemLines : undefined;
    // The entries of a mapping's value need not be indented, and then no token opens or closes their block.
    if (type === "-" && context === "mapping") return this.blockEntries(lines, true);
    const opensBlock = context !== "flow" && (type === "mapping" || type === "sequence");
    if (!opensBlock && type !== "[" && type !== "{") return undefined;
    this.scanner.skip();
    if (type === "mapping") return this.blockMapping();
    if (type === "{") return this.flowMapping();
    if (type === "[") return this.flowSequence(lines);
    const items = this.blockEntries(lines, false);
    if (!this.accept("block end")) throw this.unexpected("'-' indicator");
    return items;
  }

  private blockEntries(lines: number[] | undefined, inMapping: boolean): unknown[] {
    const items = [];
    while (this.accept("-")) {
      const { type, line } = this.scanner.peek();
      lines?.push(this.start.line + line);
      const empty = type === "-" || type === "block end" || (inMapping && (type === "?" || type === ":"));
      items.push(empty ? null : this.node("sequence"));
    }
    return items;
  }

  private blockMapping(): Mapping {
    const mapping = {};
    while (this.accept("?")) this.pair(mapping, "mapping", "block end");
    if (!this.accept("block end")) throw this.unexpected("key");
    return mapping;
  }

  private flowSequence(lines: number[] | undefined): unknown[] {
    const items = [];
    while (this.nextFlowEntry(items.length === 0, "]")) {
      lines?.push(this.start.line + this.scanner.peek().line);
      items.push(this.accept("?") ? this.pair({}, "flow", "]") : this.node("flow"));
    }
    return items;
  }

  private flowMapping(): Mapping {
    const mapping = {};
    for (let first = true; this.nextFlowEntry(first, "}"); first = false) {
      const token = this.scanner.peek();
      if (this.accept("?")) this.pair(mapping, "flow", "}");
      else this.store(mapping, this.keyOf(this.node("flow", KEY), token), null, token);
    }
    return mapping;
  }

  private nextFlowEntry(first: boolean, close: "]" | "}"): boolean {
    if (!first && !this.at(close) && !this.accept(",")) throw this.unexpected(`',' or '${close}'`);
    return !this.accept(close);
  }

  private pair(mapping: Mapping, context: Context, close: TokenType): Mapping {
    const separator = context === "flow" ? "," : "?";
    const token = this.scanner.peek();
    const noKey = token.type === ":" || token.type === separator || token.type === close;
    const key = this.keyOf(noKey ? null : this.node(context, KEY), token);
    const noValue =
      !this.accept(":") || this.at(separator) || this.at(close) || (context !== "flow" && this.at(":"));
    const { inSchema } = this;
    this.inSchema ||= key === "openAPIV3Schema";
    this.store(mapping, key, noValue ? null : this.node(context, key === MERGE ? undefined : key), token);
    this.inSchema = inSchema;
    return mapping;
  }

  private keyOf(key: unknown, token: Token): string | typeof MERGE {
    if (typeof key === "string" || key === MERGE) return key;
    if (typeof key === "number") return Number.isInteger(key) ? String(key) : formatFloat32(key);
    if (typeof key === "boolean") return String(key);
    const problem = "a key must be a string. Quote it, or render the file first if it is a template.";
    throw this.invalid(
      token,
      problem,
      key === null ? "unsupported map key of type: %!s(<nil>)" : "yaml: invalid map key",
    );
  }

  // As in go-yaml, the last of two equal keys wins, and a merge counts where it stands.
  private store(mapping: Mapping, key: string | typeof MERGE, value: unknown, token: Token): void {
    if (key !== MERGE) return setOwn(mapping, key, value);
    for (const merged of [value].flat().reverse()) {
      if (!isRecord(merged)) {
        const message = "yaml: map merge requires map or sequence of maps as the value";
        throw this.invalid(token, '"<<" takes a mapping or a list of them.', message);
      }
      for (const [field, item] of Object.entries(merged)) setOwn(mapping, field, item);
    }
  }

  private tag(token: Token): string {
    const handle = /^![\w-]*!/.exec(token.value)?.[0];
    if (handle && !this.tagHandles.has(handle)) throw syntaxError("found undefined tag handle", token);
    return token.value.replace(/^!<tag:yaml\.org,2002:(.*)>$/, "!!$1");
  }

  private scalar(token: Token, tag: string | undefined, name?: string | typeof KEY): unknown {
    const { value: text } = token;
    if (tag === "!!binary") return Buffer.from(text, "base64").toString();
    if (name === KEY && text === "<<" && (tag ? tag === "!!merge" : token.type === "plain")) return MERGE;
    if (tag ? !/^!!(int|float|bool|null)$/.test(tag) : token.type !== "plain") return text;

    const accident = this.options.lenient ? undefined : accidentIn(this.scanner.cursor.text, token);
    if (accident) {
      const problem = `this line parses as a string, not as the structure that it looks like. ${accident}`;
      throw invalidAt(this.originOf(token), problem);
    }

    const value = resolvePlain(text);
    if (tag && tag !== tagOf(value) && !(tag === "!!float" && tagOf(value) === "!!int")) {
      const message = `yaml: cannot decode ${tagOf(value)} \`${text}\` as a ${tag}`;
      throw this.invalid(token, `this value is not what its tag ${tag} says.`, message);
    }
    if (typeof value === "bigint") {
      if (name === KEY) return String(value);
      // Kubernetes holds the bounds of a schema, and whatever overflows an int64, as floating-point numbers.
      const isFloat = (this.inSchema && (name === "maximum" || name === "minimum")) || value >= 2n ** 63n;
      return this.options.round || isFloat ? Number(value) : value;
    }
    if (typeof value === "number" && !Number.isFinite(value) && name !== KEY) {
      const message = `json: unsupported value: ${value > 0 ? "+Inf" : value < 0 ? "-Inf" : "NaN"}`;
      throw this.invalid(token, "JSON has no infinity or NaN. Quote it if it is a string.", message);
    }
    return value;
  }

  private alias(token: Token): unknown {
    this.scanner.skip();
    const anchor = this.anchors.get(token.value);
    if (!anchor) {
      const problem =
        'this alias has no anchor before it in its document. Quote a string that starts with "*".';
      throw this.invalid(token, problem, `yaml: unknown anchor '${token.value}' referenced`);
    }
    this.bytes += anchor.bytes;
    this.budget.remaining -= anchor.bytes;
    if (this.budget.remaining >= 0) return this.copy(anchor.value, this.depth, token);
    const subject = formatOrigin(this.originOf(token));
    const message = `${subject}: YAML aliases expand to more than ${formatBytes(MAX_ALIASED_BYTES)}, which is the limit for the whole input. Use fewer aliases, or smaller anchors.`;
    throw new LongshoreError("MANIFEST_TOO_LARGE", message, { subject });
  }

  // Aliases of aliases can nest deeper than anything that is written out.
  private copy(value: unknown, depth: number, alias: Token): unknown {
    if (typeof value !== "object" || value === null) return value;
    if (depth >= MAX_DEPTH)
      throw invalidAt(this.originOf(alias), `this alias nests more than ${MAX_DEPTH} levels deep.`);
    if (Array.isArray(value)) return value.map((item) => this.copy(item, depth + 1, alias));
    return Object.fromEntries(
      Object.entries(value).map(([key, item]) => [key, this.copy(item, depth + 1, alias)]),
    );
  }

  private originOf({ line }: Token): Required<Origin> {
    return { file: this.start.file, line: this.start.line + line };
  }

  private unexpected(expected: string): YamlSyntaxError {
    return syntaxError(`did not find expected ${expected}`, this.scanner.peek());
  }

  private invalid(token: Token, problem: string, goMessage: string): LongshoreError {
    const error = invalidAt(this.originOf(token), problem);
    goMessages.set(error, goMessage);
    return error;
  }
}

/** go-yaml prints the line before the one of an unexpected token. */
const syntaxError = (problem: string, { line }: Token) => new YamlSyntaxError(problem, line, line);

function tagOf(value: ReturnType<typeof resolvePlain>): string {
  if (typeof value === "string") return "!!str";
  if (typeof value === "boolean") return "!!bool";
  if (value === null) return "!!null";
  return typeof value === "bigint" || Number.isInteger(value) ? "!!int" : "!!float";
}

function setOwn(target: Mapping, key: string, value: unknown): void {
  if (key !== "__proto__") target[key] = value;
  else Object.defineProperty(target, key, { value, enumerable: true, writable: true, configurable: true });
}
