// Finds what a chart derives from a `secret()`, through whatever function: the chart is rendered again with a stand-in
// for each secret and the same randomness, and every field that comes out otherwise depends on one.
import { createRedactor, isPlainObject, isSecret, type Json, secret } from "@longshore/core";
import { groupBy, isRecord, joinPath, MASK, mapValues, own, sameValue } from "@longshore/core/internal";
import {
  type Leaf,
  maskDerivedSecrets,
  maskDifferences,
  type Replace,
  standIn,
  withStandIns,
} from "@longshore/helm/internal";
import type { Manifest } from "@longshore/kube";
import type { SourcedObject } from "../manifests/index.js";
import { redactableSecretData, secretPathsOf } from "../objects/secrets.js";
import {
  ignoreRenderFailure,
  mentions,
  type PreparedChart,
  type ReleaseFlags,
  type RenderedChart,
} from "./prepare.js";
import { secretValueKeys } from "./public-words.js";
import {
  allObjects,
  collectPaths,
  type FieldPaths,
  objectName,
  type Rendering,
  type View,
} from "./rendering.js";

/** Where a rendering holds secrets. */
export interface SecretAnalysis {
  /** The strings to mask in events, errors and diffs. */
  secrets: readonly string[];
  secretFields: FieldPaths;
  /** Paths into the rendering's `context`. */
  secretValues: readonly string[];
  /** The keys of mappings that are a secret, or are made from one. */
  secretKeys?: readonly string[];
  /** The chart's notes, if a secret changes them. */
  maskedNotes?: string;
}

/** The redactor finds a shorter secret only where it is a whole string, so a part of one is masked by its path. */
const MIN_PART_LENGTH = 6;

/** The strings and numbers inside each `secret()` of a tree. */
export function secretStrings(tree: unknown, hidden = false): string[] {
  if (isSecret(tree)) return secretStrings(tree.reveal(), true);
  if (Array.isArray(tree) || isPlainObject(tree))
    return Object.values(tree).flatMap((item) => secretStrings(item, hidden));
  if (!hidden || tree === "") return [];
  if (tree instanceof Uint8Array) return [Buffer.from(tree).toString()];
  return typeof tree === "string" || typeof tree === "number" || typeof tree === "bigint"
    ? [String(tree)]
    : [];
}

/** Finds secrets by their content, for a rendering that cannot be replayed. It misses what a function has changed. */
export function findByContent(rendering: Rendering, secrets: readonly string[]): SecretAnalysis {
  if (secrets.length === 0) return { secrets, secretFields: {}, secretValues: [] };
  const { contains } = createRedactor(secret(secrets));
  const paths = (tree: unknown) =>
    secretPathsOf(tree, (value) => typeof value === "string" && contains(value));
  const secretFields = collectPaths(
    allObjects(rendering).map(({ object }) => [objectName(object), paths(object)]),
  );
  // The quotes keep a short secret from matching a whole key, such as `name`.
  const secretKeys = [...keysIn(allObjects(rendering).map(({ object }) => object))].filter((key) =>
    contains(`"${key}"`),
  );
  return { secrets, secretFields, secretValues: paths(rendering.context), secretKeys };
}

function keysIn(tree: unknown, keys = new Set<string>()): Set<string> {
  if (isRecord(tree)) for (const key of Object.keys(tree)) keys.add(key);
  if (isRecord(tree) || Array.isArray(tree)) for (const item of Object.values(tree)) keysIn(item, keys);
  return keys;
}

/** The secrets in a chart's values, with the keys that are secret and long enough to be masked wherever they appear. */
export function givenSecrets(chart: PreparedChart): string[] {
  const keys = secretValueKeys(chart).filter(({ length }) => length >= MIN_PART_LENGTH);
  return [...secretStrings(chart.values.layers), ...keys];
}

/** Where a chart's output holds the secrets of its values, anything made from them, or data of a Secret that it looked up. */
export async function traceSecrets(chart: PreparedChart, real: RenderedChart): Promise<SecretAnalysis> {
  const secrets = [...givenSecrets(chart), ...lookedUpSecrets(real)];
  const given = secretPathsOf({ Values: chart.values.tree });
  if (given.length === 0 && lookedUpValues(real).length === 0)
    return { secrets, secretFields: {}, secretValues: [] };

  const other = real.recording && (await renderWithStandIns(chart, real));
  if (!other) {
    const found = findByContent(real, secrets);
    const secretValues = [...given, ...found.secretValues];
    if (!real.recording) return { ...found, secretValues };
    // The chart refuses every stand-in, so any field may depend on a secret.
    const whole = allObjects(real).map(({ object }) => [objectName(object), [""]] as const);
    const secretFields = collectPaths([...Object.entries(found.secretFields), ...whole]);
    return { ...found, secretFields, secretValues, maskedNotes: real.notes && MASK };
  }

  const derived = new Set<string>();
  const secretKeys = new Set<string>();
  function compare(value: unknown, standIn: unknown, path = ""): string[] {
    if (sameValue(value, standIn)) return [];
    if (Array.isArray(value) && value.length > 0)
      return value.flatMap((item, index) => compare(item, own(standIn, index), joinPath(path, index)));
    if (isRecord(value)) {
      for (const key of renamedKeys(value, standIn)) {
        secretKeys.add(key);
        if (key.length >= MIN_PART_LENGTH) derived.add(key);
      }
      return Object.entries(value).flatMap(([key, item]) =>
        compare(item, own(standIn, key), joinPath(path, key)),
      );
    }
    if (typeof value === "string") {
      const { parts } = maskDifferences(value, typeof standIn === "string" ? standIn : "");
      for (const part of parts) if (part.length >= MIN_PART_LENGTH) derived.add(part);
    }
    return [path];
  }

  // A secret may be part of a name, so objects are paired by their place in their template.
  const byTemplate = (rendering: Rendering) =>
    groupBy(allObjects(rendering), ({ object, origin }: SourcedObject) => `${origin.file} ${object.kind}`);
  const standIns = byTemplate(other);
  const fields = [...byTemplate(real)].flatMap(([template, objects]) =>
    objects.map(({ object }, index) => {
      const { apiVersion, kind } = object;
      return [
        objectName(object),
        compare(object, standIns.get(template)?.[index]?.object ?? { apiVersion, kind }),
      ] as const;
    }),
  );
  const secretValues = [...new Set([...given, ...compare(real.context, other.context)])];
  return {
    secrets: [...new Set([...secrets, ...derived])],
    secretFields: collectPaths(fields),
    secretValues,
    ...(secretKeys.size > 0 && { secretKeys: [...secretKeys] }),
    ...(real.notes !== other.notes && { maskedNotes: maskDifferences(real.notes, other.notes).masked }),
  };
}

/** The keys in whose place the render with stand-ins has others. A key that only comes or goes is the chart's own. */
function renamedKeys(value: Record<string, unknown>, standIn: unknown): string[] {
  if (!isRecord(standIn) || Object.keys(standIn).every((key) => Object.hasOwn(value, key))) return [];
  return Object.keys(value).filter((key) => !Object.hasOwn(standIn, key));
}

/** The values of looked-up Secrets that the output contains. */
function lookedUpSecrets({ recording, manifest, hooks, notes }: RenderedChart): string[] {
  const found = Object.values(recording?.lookup ?? {}).filter(isRecord) as Manifest[];
  const output = [manifest, notes, ...hooks.map((hook) => hook.manifest)];
  return redactableSecretData(found).filter((value) => output.some(createRedactor(secret(value)).contains));
}

/** The most renders to spend on finding which secrets a chart validates. */
const MAX_REFINEMENTS = 16;

/** A chart may validate its values, so each attempt changes less than the one before. Undefined if all fail. */
async function renderWithStandIns(
  chart: PreparedChart,
  real: RenderedChart,
): Promise<RenderedChart | undefined> {
  const given = new Set<Leaf>();
  valuesWithStandIns(chart, (leaf) => {
    given.add(leaf);
    return leaf;
  });
  const leaves = [...new Set([...given, ...lookedUpValues(real)])];
  const render = (replace: Replace) =>
    chart
      .render(real.release, { ...standInOptions(chart, replace), replay: real.recording, offline: true })
      .catch(ignoreRenderFailure);

  // A number or a word from the chart's own files is one of a few allowed choices, and hides nothing.
  const isChoice = (leaf: Leaf) => typeof leaf === "number" || mentions(chart, leaf);
  const keepPrefix: Replace = (leaf) =>
    isChoice(leaf) ? leaf : standIn(leaf, Math.floor(String(leaf).length / 2));
  const attempts: Replace[] = [standIn, (leaf) => (isChoice(leaf) ? leaf : standIn(leaf)), keepPrefix];
  // A chart may parse what it looks up, such as the key of its CA.
  if (leaves.length > given.size) attempts.push((leaf) => (given.has(leaf) ? keepPrefix(leaf) : leaf));

  for (const attempt of attempts) {
    let rendered = await render(attempt);
    if (!rendered) continue;
    // Bisect, so that only the secrets that the chart validates keep the weaker stand-in.
    let weak = leaves.filter((leaf) => attempt(leaf) !== standIn(leaf));
    const groups = halves(weak);
    for (let count = 0; count < MAX_REFINEMENTS; count++) {
      const group = groups.shift();
      if (!group) break;
      const rest = weak.filter((leaf) => !group.includes(leaf));
      const stronger = await render((leaf) => (rest.includes(leaf) ? attempt(leaf) : standIn(leaf)));
      if (stronger) [rendered, weak] = [stronger, rest];
      else groups.push(...halves(group));
    }
    return rendered;
  }
  return undefined;
}

function halves<T>(items: readonly T[]): T[][] {
  const middle = Math.floor(items.length / 2);
  return middle === 0 ? [] : [items.slice(0, middle), items.slice(middle)];
}

/** An error of a render, without anything that the chart derived from a secret. */
export async function maskRenderError(
  chart: PreparedChart,
  release: ReleaseFlags,
  error: unknown,
): Promise<unknown> {
  if (!chart.replays) return error;
  return maskDerivedSecrets(error, chart.chart.metadata, chart.values.tree, () =>
    chart.render(release, standInOptions(chart, standIn)),
  );
}

/** The options of a render in which the secret values, and the data of looked-up Secrets, are replaced. */
function standInOptions(chart: PreparedChart, replace: Replace) {
  const view: View = (kind, key, found) =>
    kind === "lookup" ? replaceSecretData(key, found, replace) : found;
  return { values: valuesWithStandIns(chart, replace), view };
}

/** The decoded data of every Secret that a render looked up. */
function lookedUpValues({ recording }: RenderedChart): Leaf[] {
  const values: Leaf[] = [];
  for (const [key, found] of Object.entries(recording?.lookup ?? {}))
    replaceSecretData(key, found, (leaf) => {
      values.push(leaf);
      return leaf;
    });
  return values;
}

/** The answer to a lookup, with each value replaced if it is a Secret or a list of them. */
function replaceSecretData(key: string, found: Json, replace: Replace): Json {
  const [apiVersion, kind] = JSON.parse(key) as string[];
  if (apiVersion !== "v1" || kind !== "Secret") return found;
  function replaceValue(encoded: unknown): unknown {
    const plain = Buffer.from(String(encoded), "base64").toString();
    const other = plain && String(replace(plain));
    return other === plain ? encoded : Buffer.from(other).toString("base64");
  }
  function visit(object: unknown): unknown {
    if (!isRecord(object)) return object;
    if (Array.isArray(object.items)) return { ...object, items: object.items.map(visit) };
    return isRecord(object.data) ? { ...object, data: mapValues(object.data, replaceValue) } : object;
  }
  return visit(found) as Json;
}

/** The chart's values with each secret replaced, and each key that is one. */
function valuesWithStandIns(chart: PreparedChart, replace: Replace): Record<string, unknown> {
  const values = withStandIns(chart.values.tree, replace);
  const secretKeys = new Set(secretValueKeys(chart));
  function rename(value: unknown): unknown {
    if (Array.isArray(value)) return value.map(rename);
    if (!isPlainObject(value)) return value;
    return Object.fromEntries(
      Object.entries(value).map(([key, item]) => [secretKeys.has(key) ? replace(key) : key, rename(item)]),
    );
  }
  return rename(values) as Record<string, unknown>;
}
