import { isPlainObject, isSecret, secret } from "@longshore/core";
import { formatBytes, MASK, plural, redact, secretTexts } from "@longshore/core/internal";
import type { FieldChange } from "../results.js";

type Key = string | number;

/** The keys of a path as diffs spell it, such as `spec.ports[0]` or `labels["a/b"]`. Undefined if it is none. */
export function parsePath(path: string): Key[] | undefined {
  const part = /(?:^|(?!^)\.)([^.[\]\s]+)|\[(\d+|"(?:[^"\\]|\\["\\/bfnrt]|\\u[\da-f]{4})*")\]/y;
  const keys: Key[] = [];
  while (part.lastIndex < path.length) {
    const [, name, bracketed] = part.exec(path) ?? [];
    if (name !== undefined) keys.push(name);
    else if (bracketed === undefined) return undefined;
    else keys.push(bracketed.startsWith('"') ? (JSON.parse(bracketed) as string) : Number(bracketed));
  }
  return keys;
}

/** What is found inside a secret is a secret. */
function valueAt(value: unknown, [key, ...rest]: readonly Key[]): unknown {
  if (key === undefined) return value;
  if (isSecret(value)) {
    const inner = valueAt(value.reveal(), [key, ...rest]);
    return inner === undefined ? undefined : secret(inner);
  }
  const found = (Array.isArray(value) || isPlainObject(value)) && Object.hasOwn(value, key);
  return found ? valueAt(Reflect.get(value, key), rest) : undefined;
}

function withValueAt(value: unknown, [key, ...rest]: readonly Key[], item: unknown): unknown {
  if (key === undefined) return item;
  if (isSecret(value)) return secret(withValueAt(value.reveal(), [key, ...rest], item));
  if (Array.isArray(value)) {
    return value.map((child: unknown, index) => (index === key ? withValueAt(child, rest, item) : child));
  }
  if (value === undefined ? item === undefined || typeof key === "number" : !isPlainObject(value))
    return value;
  return { ...(value as object | undefined), [key]: withValueAt(valueAt(value, [key]), rest, item) };
}

/** `input`, with what `stored` has at each of `paths`. */
export function keepStored(input: unknown, stored: unknown, paths: readonly string[]): unknown {
  return paths.reduce((kept, path) => {
    const keys = parsePath(path) ?? [];
    return withValueAt(kept, keys, valueAt(stored, keys));
  }, input);
}

/** The values at changed paths, for people. A resource's own `diff` may name paths that lead to none. */
export function fieldsOf(paths: readonly string[], before: unknown, after: unknown): FieldChange[] {
  const secrets = paths.length > 0 ? secretTexts([before, after]) : [];
  return paths.map((path) => {
    const keys = parsePath(path);
    const values = keys ? [valueAt(before, keys), valueAt(after, keys)] : [];
    // What is a secret on one side was as sensitive on the other.
    const hidden = values.some(isSecret);
    const [from, to] = values.map((value) =>
      value === undefined ? value : hidden ? MASK : show(value, secrets),
    );
    return { path, ...(from !== undefined && { before: from }), ...(to !== undefined && { after: to }) };
  });
}

function show(value: unknown, secrets: readonly string[]): string {
  if (typeof value === "string") {
    if (value.trimEnd().includes("\n")) return `(${plural(value.trimEnd().split("\n").length, "line")})`;
    const text = redact(value, secrets);
    return JSON.stringify(text.length > 160 ? `${text.slice(0, 159)}…` : text);
  }
  if (Array.isArray(value)) return `(${plural(value.length, "item")})`;
  if (isPlainObject(value)) return `(${plural(Object.keys(value).length, "key")})`;
  if (value instanceof Uint8Array) return `(${formatBytes(value.length)})`;
  return value instanceof Date ? value.toISOString() : String(value);
}
