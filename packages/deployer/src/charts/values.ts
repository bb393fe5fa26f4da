import { invalidInput, isPlainObject, isSecret, secret, type Secret } from "@longshore/core";
import { isRecord, mapValues, secretTexts } from "@longshore/core/internal";
import { toPlainJson } from "@longshore/kube";
import { decodeText, invalidAt, isInline, readText } from "@longshore/yaml/text";

/**
 * One layer of values: an object, with secrets anywhere in it, or a string. A string is YAML or JSON if it has a
 * line break or starts with `{`, and otherwise the path of a file. Of a secret layer, every value is secret.
 */
export type ValuesSource = string | Record<string, unknown> | Secret<string | Record<string, unknown>>;

/** Layers of values. Later ones win, mappings merge, lists do not, and `null` removes a default of the chart. */
export type Values = ValuesSource | readonly ValuesSource[];

type Tree = Record<string, unknown>;

/** The caller's layers as one. */
export interface MergedValues {
  /** JSON, with secrets revealed. */
  plain: Tree;
  /** The texts to keep out of errors, those of overridden layers included. */
  secrets: string[];
  /** Wraps the secrets again in a tree that Helm derived from `plain`. */
  conceal(values: Tree): Tree;
}

/** Reads and merges layers of values. */
export async function loadValues(values: Values = [], signal?: AbortSignal): Promise<MergedValues> {
  const sources: readonly unknown[] = Array.isArray(values) ? values : [values];
  const layers: Tree[] = [];
  for (const [index, source] of sources.entries()) {
    layers.push(await readLayer(source, Array.isArray(values) ? `values[${index}]` : "values", signal));
  }
  const merged = layers.reduce(mergeValues, {});
  const secrets = secretTexts(layers).filter((text) => text !== "");
  return {
    plain: toPlainJson(merged, "values") as Tree,
    secrets,
    conceal: (tree) => conceal(tree, merged, new Set(secrets)) as Tree,
  };
}

async function readLayer(source: unknown, name: string, signal?: AbortSignal): Promise<Tree> {
  const hidden = isSecret(source);
  let layer = hidden ? source.reveal() : source;
  if (typeof layer === "string") {
    const inline = hidden || isInline(layer);
    layer = await (inline
      ? parseValues(decodeText(layer, name), name)
      : parseValues(await readText(layer, signal), layer));
  }
  if (isPlainObject(layer)) return secretLeaves(layer, hidden) as Tree;
  throw invalidInput(name, [{ path: "", message: "expected an object, the path of a file, or YAML text" }]);
}

/** The mapping in a values file. Several documents are layers, as they are to Helm 4. */
export async function parseValues(text: string, file: string): Promise<Tree> {
  const { parseDocuments } = await import("@longshore/yaml");
  return parseDocuments(text, file, { round: true }).reduce<Tree>((merged, { value, origin }) => {
    if (!isRecord(value)) throw invalidAt(origin, "expected a mapping of names to values.");
    return mergeValues(merged, value);
  }, {});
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

/** What is left of coalesced values without the caller's: the defaults that subcharts added. */
export function withoutGiven(coalesced: Tree, given: Tree, globals = given.global): Tree {
  const kept = Object.entries(coalesced).flatMap(([key, value]): [string, unknown][] => {
    const over = key === "global" ? globals : own(given, key);
    if (!isRecord(value)) return over === undefined ? [[key, value]] : [];
    const rest = withoutGiven(value, isRecord(over) ? over : {}, globals);
    return over === undefined || Object.keys(rest).length > 0 ? [[key, rest]] : [];
  });
  return Object.fromEntries(kept);
}

/** Helm copies globals and imports to other places, so a secret is known by its text as well as by its place. */
function conceal(value: unknown, given: unknown, texts: ReadonlySet<string>): unknown {
  if (isSecret(given) || (typeof value === "string" && texts.has(value))) return secret(value);
  if (Array.isArray(value)) return value.map((item, index) => conceal(item, own(given, index), texts));
  return isRecord(value) ? mapValues(value, (item, key) => conceal(item, own(given, key), texts)) : value;
}

const isTree = (value: unknown): value is Tree => isPlainObject(value) && !isSecret(value);

function own(tree: unknown, key: string | number): unknown {
  return typeof tree === "object" && tree !== null && Object.hasOwn(tree, key)
    ? (tree as Tree)[key]
    : undefined;
}
