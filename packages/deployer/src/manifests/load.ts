import { readdir, stat } from "node:fs/promises";
import { join } from "node:path";
import { is, isSecret, LongshoreError, reveal } from "@longshore/core";
import { isRecord, mapConcurrent } from "@longshore/core/internal";
import { toPlainJson } from "@longshore/kube";
import type { AliasBudget } from "@longshore/yaml";
import { decodeText, isInline, readText, unreadable } from "@longshore/yaml/text";
import type { ManifestSource } from "../spec/spec.js";
import { objectsOf, type SourcedObject } from "./objects.js";

const OPEN_FILES = 16;

/** What the sources of one call share. */
interface LoadContext {
  signal?: AbortSignal;
  aliasBudget?: AliasBudget;
}

/** Reads and checks manifests, in the order given. The objects are fresh copies, with secrets revealed. */
export async function loadManifests(
  sources: ManifestSource | readonly ManifestSource[],
  { signal }: { signal?: AbortSignal } = {},
): Promise<SourcedObject[]> {
  const list: readonly unknown[] = Array.isArray(sources) ? sources : [sources];
  const context: LoadContext = { signal };
  const loaded = [];
  for (const [index, source] of list.entries())
    loaded.push(await load(source, `manifests[${index}]`, context));
  const objects = loaded.flat();
  if (objects.length > 0 || list.length === 0) return objects;
  // A failed `kustomize build > all.yaml` leaves an empty file, and going on would prune the whole release.
  const subject = list
    .map((source, index) =>
      typeof source === "string" && !isInline(source) ? source : `manifests[${index}]`,
    )
    .join(", ");
  const message = `There are no objects in ${subject}. If the release is to have none, give \`manifests: []\`.`;
  throw new LongshoreError("MANIFEST_EMPTY", message, { subject });
}

async function load(source: unknown, file: string, context: LoadContext): Promise<SourcedObject[]> {
  if (typeof source === "string" && !isInline(source)) {
    return loadFiles((await isFolder(source)) ? await listFolder(source, false) : [source], context);
  }
  if (isRecord(source) && "folder" in source && !("kind" in source)) {
    is.assert(file, source, is.object({ folder: is.nonEmptyString, recursive: is.boolean }, "folder"));
    return loadFiles(await listFolder(source.folder as string, source.recursive === true), context);
  }
  const given = isSecret(source) ? reveal(source) : source;
  if (typeof given === "string" || given instanceof Uint8Array)
    return parseManifests(decodeText(given, file), file, context);
  return objectsOf({ value: toPlainJson(given, file), origin: { file } });
}

/** The objects in a YAML or JSON text. */
export async function parseManifests(
  text: string,
  file: string,
  context: LoadContext = {},
): Promise<SourcedObject[]> {
  const { createAliasBudget, parseDocuments } = await import("@longshore/yaml");
  const aliasBudget = (context.aliasBudget ??= createAliasBudget());
  return parseDocuments(text, file, { aliasBudget }).flatMap(objectsOf);
}

async function loadFiles(files: readonly string[], context: LoadContext): Promise<SourcedObject[]> {
  const read = async (file: string) => parseManifests(await readText(file, context.signal), file, context);
  return (await mapConcurrent(files, OPEN_FILES, read)).flat();
}

async function isFolder(path: string): Promise<boolean> {
  try {
    return (await stat(path)).isDirectory();
  } catch (error) {
    throw unreadable(path, error);
  }
}

async function listFolder(folder: string, recursive: boolean): Promise<string[]> {
  const files = await findManifests(folder, recursive);
  if (files.length > 0) return files;
  // Going on with no objects would prune the whole release.
  const advice = recursive ? "" : " To look in its subfolders, give { folder, recursive: true }.";
  const message = `The folder ${folder} has no .yaml, .yml or .json files.${advice}`;
  throw new LongshoreError("MANIFEST_UNREADABLE", message, { subject: folder });
}

async function findManifests(folder: string, recursive: boolean): Promise<string[]> {
  const entries = await readdir(folder, { withFileTypes: true }).catch((error: unknown) => {
    throw unreadable(folder, error);
  });
  const found = [];
  for (const entry of entries.sort((a, b) => (a.name < b.name ? -1 : 1))) {
    const path = join(folder, entry.name);
    // Hidden entries are editors' locks, macOS's `._` files, `.git`, and the `..data` of a mounted ConfigMap.
    if (entry.name.startsWith(".")) continue;
    if (!entry.isDirectory() && /\.(ya?ml|json)$/i.test(path)) found.push([path]);
    else if (entry.isDirectory() && recursive) found.push(await findManifests(path, true));
  }
  return found.flat();
}
