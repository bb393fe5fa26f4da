// The values at the paths of an input or output: reading them, keeping them, and describing them for people.
import { isPlainObject, isSecret, type Redactor, secret } from "@longshore/core";
import {
  formatBytes,
  joinPath,
  MASK,
  own,
  parseFieldPath,
  type PathStep,
  plural,
  selectsItem,
} from "@longshore/core/internal";
import type { FieldChange } from "../results.js";

/** What is found inside a secret is a secret. */
function childAt(value: unknown, key: string | number): unknown {
  if (!isSecret(value)) return own(value, key);
  const child = own(value.reveal(), key);
  return child === undefined ? undefined : secret(child);
}

/** Undefined also for a path that is none, which a resource's own `diff` may give. */
export function valueAt(value: unknown, path: string): unknown {
  return parseFieldPath(path)?.reduce(
    (parent, step) => (typeof step === "object" ? undefined : childAt(parent, step)),
    value,
  );
}

/** Each value in a tree that is no array or plain object, or is an empty one, by its path. A secret is one value. */
export function leavesOf(
  value: unknown,
  path = "",
  leaves = new Map<string, unknown>(),
): Map<string, unknown> {
  const isTree = !isSecret(value) && (Array.isArray(value) || isPlainObject(value));
  const children = !isTree ? [] : Array.isArray(value) ? [...value.entries()] : Object.entries(value);
  for (const [key, child] of children) leavesOf(child, joinPath(path, key), leaves);
  return children.length === 0 && value !== undefined ? leaves.set(path, value) : leaves;
}

/** `value`, with what `source` has at each of `paths`. */
export function withValuesOf(value: unknown, source: unknown, paths: readonly string[]): unknown {
  return paths.reduce((merged, path) => copyAt(merged, source, parseFieldPath(path) ?? []), value);
}

function copyAt(value: unknown, source: unknown, steps: readonly PathStep[]): unknown {
  const [step, ...rest] = steps;
  if (step === undefined) return source;
  if (isSecret(value)) return secret(copyAt(value.reveal(), source, steps));
  if (Array.isArray(value)) {
    return value.map((item: unknown, index) => {
      if (!selectsItem(step, item, index)) return item;
      // An item that is selected by a field may have moved, and one that is new keeps what it was given.
      const byField = typeof step === "object" && "field" in step && Array.isArray(source);
      const from = byField ? source.findIndex((other, at) => selectsItem(step, other, at)) : index;
      const counterpart = childAt(source, from);
      return counterpart === undefined && typeof step === "object" ? item : copyAt(item, counterpart, rest);
    });
  }
  if (typeof step !== "string" || (value !== undefined && !isPlainObject(value))) return value;
  const child = copyAt(own(value, step), childAt(source, step), rest);
  return value === undefined && child === undefined ? value : { ...value, [step]: child };
}

interface RawField {
  path: string;
  before?: unknown;
  after?: unknown;
}

export const fieldsAt = (paths: readonly string[], before: unknown, after: unknown): RawField[] =>
  paths.map((path) => ({ path, before: valueAt(before, path), after: valueAt(after, path) }));

/** Describes changed values for people, with secrets masked. */
export async function describeFields(
  fields: readonly RawField[],
  redactor: Redactor,
): Promise<FieldChange[]> {
  const described: FieldChange[] = [];
  for (const { path, before, after } of fields) {
    // What is a secret on one side was as sensitive on the other.
    const hidden = isSecret(before) || isSecret(after);
    const summary = (value: unknown) => (hidden ? MASK : summarize(value, redactor));
    const diff = hidden || ![before, after].some(hasLines) ? "" : await lineDiff(before, after, redactor);
    described.push({
      path: redactor.text(path),
      ...(before !== undefined && { before: summary(before) }),
      ...(after !== undefined && { after: summary(after) }),
      ...(diff && { diff }),
    });
  }
  return described;
}

const hasLines = (value: unknown) =>
  typeof value === "string"
    ? value.trimEnd().includes("\n")
    : (Array.isArray(value) || isPlainObject(value)) && Object.keys(value).length > 0;

function summarize(value: unknown, redactor: Redactor): string {
  if (typeof value === "string")
    return hasLines(value)
      ? `(${plural(value.trimEnd().split("\n").length, "line")})`
      : JSON.stringify(redactor.text(value));
  if (Array.isArray(value)) return `(${plural(value.length, "item")})`;
  if (isPlainObject(value)) return `(${plural(Object.keys(value).length, "key")})`;
  if (value instanceof Uint8Array) return `(${formatBytes(value.length)})`;
  return value instanceof Date ? value.toISOString() : redactor.text(String(value));
}

/** Past this many changed lines, finding the shortest diff takes seconds, and both sides are shown whole. */
const MAX_EDITS = 4000;

async function lineDiff(before: unknown, after: unknown, redactor: Redactor): Promise<string> {
  const [from = "", to = ""] = [before, after].map((value) => {
    if (typeof value === "string") return redactor.text(value);
    return Array.from(leavesOf(value), ([path, leaf]) => {
      const shown = isSecret(leaf)
        ? MASK
        : typeof leaf === "string"
          ? JSON.stringify(redactor.text(leaf))
          : summarize(leaf, redactor);
      return `${path && `${redactor.text(path)}: `}${shown}\n`;
    }).join("");
  });
  const whole = (sign: string, text: string) =>
    text === ""
      ? []
      : text
          .replace(/\n$/, "")
          .split("\n")
          .map((line) => sign + line);
  const { structuredPatch } = await import("diff");
  const patch =
    from && to
      ? structuredPatch("", "", from, to, "", "", { context: 3, maxEditLength: MAX_EDITS })
      : undefined;
  const lines = patch?.hunks.flatMap(({ oldStart, oldLines, newStart, newLines, lines }) => [
    `@@ -${oldStart},${oldLines} +${newStart},${newLines} @@`,
    ...lines,
  ]);
  return (lines ?? [...whole("-", from), ...whole("+", to)]).join("\n");
}
