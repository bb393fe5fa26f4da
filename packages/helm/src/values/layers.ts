import {
  invalidInput,
  is,
  isPlainObject,
  isSecret,
  LongshoreError,
  reveal,
  secret,
  type Secret,
} from "@longshore/core";
import { isRecord, mapValues, own, toPlainJson } from "@longshore/core/internal";
import { type AliasBudget, createAliasBudget, parseDocuments } from "@longshore/yaml";
import { decodeText, invalidAt, isInline, readText } from "@longshore/yaml/text";

/**
 * One layer of values: an object, with secrets anywhere in it, or a string. A string is YAML or JSON if it has a
 * line break or starts with `{`, and otherwise the path of a file. Of a secret layer, every value is secret.
 */
export type ValuesSource = string | ValuesObject | Secret<string | ValuesObject>;

/** An `interface` does not fit a `Record`, so this takes any object that is plainly not something else. */
type ValuesObject =
  | Record<string, unknown>
  | (object & {
      /** An array, a Map or a Set. */
      [Symbol.iterator]?: never;
      /** A promise. */
      [Symbol.toStringTag]?: never;
      /** A function. */
      [Symbol.hasInstance]?: never;
      /** A secret, a URL or a Date. */
      toJSON?: never;
    });

/** Layers of values. Later ones win, mappings merge, lists do not, and `null` removes a default of the chart. */
export type Values = ValuesSource | readonly ValuesSource[];

/** A mapping of values. */
export type Tree = Record<string, unknown>;

/** The caller's layers as one. */
export interface MergedValues {
  /** JSON, with secrets revealed. */
  plain: Tree;
  /** The same, with a `secret()` around each secret scalar or list. */
  tree: Tree;
  /** Each layer in that form. A redactor needs them all, since an overridden secret is still one. */
  layers: Tree[];
  /** The keys of the objects that were given inside a `secret()`. Not those of YAML text, which SOPS leaves in the clear. */
  wrappedKeys: ReadonlySet<string>;
  /** Wraps the secrets again in a tree that Helm derived from `plain`. */
  conceal(values: Tree): Tree;
}

/** Reads and merges layers of values. */
export async function loadValues(values: Values = [], signal?: AbortSignal): Promise<MergedValues> {
  is.throwIfInvalid("the values", is.data(values, "values"));
  const aliasBudget = createAliasBudget();
  const sources: readonly unknown[] = Array.isArray(values) ? values : [values];
  const layers: Tree[] = [];
  for (const [index, source] of sources.entries()) {
    const name = Array.isArray(values) ? `values[${index}]` : "values";
    layers.push(await readLayer(source, name, aliasBudget, signal));
  }
  const tree = layers.reduce(mergeValues, {});
  const plain = toPlainJson(tree, "values") as Tree;
  if (holdsBigint(tree)) {
    const message =
      "expected no bigint, since Helm reads every number in values as a float. Give it as a string";
    throw invalidInput("values", [{ path: "", message }]);
  }
  return {
    plain,
    tree,
    layers,
    wrappedKeys: new Set(wrappedKeys(sources, false)),
    conceal: (derived) => conceal(derived, tree, new Set(secretStrings(layers, false))) as Tree,
  };
}

function holdsBigint(given: unknown): boolean {
  const value = reveal(given);
  const children = Array.isArray(value) || isPlainObject(value) ? Object.values(value) : [];
  return typeof value === "bigint" || children.some(holdsBigint);
}

async function readLayer(
  source: unknown,
  name: string,
  aliasBudget: AliasBudget,
  signal?: AbortSignal,
): Promise<Tree> {
  const hidden = isSecret(source);
  let layer = hidden ? source.reveal() : source;
  if (typeof layer === "string") {
    const inline = hidden || isInline(layer);
    layer = inline
      ? parseValues(decodeText(layer, name), name, aliasBudget)
      : parseValues(await readText(layer, signal), layer, aliasBudget);
  }
  if (!isPlainObject(layer))
    throw invalidInput(name, [{ path: "", message: "expected an object, the path of a file, or YAML text" }]);
  refuseEncrypted(layer, name);
  return secretLeaves(layer, hidden) as Tree;
}

/** The mapping in a values file. Several documents are layers, as they are to Helm 4. */
export function parseValues(text: string, file: string, aliasBudget?: AliasBudget): Tree {
  const documents = parseDocuments(text, file, { round: true, lenient: true, aliasBudget });
  return documents.reduce<Tree>((merged, { value, origin }) => {
    if (!isRecord(value)) throw invalidAt(origin, "expected a mapping of names to values.");
    refuseEncrypted(value, file);
    return mergeValues(merged, value);
  }, {});
}

/** Helm would deploy the ciphertext as the password. SOPS leaves its checksum in every file that it encrypts. */
function refuseEncrypted(values: Tree, subject: string): void {
  const checksum = own(own(values, "sops"), "mac");
  if (typeof checksum !== "string" || !checksum.startsWith("ENC[")) return;
  const message = `${subject} is still encrypted with SOPS. Decrypt it in your program, and give the text as a secret layer of values: secret(execFileSync("sops", ["decrypt", file], { encoding: "utf8" })).`;
  throw new LongshoreError("CHART_VALUES_INVALID", message, { subject });
}

/** Moves secrecy from mappings down to what is in them, so that they merge like any other. */
function secretLeaves(value: unknown, hidden: boolean): unknown {
  if (isSecret(value)) return secretLeaves(value.reveal(), true);
  if (isPlainObject(value)) return mapValues(value, (item) => secretLeaves(item, hidden));
  return hidden && value !== undefined && value !== null ? secret(value) : value;
}

/** `over` laid on `base`. An `undefined` in it changes nothing, and a `null` stays for Helm to act on. */
export function mergeValues(base: Tree, over: Tree): Tree {
  const merged = new Map(Object.entries(base));
  for (const [key, value] of Object.entries(over)) {
    const below = merged.get(key);
    if (value !== undefined)
      merged.set(key, isTree(below) && isTree(value) ? mergeValues(below, value) : value);
  }
  return Object.fromEntries(merged);
}

/** Helm copies globals and imports to other places, so a secret is known by its text as well as by its place. */
function conceal(value: unknown, given: unknown, secrets: ReadonlySet<string>): unknown {
  if (isSecret(given) || (typeof value === "string" && secrets.has(value))) return secret(value);
  if (Array.isArray(value)) return value.map((item, index) => conceal(item, own(given, index), secrets));
  return isRecord(value) ? mapValues(value, (item, key) => conceal(item, own(given, key), secrets)) : value;
}

function secretStrings(value: unknown, hidden: boolean): string[] {
  if (isSecret(value)) return secretStrings(value.reveal(), true);
  if (typeof value === "string") return hidden && value !== "" ? [value] : [];
  const children = Array.isArray(value) || isPlainObject(value) ? Object.values(value) : [];
  return children.flatMap((child) => secretStrings(child, hidden));
}

function wrappedKeys(value: unknown, hidden: boolean): string[] {
  if (isSecret(value)) return wrappedKeys(value.reveal(), true);
  if (Array.isArray(value)) return value.flatMap((item) => wrappedKeys(item, hidden));
  if (!isPlainObject(value)) return [];
  return [...(hidden ? Object.keys(value) : []), ...wrappedKeys(Object.values(value), hidden)];
}

const isTree = (value: unknown): value is Tree => isPlainObject(value) && !isSecret(value);
