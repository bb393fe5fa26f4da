// Finds which values a chart's templates use, without running them. Both sides of every branch are followed, and an
// expression stands for all that it might be.
import { toText } from "../go/bytes.js";
import type { Command, Definition, Operand, Pipeline, Statement } from "./syntax.js";

/** How the templates use one value. */
export class ValueUsage {
  /** The keys in it that they name. */
  readonly keys = new Map<string, ValueUsage>();
  /** They print, copy or loop over all of it, so any key in it counts. */
  isWhole = false;

  /** Records that they name this key. */
  key(name: string): ValueUsage {
    const usage = this.keys.get(name) ?? new ValueUsage();
    this.keys.set(name, usage);
    return usage;
  }
}

/** A value of the chart, a string constant, or a dict or list that a template built. */
type Candidate = ValueUsage | string | Collection;
type Collection = ReadonlyMap<string, Candidates>;
type Candidates = readonly Candidate[];

/** Variables by name. A block shares those of the blocks around it, which it may assign to. */
type Variables = Map<string, { value: Candidates }>;

/** Functions whose result is one of their arguments, or is made of their keys. */
const PASSING = new Set([
  ...["and", "coalesce", "default", "or", "required", "ternary"],
  ...["deepCopy", "merge", "mergeOverwrite", "mustDeepCopy", "mustMerge", "mustMergeOverwrite"],
  ...["append", "compact", "concat", "omit", "pick", "prepend", "unset"],
]);
/** Functions that use all of a value, or put it where it cannot be followed. */
const CONSUMING = /^(?:(?:mustT|t)o\w*(?:Yaml|Json|Toml)\w*|keys|values|pluck|set)$/;

/** Named templates that call each other can take exponential time. What is found by then is still true. */
const MAX_CALLS = 100_000;
const MAX_DEPTH = 50;

/** A template, and the `.Values` of its chart. */
export interface ScopedTemplate {
  definition: Definition;
  values: ValueUsage;
}

/** Records in each template's `values` what it uses, also through the named templates that it includes. */
export function traceValueUsage(
  files: readonly ScopedTemplate[],
  named: ReadonlyMap<string, ScopedTemplate>,
): void {
  const ids = new Map<Candidate | Definition, number>();
  const collections = new Map<string, Collection>();
  const traced = new Set<string>();
  const running = new Set<Definition>();

  const idOf = (item: Candidate | Definition) => ids.get(item) ?? ids.set(item, ids.size).size - 1;

  /** Equal collections are one object, so that a named template is traced once for each distinct argument. */
  function collection(entries: [string, Candidates][]): Candidates {
    const key = JSON.stringify(entries.map(([name, value]) => [name, value.map(idOf)]));
    const found = collections.get(key) ?? new Map(entries);
    collections.set(key, found);
    return [found];
  }

  function call(definition: Definition | undefined, dot: Candidates): void {
    if (!definition || running.has(definition) || running.size > MAX_DEPTH || traced.size > MAX_CALLS) return;
    const key = [definition, ...dot].map(idOf).join();
    if (traced.has(key)) return;
    traced.add(key);
    running.add(definition);
    block(definition.body, dot, new Map([["$", { value: dot }]]));
    running.delete(definition);
  }

  function block(statements: readonly Statement[], dot: Candidates, outer: Variables): void {
    const variables = new Map(outer);
    for (const statement of statements) {
      if (typeof statement === "string" || !("origin" in statement)) continue;
      if (statement.type === "action") evaluate(statement.pipeline, dot, variables);
      else if (statement.type === "template") {
        const argument = statement.pipeline ? evaluate(statement.pipeline, dot, variables) : [];
        call(named.get(statement.name)?.definition, argument);
      } else {
        const inner = new Map(variables);
        const isLoop = statement.type === "range";
        const value = evaluate(statement.pipeline, dot, inner, isLoop ? itemsOf : undefined);
        block(statement.body, statement.type === "if" ? dot : value, inner);
        block(statement.otherwise, dot, inner);
      }
    }
  }

  function evaluate(
    { commands, variables: names, assigns }: Pipeline,
    dot: Candidates,
    variables: Variables,
    select = (value: Candidates) => value,
  ): Candidates {
    let piped: Candidates | undefined;
    for (const command of commands) piped = run(command, piped, dot, variables);
    const value = unique(select(piped ?? []));
    for (const name of names) {
      // In `range $key, $item`, only the last is the item.
      const own = name === names.at(-1) ? value : [];
      const earlier = assigns ? variables.get(name) : undefined;
      if (earlier) earlier.value = unique([...earlier.value, ...own]);
      else variables.set(name, { value: own });
    }
    return value;
  }

  function run(
    [head, ...rest]: Command,
    piped: Candidates | undefined,
    dot: Candidates,
    variables: Variables,
  ) {
    const args = [...rest.map((item) => operand(item, dot, variables)), ...(piped ? [piped] : [])];
    return head.type === "function" ? apply(head.name, args) : operand(head, dot, variables);
  }

  function operand(item: Operand, dot: Candidates, variables: Variables): Candidates {
    switch (item.type) {
      case "dot":
        return dot;
      case "variable":
        return variables.get(item.name)?.value ?? [];
      case "constant":
        return [String(item.value)];
      case "number":
        return [item.text];
      case "pipeline":
        return evaluate(item, dot, variables);
      case "fields": {
        const keys = item.path.split(".").filter((key) => key !== "" && key !== "AsMap");
        const receiver = item.receiver ? operand(item.receiver, dot, variables) : dot;
        return keys.map((key) => [key]).reduce<Candidates>(lookUp, receiver);
      }
      default:
        return [];
    }
  }

  function apply(name: string, args: Candidates[]): Candidates {
    const [first = [], ...rest] = args;
    switch (name) {
      case "include":
        for (const callee of first.filter(isString)) call(named.get(callee)?.definition, rest[0] ?? []);
        return [];
      case "index":
      case "get":
        return rest.reduce(lookUp, first);
      case "hasKey":
        rest.reduce(lookUp, first);
        return [];
      case "dig":
        return args.slice(0, -2).reduce(lookUp, args.at(-1) ?? []);
      case "first":
      case "last":
        return itemsOf(first);
      case "list":
      case "tuple":
        return collection(args.map((value, index) => [String(index), value]));
      case "dict":
        return collection(
          args.flatMap(([key], index) =>
            index % 2 === 0 && isString(key) ? [[key, args[index + 1] ?? []]] : [],
          ),
        );
    }
    if (PASSING.has(name)) return args.flat();
    if (CONSUMING.test(name)) markWhole(args.flat());
    return name === "set" ? first : [];
  }

  const trace = ({ definition, values }: ScopedTemplate) =>
    call(definition, collection([["Values", [values]]]));
  files.forEach(trace);
  // These are included by a computed name, or not at all.
  for (const template of named.values()) if (!ids.has(template.definition)) trace(template);
}

const isString = (candidate: Candidate | undefined) => typeof candidate === "string";
const unique = (candidates: Candidates) => [...new Set(candidates)];

function lookUp(from: Candidates, keys: Candidates): Candidates {
  const names = keys.filter(isString);
  // A computed key could be any.
  if (names.length === 0 || names.length < keys.length) return itemsOf(from);
  return unique(
    from.flatMap((candidate) => {
      if (isString(candidate)) return [];
      return names.flatMap((name) =>
        candidate instanceof ValueUsage ? candidate.key(toText(name)) : (candidate.get(name) ?? []),
      );
    }),
  );
}

function itemsOf(from: Candidates): Candidates {
  return from.flatMap((candidate) => {
    if (isString(candidate)) return [];
    if (!(candidate instanceof ValueUsage)) return [...candidate.values()].flat();
    candidate.isWhole = true;
    return [];
  });
}

function markWhole(candidates: Candidates): void {
  // The set grows as collections give up their items.
  const all = new Set(candidates);
  for (const candidate of all) for (const item of itemsOf([candidate])) all.add(item);
}
