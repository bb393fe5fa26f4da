import { LongshoreError } from "@longshore/core";
import { formatBytes, isRecord } from "@longshore/core/internal";
import { EVENT_ID, type Event, getScalarValue, SCALAR_STYLE, type ScalarEvent } from "js-yaml";
import { resolvePlain } from "./scalars.js";
import { accidentIn, MAX_DEPTH, readEvents } from "./syntax.js";
import { formatOrigin, invalidAt, type Origin } from "./text.js";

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
  /** A tree of JSON values, in which nothing is shared. */
  value: unknown;
  origin: Required<Origin>;
  /** The lines of the document's items, if it is a sequence or has `items`. */
  itemLines: number[];
}

/** How {@link parseYaml} reads. */
export interface YamlOptions {
  /** Round integers beyond 2^53, as Helm does in values, in place of refusing them. */
  round?: boolean;
  /** By default each call has a budget of its own. */
  aliasBudget?: AliasBudget;
}

/** Reads YAML as kubectl does. `start` is where the text begins in its file. */
export function parseYaml(text: string, start: Required<Origin>, options: YamlOptions = {}): YamlDocument[] {
  const { source, events } = readEvents(text, start);
  const anchors = new Map<string, { value: unknown; bytes: number }>();
  const budget = options.aliasBudget ?? createAliasBudget();
  let itemLines: number[] = [];
  let next = 0;
  // The size of all that was read so far, with aliases expanded.
  let bytes = 0;

  // Offsets are asked for in rising order, so each line is counted once.
  let line = start.line;
  let lineEnd = source.indexOf("\n");
  function originAt(offset: number): Required<Origin> {
    for (; lineEnd !== -1 && lineEnd < offset; line++) lineEnd = source.indexOf("\n", lineEnd + 1);
    return { file: start.file, line };
  }

  const closes = () => events[next]?.type === EVENT_ID.POP && ++next > 0;

  function node(depth: number, key?: string): unknown {
    const event = events[next++];
    if (event?.type === EVENT_ID.ALIAS) return alias(event.anchorStart, event.anchorEnd, depth);
    if (!event || !("anchorStart" in event)) return null;
    const before = bytes;
    let value: unknown;
    if (event.type === EVENT_ID.SCALAR) value = scalar(event, key);
    else if (event.type === EVENT_ID.MAPPING) value = mapping(depth);
    else value = sequence(depth, depth === 0 || (depth === 1 && key === "items"));
    bytes += NODE_BYTES + (typeof value === "string" ? Buffer.byteLength(value) : 0);
    if (event.anchorStart !== -1) {
      anchors.set(source.slice(event.anchorStart, event.anchorEnd), { value, bytes: bytes - before });
    }
    return value;
  }

  function alias(from: number, to: number, depth: number): unknown {
    const anchor = anchors.get(source.slice(from, to));
    if (!anchor) {
      const problem =
        'this alias has no anchor before it in its document. Quote a string that starts with "*".';
      throw invalidAt(originAt(from), problem);
    }
    bytes += anchor.bytes;
    budget.remaining -= anchor.bytes;
    if (budget.remaining >= 0) return copy(anchor.value, depth, from);
    const subject = formatOrigin(originAt(from));
    const message = `${subject}: YAML aliases expand to more than ${formatBytes(MAX_ALIASED_BYTES)}, which is the limit for the whole input. Use fewer aliases, or smaller anchors.`;
    throw new LongshoreError("MANIFEST_TOO_LARGE", message, { subject });
  }

  // The parser limits only the nesting that is written out. Aliases of aliases can nest deeper.
  function copy(value: unknown, depth: number, offset: number): unknown {
    if (typeof value !== "object" || value === null) return value;
    if (depth >= MAX_DEPTH)
      throw invalidAt(originAt(offset), `this alias nests more than ${MAX_DEPTH} levels deep.`);
    if (Array.isArray(value)) return value.map((item) => copy(item, depth + 1, offset));
    return Object.fromEntries(
      Object.entries(value).map(([key, item]) => [key, copy(item, depth + 1, offset)]),
    );
  }

  function sequence(depth: number, holdsItems: boolean): unknown[] {
    const items = [];
    while (!closes()) {
      if (holdsItems) itemLines.push(originAt(offsetOf(events[next])).line);
      items.push(node(depth + 1));
    }
    return items;
  }

  // As in go-yaml, the last of two equal keys wins, and a merge counts where it stands.
  function mapping(depth: number): Record<string, unknown> {
    const result = {};
    while (!closes()) {
      const event = events[next];
      const key = node(depth + 1, "") as string | number | boolean | object | null;
      if (typeof key === "object") {
        const problem = "a key must be a string. Quote it, or render the file first if it is a template.";
        throw invalidAt(originAt(offsetOf(event)), problem);
      }
      const name = String(key);
      const value = node(depth + 1, name);
      if (name !== "<<" || event?.type !== EVENT_ID.SCALAR || event.style !== SCALAR_STYLE.PLAIN) {
        setOwn(result, name, value);
        continue;
      }
      for (const merged of [value].flat().reverse()) {
        if (!isRecord(merged))
          throw invalidAt(originAt(event.valueStart), '"<<" takes a mapping or a list of them.');
        for (const [field, item] of Object.entries(merged)) setOwn(result, field, item);
      }
    }
    return result;
  }

  function scalar(event: ScalarEvent, key: string | undefined): unknown {
    const text = getScalarValue(source, event);
    const tag = event.tagStart === -1 ? undefined : source.slice(event.tagStart, event.tagEnd);
    if (tag === "!!binary") return Buffer.from(text, "base64").toString();
    if (tag ? !/^!!(int|float|bool|null)$/.test(tag) : event.style !== SCALAR_STYLE.PLAIN) return text;

    const accident = accidentIn(source, event, key === "");
    if (accident)
      throw invalidAt(
        originAt(event.valueStart),
        `this line parses as a string, not as the structure that it looks like. ${accident}`,
      );

    const value = resolvePlain(text);
    if (typeof value === "bigint") {
      if (key === "") return String(value);
      // The API server holds the bounds of a schema as floating-point numbers anyway.
      if (options.round || key === "maximum" || key === "minimum") return Number(value);
      const problem = "this integer is beyond 2^53, and would be rounded. Quote it, or use a smaller one.";
      throw invalidAt(originAt(event.valueStart), problem);
    }
    if (typeof value === "number" && !Number.isFinite(value)) {
      throw invalidAt(originAt(event.valueStart), "JSON has no infinity or NaN. Quote it if it is a string.");
    }
    return value;
  }

  const documents: YamlDocument[] = [];
  while (events[next++]?.type === EVENT_ID.DOCUMENT) {
    if (closes()) continue;
    const origin = originAt(offsetOf(events[next]));
    itemLines = [];
    const value = node(0);
    if (value !== null) documents.push({ value, origin, itemLines });
    closes();
  }
  return documents;
}

function offsetOf(event: Event | undefined): number {
  if (event?.type === EVENT_ID.SCALAR) return event.valueStart;
  if (event?.type === EVENT_ID.ALIAS) return event.anchorStart;
  return event && "start" in event ? event.start : -1;
}

function setOwn(target: Record<string, unknown>, key: string, value: unknown): void {
  if (key !== "__proto__") target[key] = value;
  else Object.defineProperty(target, key, { value, enumerable: true, writable: true, configurable: true });
}

/** Every document of a YAML text, or of JSON objects that follow one another, but for the empty ones. */
export function parseDocuments(text: string, file: string, options: YamlOptions = {}): YamlDocument[] {
  const shared = { ...options, aliasBudget: options.aliasBudget ?? createAliasBudget() };
  let line = 1;
  return (splitJson(text) ?? splitYaml(text)).flatMap((part) => {
    // kubectl reads line by line, and so ends a block of text on the last line with a newline.
    const documents = parseYaml(part.endsWith("\n") ? part : `${part}\n`, { file, line }, shared);
    for (let at = part.indexOf("\n"); at !== -1; at = part.indexOf("\n", at + 1)) line++;
    return documents;
  });
}

/** Documents are parsed one at a time, which bounds memory and keeps each anchor to its own document. */
function splitYaml(text: string): string[] {
  return text.replace(/^%YAML .*$/gm, "").split(/(?<=\n)(?=---(?:\s|$))/);
}

/** Cuts after each top-level object, as `jq` prints them. Undefined unless the text is several of them. */
function splitJson(text: string): string[] | undefined {
  if (!/^\s*\{\s*"/.test(text)) return undefined;
  const parts = [];
  let start = 0;
  let depth = 0;
  let quoted = false;
  for (let at = 0; at < text.length; at++) {
    const character = text[at];
    if (quoted && character === "\\") at++;
    else if (character === '"') quoted = !quoted;
    else if (!quoted && character === "{") depth++;
    else if (!quoted && character === "}" && --depth === 0) {
      parts.push(text.slice(start, at + 1));
      start = at + 1;
    }
  }
  if (text.slice(start).trim() !== "") parts.push(text.slice(start));
  return parts.length > 1 && parts.every((part) => /^\s*\{/.test(part)) ? parts : undefined;
}
