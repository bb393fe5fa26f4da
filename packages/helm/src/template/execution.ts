import { createHash } from "node:crypto";
import { setImmediate } from "node:timers/promises";
import { abortable, type Json } from "@longshore/core";
import { throwIfAborted } from "@longshore/core/internal";
import { type Draw, drawFresh } from "../functions/draw.js";
import { toText } from "../go/bytes.js";
import { format } from "../go/fmt.js";
import { andThen, type MaybePromise } from "../go/func.js";
import { LimitError } from "../go/limits.js";
import { isInt64 } from "../go/strconv.js";
import { int64, toValue, type Value } from "../go/value.js";
import type { Location } from "./errors.js";
import type { Frame, Result, Runtime, Template, TemplateSet } from "./frame.js";
import { TemplateSyntaxError } from "./lexer.js";
import { type KnownPipelines, parse } from "./parser.js";
import { compile } from "./statements.js";
import type { ParsedFile } from "./syntax.js";

/** Finds an object in the cluster, or with an empty name lists them. Undefined if there is none. */
export type Lookup = (
  apiVersion: string,
  kind: string,
  namespace: string,
  name: string,
) => Promise<object | undefined>;

export interface ExecutionOptions {
  signal?: AbortSignal;
  /** Default: everything is drawn fresh. */
  draw?: Draw;
  /** Default: finds nothing, as `helm template` does. */
  lookup?: Lookup;
}

/** The work that one render may do. The largest public charts need about a fiftieth of it. */
const MAX_STEPS = 10_000_000;
/** The most for one call of a function, during which the event loop waits. */
const MAX_STEPS_AT_ONCE = 2_500_000;
const STEPS_PER_TEMPLATE = 4;
const STEPS_PER_LOOKUP = 2000;
/** How deep `include`, `template` and `tpl` may nest together. */
const MAX_DEPTH = 10_000;
/** Helm's limit on the `include`s of one name inside each other. */
const MAX_INCLUDE_DEPTH = 1001;
/** Beyond this much nesting a template starts on an empty JavaScript stack, so that recursion cannot overflow it. */
const NESTING_PER_STACK = 300;
const STEPS_BETWEEN_CLOCK_READS = 500;
const MILLISECONDS_BETWEEN_PAUSES = 10;

/** Helm drops this from what a file or `tpl` prints, but not from what `include` returns. */
export const dropNoValue = (output: string): string => output.replaceAll("<no value>", "");

/** Adds the `define`s of a file. A later definition replaces an earlier one, unless it is empty. */
export function addDefinitions(
  set: TemplateSet & { templates: Map<string, Template> },
  file: string,
  { defines }: ParsedFile,
): void {
  for (const [name, definition] of defines) {
    if (!definition.isEmpty || !findTemplate(set, name)) set.templates.set(name, { name, file, definition });
  }
}

const findTemplate = ({ templates, outer }: TemplateSet, name: string): Template | undefined =>
  templates.get(name) ?? (outer && findTemplate(outer, name));

/** The state of one render: the stack of running templates, the work done, and what was drawn. */
export class Execution implements Runtime {
  /** The innermost running template. After an error, the one that failed. */
  frame: Frame | undefined;
  readonly knownPipelines: KnownPipelines = new Map();
  private steps = 0;
  private nextClockRead = 0;
  private lastPause = performance.now();
  private readonly includeDepths = new Map<string, number>();
  private readonly drawCounts = new Map<string, number>();
  private readonly lookups = new Map<string, Json>();
  /** Not kept beyond the render, since a `tpl` string may hold a secret. */
  private readonly tplParses = new Map<string, ParsedFile>();

  constructor(
    private readonly chart: TemplateSet,
    private readonly options: ExecutionOptions,
  ) {}

  /** Where each running template is, innermost first. */
  chain(): Location[] {
    const chain: Location[] = [];
    for (let frame = this.frame; frame; frame = frame.caller) {
      const { name, file, definition } = frame.template;
      chain.push({
        file,
        template: name,
        source: definition.source,
        position: frame.origin + frame.position,
      });
    }
    return chain;
  }

  spend(steps: number): void {
    if (steps > MAX_STEPS_AT_ONCE) throw new LimitError("too much input for one call of a function");
    this.steps += steps;
    if (this.steps > MAX_STEPS) throw new LimitError(`more than ${MAX_STEPS} steps of work`);
  }

  pause(): Promise<void> | undefined {
    if (this.steps < this.nextClockRead) return undefined;
    this.nextClockRead = this.steps + STEPS_BETWEEN_CLOCK_READS;
    throwIfAborted(this.options.signal);
    if (performance.now() - this.lastPause < MILLISECONDS_BETWEEN_PAUSES) return undefined;
    return setImmediate().then(() => {
      throwIfAborted(this.options.signal);
      this.lastPause = performance.now();
    });
  }

  invoke(name: string, data: Result): MaybePromise<string> {
    const set = this.frame?.set ?? this.chart;
    const template = findTemplate(set, name);
    if (!template) throw new Error(`no template "${name}" is defined`);
    return this.run(template, set, data);
  }

  include(name: string, data: Value): MaybePromise<string> {
    const depth = this.includeDepths.get(name) ?? 0;
    if (depth >= MAX_INCLUDE_DEPTH) throw new LimitError(`"${name}" included in itself more than 1000 deep`);
    this.includeDepths.set(name, depth + 1);
    return andThen(this.invoke(name, data ?? undefined), (output) => {
      this.includeDepths.set(name, depth);
      return output;
    });
  }

  tpl(source: string, data: Value): MaybePromise<string> {
    if (!source.includes("{{")) return dropNoValue(source);
    const file = "(tpl string)";
    const parsed = this.tplParses.get(source) ?? this.parseTpl(source);
    let set = this.frame?.set ?? this.chart;
    if (parsed.defines.size > 0) {
      const inner = { templates: new Map<string, Template>(), outer: set };
      addDefinitions(inner, file, parsed);
      set = inner;
    }
    return andThen(
      this.run({ name: file, file, definition: parsed.main }, set, data ?? undefined),
      dropNoValue,
    );
  }

  private parseTpl(source: string): ParsedFile {
    this.spend(source.length / 8);
    try {
      const parsed = parse(source, this.knownPipelines);
      this.tplParses.set(source, parsed);
      return parsed;
    } catch (error) {
      if (!(error instanceof TemplateSyntaxError)) throw error;
      const line = source.slice(0, error.position).split("\n").length;
      throw new Error(`parse error in line ${line} of the string: ${error.message}`, { cause: error });
    }
  }

  private run(template: Template, set: TemplateSet, data: Result): MaybePromise<string> {
    const caller = this.frame;
    const depth = (caller?.depth ?? 0) + 1;
    if (depth > MAX_DEPTH) throw new LimitError(`templates that call each other more than ${MAX_DEPTH} deep`);
    this.spend(STEPS_PER_TEMPLATE);
    const own = template.definition.nesting + 3;
    const below = caller?.stacked ?? 0;
    const unwinds = below + own > NESTING_PER_STACK;
    const frame: Frame = {
      runtime: this,
      caller,
      depth,
      stacked: unwinds ? own : below + own,
      template,
      set,
      variables: [data],
      rangeKeys: [],
      output: "",
      origin: template.definition.position,
      position: 0,
      callee: undefined,
    };
    this.frame = frame;
    const body = () => compile(template.definition)(frame, data);
    const wait = this.pause() ?? (unwinds ? Promise.resolve() : undefined);
    return andThen(wait ? wait.then(body) : body(), () => {
      this.frame = caller;
      return frame.output;
    });
  }

  /**
   * The key is the path to the call: each template on the stack, the offset of the call within it, and the keys of
   * its loops. So it does not move when another template changes, a branch is skipped or a map gains an entry.
   */
  draw<T extends string>(
    kind: "random" | "clock",
    what: string,
    produce: () => MaybePromise<T>,
  ): MaybePromise<T> {
    const hash = createHash("sha256").update(what);
    for (let frame = this.frame; frame; frame = frame.caller) {
      const { template, origin, position, rangeKeys } = frame;
      hash.update(
        JSON.stringify([
          template.name,
          origin + position - template.definition.position,
          rangeKeys.map(format),
        ]),
      );
      this.spend(50);
    }
    const site = hash.digest("base64url").slice(0, 22);
    const count = this.drawCounts.get(site) ?? 0;
    this.drawCounts.set(site, count + 1);
    return this.drawKeyed(kind, count === 0 ? site : `${site}.${count}`, produce);
  }

  /** Each question is asked once in a render, so that one recorded answer holds for all of it. */
  lookup(...query: Parameters<Lookup>): MaybePromise<Value> {
    const args = query.map(toText) as Parameters<Lookup>;
    const key = JSON.stringify(args);
    const convert = (found: Json): Value => {
      this.lookups.set(key, found);
      return this.withIntegers(toValue(found ?? {}));
    };
    const known = this.lookups.get(key);
    if (known !== undefined) return convert(known);
    const { lookup } = this.options;
    this.spend(STEPS_PER_LOOKUP);
    const produce = () => (lookup ? lookup(...args).then((found) => (found ?? null) as Json) : null);
    return andThen(this.drawKeyed("lookup", key, produce), convert);
  }

  /** client-go reads a whole number as an `int64`, where values have a `float64`. */
  private withIntegers(value: Value): Value {
    this.spend(1);
    if (typeof value === "number")
      return Number.isInteger(value) && isInt64(BigInt(value)) ? int64(BigInt(value)) : value;
    if (Array.isArray(value)) return value.map((item) => this.withIntegers(item));
    if (value instanceof Map) for (const [key, item] of value) value.set(key, this.withIntegers(item));
    return value;
  }

  private drawKeyed<T extends Json>(
    kind: "random" | "clock" | "lookup",
    key: string,
    produce: () => MaybePromise<T>,
  ): MaybePromise<T> {
    const { draw = drawFresh, signal } = this.options;
    const drawn = draw(kind, key, produce);
    return drawn instanceof Promise ? abortable(drawn, signal) : drawn;
  }
}
