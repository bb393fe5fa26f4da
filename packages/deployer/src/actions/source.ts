import { abortable, is, isPlainObject, isSecret, LongshoreError, messageOf, secret } from "@longshore/core";
import {
  canonicalJson,
  isRecord,
  own,
  parseFieldPath,
  sameValue,
  throwIfAborted,
} from "@longshore/core/internal";
import { kindKey, type Manifest, toPlainJson } from "@longshore/kube";
import { type PreparedChart, prepareChart } from "../charts/prepare.js";
import {
  collectPaths,
  contentDigest,
  type FieldPaths,
  objectName,
  type Rendering,
} from "../charts/rendering.js";
import { findByContent, type SecretAnalysis, secretStrings } from "../charts/trace-secrets.js";
import { isHook, toHook, validHookObjects } from "../helm/hooks.js";
import { checkObject, loadManifests, objectsOf } from "../manifests/index.js";
import { isSecretKind } from "../objects/kinds.js";
import { redactableKeys, secretKeysOf } from "../objects/secret-keys.js";
import { redactableSecretData, secretPathsOf } from "../objects/secrets.js";
import { digestOf } from "../objects/target.js";
import { settingsOf, wantsHelmRecord } from "../spec/settings.js";
import type { ReleaseSettings, ReleaseSpec, Transform } from "../spec/spec.js";
import type { HistoryEntry } from "../storage/record.js";
import type { ReleaseRun } from "./run.js";

/** A spec whose files have been read. */
export type Source = {
  settings: ReleaseSettings;
  transform: Transform | undefined;
  helmRecord: boolean;
  /** Of every input of the render, except the cluster. */
  digest: string;
  /** A digest of where it has secrets, which `digest` does not cover. */
  analysis: string | undefined;
  /** The secrets in its settings. */
  secrets: string[];
} & ({ chart: PreparedChart } | { chart?: undefined; rendering: Rendering; found: SecretAnalysis });

/** Reads the manifests, or fetches the chart and its values. */
export async function loadSource(
  {
    config,
    release,
    kube,
    deadline,
    redactor,
  }: Pick<ReleaseRun, "config" | "release" | "kube" | "deadline" | "redactor">,
  spec: ReleaseSpec,
): Promise<Source> {
  deadline.checkpoint("load");
  const { signal } = kube;
  const { chart: location, values, skipSchemaValidation, manifests = [], transform, ...rest } = spec;
  const helmRecord = wantsHelmRecord(spec);
  const common = { settings: settingsOf(spec), transform, helmRecord, secrets: secretStrings(rest) };

  if (location === undefined) {
    const rendering = { objects: await loadManifests(manifests, { signal }), crds: [], hooks: [] };
    const found = findManifestSecrets([manifests].flat(), rendering);
    const { secrets, secretFields, secretKeys } = found;
    const places = secretKeys ? [secretFields, secretKeys] : secretFields;
    const analysis = secrets.length > 0 || secretKeys ? digestOf(canonicalJson(places)) : undefined;
    return { ...common, digest: contentDigest(rendering), analysis, rendering, found };
  }

  const { name, namespace } = release;
  const request = {
    chart: location,
    values,
    name,
    namespace,
    skipSchemaValidation,
    skipCrds: spec.crds === "skip",
  };
  const cluster = kube.stack?.earlier?.forCharts(kube.cluster) ?? kube.cluster;
  // The caller's provider may ignore the signal.
  const chart = await abortable(
    prepareChart(request, { ...config, cluster, signal, onEvent: kube.emit }),
    signal,
  );
  redactor.add(chart.values.layers);
  const { tree, wrappedKeys } = chart.values;
  const analysis = digestOf(
    canonicalJson([chart.replays, secretPathsOf(tree).sort(), ...[...wrappedKeys].sort()]),
  );
  return { ...common, digest: sourceDigest(chart.digest, helmRecord), analysis, chart };
}

const sourceDigest = (chart: string, helmRecord: boolean) => digestOf(`${chart} ${helmRecord}`);

/** Whether a revision was rendered from this source. */
export function isSourceOf({ digest, chart, helmRecord }: Source, { source }: HistoryEntry): boolean {
  return source === digest || (!!chart && source === sourceDigest(chart.formerDigest(), helmRecord));
}

/** Where manifests have a `secret()`. Every field of a manifest that is a secret as a whole is secret. */
function findManifestSecrets(sources: readonly unknown[], rendering: Rendering): SecretAnalysis {
  const secretKeys = secretKeysOf(sources).sort();
  const secrets = [...secretStrings(sources), ...redactableKeys(secretKeys)];
  if (secrets.length === 0 && secretKeys.length === 0) return { secrets, secretFields: {}, secretValues: [] };
  const fields = sources.flatMap((source, index): (readonly [string, string[]])[] => {
    const paths = secretPathsOf(source);
    if (paths.length === 0) return [];
    const objects = rendering.objects.filter(({ origin }) => origin.file.startsWith(`manifests[${index}]`));
    if (!isSecret(source)) {
      const isList = !isPlainObject(source) || "items" in source;
      if (isList)
        return Object.entries(findByContent({ ...rendering, objects }, secretStrings(source)).secretFields);
      return objects.map(({ object }) => [objectName(object), paths]);
    }
    // A YAML string may be wrapped only because it has a Secret. Its other objects are masked, but their exports stay plain.
    if (objects.some(({ object }) => isSecretKind(object)))
      return objects.map(({ object }) => [objectName(object), [""]]);
    return objects.map(({ object }) => {
      const { apiVersion, kind, metadata, ...body } = object;
      const { name, namespace, ...more } = metadata;
      const content = { ...body, metadata: more };
      // A short value, such as "TCP", is masked by its path alone.
      secrets.push(...secretStrings(content, true).filter((value) => value.length >= 6));
      return [objectName(object), secretPathsOf(content, (value) => typeof value !== "object")];
    });
  });
  return {
    secrets,
    secretFields: collectPaths(fields),
    secretValues: [],
    ...(secretKeys.length > 0 && { secretKeys }),
  };
}

/** A rendering after a caller's function, with the secrets that it put in. */
export interface Edited {
  rendering: Rendering;
  secrets: string[];
  secretKeys: string[];
  /** Where its objects hold secrets, given where those before the edit did. The paths follow a renamed object. */
  secretFields(before: FieldPaths): FieldPaths;
}

const unedited = (rendering: Rendering): Edited => ({
  rendering,
  secrets: [],
  secretKeys: [],
  secretFields: (before) => before,
});

/** Applies the spec's transform, if there is one. */
export async function applyTransform(
  run: Pick<ReleaseRun, "release" | "kube" | "redactor">,
  rendering: Rendering,
  transform: Transform | undefined,
): Promise<Edited> {
  if (!transform) return unedited(rendering);
  const { signal } = run.kube;
  return edit(run, rendering, "transform", async (objects) => {
    try {
      return (await abortable(Promise.resolve(transform(objects)), signal)) ?? objects;
    } catch (cause) {
      throwIfAborted(signal);
      const { subject } = run.release;
      const message = `The transform of ${subject} failed: ${messageOf(cause)}`;
      throw new LongshoreError("RELEASE_EXTENSION_FAILED", message, { subject, cause });
    }
  });
}

/** Applies the `afterRender` hooks. Undefined if they abort. */
export async function applyAfterRender(
  run: Pick<ReleaseRun, "release" | "redactor" | "extensions">,
  rendering: Rendering,
): Promise<Edited | undefined> {
  if (!run.extensions.has("afterRender")) return unedited(rendering);
  let abort: boolean | undefined;
  const edited = await edit(run, rendering, "afterRender", async (objects) => {
    const result = await run.extensions.call("afterRender", { objects });
    abort = result.abort;
    return result.objects ?? objects;
  });
  return abort ? undefined : edited;
}

/** Calls a caller's function with copies of the objects, and validates what it returns like any manifest. */
async function edit(
  { release: { subject }, redactor }: Pick<ReleaseRun, "release" | "redactor">,
  rendering: Rendering,
  editor: string,
  change: (objects: Manifest[]) => Promise<unknown>,
): Promise<Edited> {
  const hooks = rendering.hooks.map((hook) => ({ hook, objects: validHookObjects(hook) }));
  const given = [...rendering.objects, ...hooks.flatMap(({ objects }) => objects)];
  const origins = new Map(given.map(({ object, origin }) => [identify(object), origin]));
  const copies = structuredClone(given.map(({ object }) => object));
  const originals = new Map<unknown, Manifest>(given.map(({ object }, index) => [copies[index], object]));
  redactor.add(secret(redactableSecretData(copies)));

  const returned = await change(copies);
  if (!Array.isArray(returned)) {
    const message = `The ${editor} of ${subject} must return a list of objects, or nothing.`;
    throw new LongshoreError("RELEASE_EXTENSION_FAILED", message, { subject });
  }
  is.throwIfInvalid(`the ${editor} of ${subject}`, is.data(returned, "objects"));
  const secretKeys = secretKeysOf(returned);
  redactor.add([returned, secret(redactableKeys(secretKeys))]);
  const invalid = hooks.flatMap(({ hook, objects }) => (objects.length > 0 ? [] : hook));
  const result: Rendering = { ...rendering, objects: [], hooks: invalid };
  const fields: [string, string[]][] = [];
  const outputs: EditedObject[] = [];
  for (const [index, item] of (returned as unknown[]).entries()) {
    const origin = origins.get(identify(item)) ?? { file: `${editor}[${index}]` };
    const value = toPlainJson(item, origin.file);
    // Helm's annotations mean nothing outside a chart.
    if (rendering.context && isHook(value)) {
      const hook = await toHook({ object: checkObject(value, origin, { generated: true }), origin });
      if (hook) result.hooks.push(hook);
      outputs.push({ object: value as Manifest, original: originals.get(item) });
    } else {
      const objects = objectsOf({ value, origin });
      result.objects.push(...objects);
      outputs.push(...objects.map(({ object }) => ({ object, original: originals.get(item) })));
    }
    const paths = secretPathsOf(item);
    if (paths.length > 0 && isRecord(value) && isRecord(value.metadata))
      fields.push([objectName(value as Manifest), paths]);
  }
  const inputs = given.map(({ object }) => object);
  return {
    rendering: result,
    secrets: [...secretStrings(returned), ...redactableKeys(secretKeys)],
    secretKeys,
    secretFields: (before) =>
      collectPaths([...Object.entries(before), ...carryPaths(before, inputs, outputs), ...fields]),
  };
}

/** An object that a caller's function returned. `original` is known if it was edited in place. */
interface EditedObject {
  object: Manifest;
  original: Manifest | undefined;
}

/**
 * The secret paths of `inputs`, under the names that the objects have after an edit. A renamed copy gets those of the
 * object in whose position it is, and each path at which it has the same value as another object of its kind.
 */
function carryPaths(before: FieldPaths, inputs: readonly Manifest[], outputs: readonly EditedObject[]) {
  const oldNames = new Set(inputs.map(objectName));
  const newNames = new Set(outputs.map(({ object }) => objectName(object)));
  const withSecrets = inputs.filter((input) => objectName(input) in before);
  const pathsOf = (input: Manifest) => before[objectName(input)] ?? [];
  const valueAt = (object: Manifest, path: string) =>
    (parseFieldPath(path) ?? []).reduce<unknown>(
      (value, key) => (typeof key === "object" ? undefined : own(value, key)),
      object,
    );

  return outputs.map(({ object, original }, index): [string, string[]] => {
    const name = objectName(object);
    if (original) return [name, pathsOf(original)];
    if (oldNames.has(name)) return [name, []];
    const paths = withSecrets
      .filter((input) => kindKey(input) === kindKey(object))
      .flatMap((input) => {
        const gone = !newNames.has(objectName(input));
        if (gone && input === inputs[index]) return pathsOf(input);
        return pathsOf(input).filter(
          (path) => path === "" || sameValue(valueAt(input, path), valueAt(object, path)),
        );
      });
    return [name, paths];
  });
}

const identify = (object: unknown) =>
  isRecord(object) && isRecord(object.metadata)
    ? JSON.stringify([object.kind, object.metadata.namespace, object.metadata.name])
    : "";
