import { is, isSecret, LongshoreError, reveal } from "@longshore/core";
import { isRecord } from "@longshore/core/internal";
import { toPlainJson } from "@longshore/kube";
import { type AliasBudget, createAliasBudget, parseDocuments } from "@longshore/yaml";
import { decodeText, isInline } from "@longshore/yaml/text";
import type { ManifestSource } from "../spec/spec.js";
import { objectsOf, type SourcedObject } from "./objects.js";
import { isUrl, type ManifestText, readFolder, readLocation } from "./sources.js";

/** Reads and checks manifests, in the order given. The objects are fresh copies, with secrets revealed. */
export async function loadManifests(
  sources: ManifestSource | readonly ManifestSource[],
  { signal }: { signal?: AbortSignal } = {},
): Promise<SourcedObject[]> {
  const list: readonly unknown[] = Array.isArray(sources) ? sources : [sources];
  const aliasBudget = createAliasBudget();
  const loaded = [];
  for (const [index, source] of list.entries()) {
    const file = `manifests[${index}]`;
    const files = await readSource(source, file, signal);
    if (files) for (const one of files) loaded.push(parse(one, aliasBudget));
    else loaded.push(objectsOf({ value: toPlainJson(reveal(source), file), origin: { file } }));
  }
  const objects = loaded.flat();
  if (objects.length > 0 || list.length === 0) return objects;
  // A failed `kustomize build > all.yaml` leaves an empty file, and going on would prune the whole release.
  const subject = list
    .map((source, index) =>
      typeof source === "string" && !isInline(source) && !isUrl(source) ? source : `manifests[${index}]`,
    )
    .join(", ");
  const message = `There are no objects in ${subject}. If the release is to have none, give \`manifests: []\`.`;
  throw new LongshoreError("MANIFEST_EMPTY", message, { subject });
}

/** Undefined for a source that is an object already. */
async function readSource(
  source: unknown,
  file: string,
  signal?: AbortSignal,
): Promise<ManifestText[] | undefined> {
  if (isRecord(source) && "folder" in source && !("kind" in source)) {
    is.assert(file, source, is.object({ folder: is.nonEmptyString, recursive: is.boolean }, "folder"));
    return readFolder(source.folder as string, source.recursive === true, signal);
  }
  const given = reveal(source);
  if (typeof given === "string" && (isSecret(source) ? isUrl(given) : !isInline(given)))
    return readLocation(given, signal);
  return typeof given === "string" || given instanceof Uint8Array
    ? [{ file, text: decodeText(given, file) }]
    : undefined;
}

/** The objects in a YAML or JSON text. */
export function parseManifests(text: string, file: string): Promise<SourcedObject[]> {
  return Promise.resolve().then(() => parse({ text, file }));
}

const parse = ({ text, file }: ManifestText, aliasBudget?: AliasBudget) =>
  parseDocuments(text, file, { aliasBudget }).flatMap(objectsOf);
