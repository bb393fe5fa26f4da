import { lstat, realpath, rm } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { type ImageName, LongshoreError, type ResourceContext } from "@longshore/core";
import { ignoreCodes } from "@longshore/core/internal";
import type { Descriptor } from "../oci/manifest.js";
import { diskFailure, removeIfEmpty } from "./files.js";
import { isComplete, readLayout, removeFromLayout } from "./layout.js";
import { createdDepth, emptyIndex, findOwned, imageNameOf, listedName, ownersOf } from "./layout-index.js";
import { removePartial } from "./partial-file.js";
import { readTarIndex } from "./tar.js";

/** A resource's copy of an image: a tar, or an entry in a layout. */
export interface LocalCopy {
  /** With links resolved, so that the copy is deleted where it was written. */
  path: string;
  format: "layout" | "tar";
  /** Its key in the index's owners annotation. */
  owner: string;
  /** How many components of the path of the tar or of `index.json` did not exist before. Default: 1 or 2. */
  createdDepth?: number;
  /** The copy existed before the resource's creation. */
  adopted?: boolean;
}

type Context = Pick<ResourceContext, "stack" | "adopt">;

const lstatOrNothing = (path: string) => lstat(path).catch(ignoreCodes("ENOENT", "ENOTDIR"));
const defaultDepth = { tar: 1, layout: 2 };

/** Resolves the links in the part of an absolute path that exists. A tar's own name is never followed. */
export async function resolveLinks(path: string, format: LocalCopy["format"]): Promise<string> {
  const real = format === "layout" && (await realpath(path).catch(() => undefined));
  if (real || path === dirname(path)) return real || path;
  return join(await resolveLinks(dirname(path), "layout"), basename(path));
}

async function missingDepth(path: string): Promise<number> {
  return path === dirname(path) || (await lstatOrNothing(path)) ? 0 : 1 + (await missingDepth(dirname(path)));
}

/**
 * Looks at the place for a new copy, and writes nothing. An owner that is in the index already proves nothing, since
 * a retained copy has it too: the copy is then either `adopted`, or gets an owner that is still unused.
 */
export async function prepareCopy(wanted: LocalCopy, name: ImageName, context: Context): Promise<LocalCopy> {
  const { path, format } = wanted;
  const prepare = format === "tar" ? prepareTar(wanted, name, context) : prepareLayout(wanted, name);
  const { createdDepth, ...copy } = await prepare.catch(diskFailure(path, '"to"'));
  return createdDepth === defaultDepth[format] ? copy : { ...copy, createdDepth };
}

async function prepareLayout(wanted: LocalCopy, name: ImageName): Promise<LocalCopy> {
  // In this order, since another resource may be creating the layout.
  const missing = await missingDepth(join(wanted.path, "index.json"));
  const index = (await readLayout(wanted.path)) ?? emptyIndex;
  const copy = { ...wanted, createdDepth: Math.max(missing, createdDepth(index)) };
  for (let count = 1; ; count++) {
    const owner = count === 1 ? wanted.owner : `${wanted.owner}#${count}`;
    const entry = findOwned(index, owner);
    if (!entry) return { ...copy, owner };
    if (imageNameOf(entry) === listedName(name)) return { ...copy, owner, adopted: true };
  }
}

async function prepareTar(wanted: LocalCopy, name: ImageName, { stack, adopt }: Context): Promise<LocalCopy> {
  const { path } = wanted;
  const file = await lstatOrNothing(path);
  // An empty file is a placeholder, as from mktemp. What is not a file is refused by the pull.
  if (!file?.isFile() || file.size === 0) return { ...wanted, createdDepth: await missingDepth(path) };
  const [entry] = (await readTarIndex(path))?.manifests ?? [];
  // Under another id, the same image in the same stack is a rename.
  const isRenamed = (owner: string) =>
    owner.startsWith(`${stack}/`) && entry && imageNameOf(entry) === listedName(name);
  const owner = entry && ownersOf(entry).find((owner) => owner === wanted.owner || isRenamed(owner));
  if (owner || adopt) return { ...wanted, owner: owner ?? wanted.owner, createdDepth: 0, adopted: true };
  const message = `${path} already exists, and is not this resource's tar. Remove it, point "to" elsewhere, or set adopt to replace it. If the resource was renamed, set formerId.`;
  throw new LongshoreError("STACK_ALREADY_EXISTS", message, { subject: path });
}

/** The copy's entry in its index, if it has one. */
export async function findEntry({ path, format, owner }: LocalCopy): Promise<Descriptor | undefined> {
  const readTar = async () => ((await lstatOrNothing(path))?.isFile() ? readTarIndex(path) : undefined);
  const index = await (format === "tar" ? readTar() : readLayout(path)).catch(diskFailure(path, '"to"'));
  return index && findOwned(index, owner);
}

/** Whether no file of the copy is missing or cut short. */
export async function isIntact(copy: LocalCopy, entry: Descriptor, tarSize?: number): Promise<boolean> {
  const { path, format } = copy;
  const checkTar = async () => (await lstatOrNothing(path))?.size === tarSize;
  return (format === "tar" ? checkTar() : isComplete(path, entry)).catch(diskFailure(path, '"to"'));
}

/**
 * Removes the copy, the locks and temporary files of a killed process, and the directories that were created for it
 * once they are empty. With `leftoversOnly` a finished copy stays.
 */
export async function removeCopy(
  copy: LocalCopy,
  { signal, leftoversOnly }: { signal: AbortSignal; leftoversOnly?: boolean },
): Promise<void> {
  const { path, format, owner, createdDepth: depth = defaultDepth[format] } = copy;
  try {
    if (format === "layout") {
      const created = await removeFromLayout(path, leftoversOnly ? undefined : owner, { depth, signal });
      return await removeEmptyFolders(path, created - 1);
    }
    await removePartial(`${path}.partial`);
    if (!leftoversOnly && (await findEntry(copy))) await rm(path, { force: true });
    await removeEmptyFolders(dirname(path), depth - 1);
  } catch (error) {
    diskFailure(path, '"to"')(error);
  }
}

async function removeEmptyFolders(deepest: string, count: number): Promise<void> {
  for (let dir = deepest; count-- > 0 && dir !== dirname(dir); dir = dirname(dir)) await removeIfEmpty(dir);
}
