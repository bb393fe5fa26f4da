import { createSecretSearch, type SecretSearch } from "./secret-search.js";
import { isSecret, MASK, sourcesOf } from "./secret.js";
import { isPlainObject } from "./values.js";

/**
 * Masks secrets in what is shown to people: events, errors and logs. It finds a secret as it is, line by line,
 * JSON-escaped, URL-encoded and in base64. One of under six characters is masked only where it is a whole string.
 * Nothing that it is given is changed: what holds a secret is copied, and the rest is shared.
 */
export interface Redactor {
  /** Learns each `secret()` in a tree of arrays and plain objects. */
  readonly add: (tree: unknown) => void;
  /** It knows no secret, so there is nothing to mask. */
  readonly isEmpty: () => boolean;
  readonly contains: (value: string | Uint8Array) => boolean;
  /** Masks a string. With `truncated`, also a start that may be the end of a secret, as in the tail of a log. */
  readonly text: (text: string, options?: { truncated?: boolean }) => string;
  /** Masks every string in a value, but for the keywords under `type`, `level`, `code` and `action`. */
  readonly data: <T>(value: T) => T;
  /** Masks what was thrown, with its causes and details. An error keeps its class. */
  readonly error: <T>(thrown: T) => T;
  /** Masks text that arrives in pieces. `write` holds back what may be the start of a secret, and `end` gives the rest. */
  readonly stream: () => { write(text: string): string; end(): string };
}

/** A redactor that knows each `secret()` in `trees`. */
export function createRedactor(...trees: unknown[]): Redactor {
  const search = createSecretSearch();
  const known = new WeakSet<object>();

  function add(tree: unknown): void {
    const plain = new Set([tree]);
    const hidden = new Set<unknown>();
    for (const item of plain) {
      if (isSecret(item)) hidden.add(item);
      else for (const child of childrenOf(item)) if (typeof child === "object") plain.add(child);
    }
    for (const item of hidden) {
      if (typeof item === "string" || item instanceof Uint8Array) search.add(item);
      else if (typeof item === "number" || typeof item === "bigint") search.add(String(item));
      else if (!isSecret(item)) for (const child of childrenOf(item)) hidden.add(child);
      else if (!known.has(item)) {
        known.add(item);
        hidden.add(item.reveal()).add(sourcesOf(item));
      }
    }
  }

  function text(whole: string, { truncated = false } = {}): string {
    const ranges = search.find(whole);
    let shown = truncated ? cutOffSecret(search, whole) : 0;
    let result = "";
    for (const [start, end] of ranges) {
      if (end <= shown) continue;
      result += whole.slice(shown, start) + MASK;
      shown = end;
    }
    return result + whole.slice(shown);
  }

  function contains(value: string | Uint8Array): boolean {
    if (search.isEmpty()) return false;
    const bytes = (data: Uint8Array) => Buffer.from(data.buffer, data.byteOffset, data.length).toString();
    return search.find(typeof value === "string" ? value : bytes(value)).length > 0;
  }

  function stream() {
    let held = "";
    const release = (end: number) => {
      const released = held.slice(0, end);
      held = held.slice(end);
      return text(released);
    };
    return {
      write: (piece: string) => release(safeEnd(search, (held += piece))),
      end: () => release(held.length),
    };
  }

  const data = <T>(value: T) => (search.isEmpty() ? value : (maskedCopy(value, { text, contains }) as T));
  add(trees);
  return { add, isEmpty: search.isEmpty, contains, text, data, error: data, stream };
}

const childrenOf = (item: unknown): unknown[] =>
  Array.isArray(item) || isPlainObject(item) ? Object.values(item) : [];

/** The length of the longest start of `text` that is the end of a secret. */
function cutOffSecret({ encodings }: SecretSearch, text: string): number {
  let longest = 0;
  for (const encoding of encodings) {
    let length = Math.min(encoding.length - 1, text.length);
    while (length > longest && !encoding.endsWith(text.slice(0, length))) length--;
    longest = Math.max(longest, length);
  }
  return longest;
}

/** How much of `text` can be masked now: up to where a secret starts that runs, or may yet run, past that point. */
function safeEnd(search: SecretSearch, text: string): number {
  if (search.isEmpty()) return text.length;
  let end = text.length;
  for (const encoding of search.encodings) {
    for (let at = Math.max(0, text.length - encoding.length + 1); at < end; at++)
      if (text[at] === encoding[0] && encoding.startsWith(text.slice(at))) end = at;
  }
  // Wrapped base64 is only recognised once its last line has come.
  const recent = text.slice(-MAX_HELD_BASE64);
  const block = [...recent.matchAll(/(?<![\w+/-])(?:[\w+/-]{40,}\r?\n)+[\w+/-]*/g)].at(-1);
  if (block && block.index + block[0].length === recent.length)
    end = Math.min(end, text.length - block[0].length);
  return search.find(text).find(([start, stop]) => start < end && end < stop)?.[0] ?? end;
}

const MAX_HELD_BASE64 = 65_536;

/** Programs switch on these, and a secret that happens to be such a word must not break them. */
const KEYWORDS = new Set<unknown>(["type", "level", "code", "action"]);

/** Copies the objects from which a secret can be reached. An error may lead to any graph, with cycles and of any depth. */
function maskedCopy(root: unknown, { text, contains }: Pick<Redactor, "text" | "contains">): unknown {
  const holder = [root];
  const graph = new Map<object, { entries: [unknown, unknown][]; parents: object[] }>();
  const leaking = new Set<object>();
  const leaks = (value: unknown) =>
    value instanceof URL
      ? contains(value.href)
      : (typeof value === "string" || value instanceof Uint8Array) && contains(value);
  const isNode = (value: unknown): value is object =>
    typeof value === "object" &&
    value !== null &&
    !isSecret(value) &&
    !ArrayBuffer.isView(value) &&
    !(value instanceof URL);
  const isKeyword = (key: unknown, value: unknown) =>
    KEYWORDS.has(key) && typeof value === "string" && /^[\w.]+$/.test(value);

  graph.set(holder, { entries: entriesOf(holder), parents: [] });
  for (const [node, { entries }] of graph) {
    for (const [key, value] of entries) {
      if (isNode(value)) {
        if (!graph.has(value)) graph.set(value, { entries: entriesOf(value), parents: [] });
        graph.get(value)?.parents.push(node);
      } else if (leaks(value) && !isKeyword(key, value)) leaking.add(node);
    }
  }
  for (const node of leaking) for (const parent of graph.get(node)?.parents ?? []) leaking.add(parent);

  const copies = new Map<unknown, object>(Array.from(leaking, (node) => [node, emptyLike(node)]));
  function masked(key: unknown, value: unknown): unknown {
    if (isKeyword(key, value) || !leaks(value)) return copies.get(value) ?? value;
    return value instanceof Uint8Array ? MASK : text(String(value));
  }
  for (const [node, copy] of copies as Map<object, object>) {
    for (const [key, original] of graph.get(node)?.entries ?? []) {
      const value = masked(key, original);
      if (copy instanceof Map) copy.set(key, value);
      else if (copy instanceof Set) copy.add(value);
      else {
        const enumerable = Object.prototype.propertyIsEnumerable.call(node, key as PropertyKey);
        Object.defineProperty(copy, key as PropertyKey, {
          value,
          enumerable,
          writable: true,
          configurable: true,
        });
      }
    }
  }
  return ((copies.get(holder) ?? holder) as unknown[])[0];
}

function entriesOf(node: object): [unknown, unknown][] {
  if (Array.isArray(node) || isCollection(node)) return [...node.entries()];
  const stored = Reflect.ownKeys(node).flatMap((key): [unknown, unknown][] => {
    const property = Object.getOwnPropertyDescriptor(node, key);
    return property && "value" in property ? [[key, property.value]] : [];
  });
  if (!(node instanceof Error)) return stored;
  // These may be getters, which would not work on a copy.
  const standard = ["name", "message", "stack", "code"].filter((key) => key in node);
  return [...standard.map((key): [unknown, unknown] => [key, Reflect.get(node, key)]), ...stored];
}

// By its tag, since touching the global `Headers` loads all of fetch.
const isCollection = (node: object): node is Map<unknown, unknown> =>
  /^\[object (Map|Set|Headers|URLSearchParams)\]$/.test(Object.prototype.toString.call(node));

/** Only an error keeps its class: the methods of another would miss their private fields. */
function emptyLike(node: object): object {
  if (node instanceof Error)
    return Object.setPrototypeOf(new Error(), Object.getPrototypeOf(node) as object) as object;
  if (Array.isArray(node)) return [];
  if (node instanceof Set) return new Set();
  return isCollection(node) ? new Map() : {};
}
