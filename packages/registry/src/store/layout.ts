import { type FileHandle, link, mkdir, readdir, readFile, rm, stat } from "node:fs/promises";
import { dirname, join } from "node:path";
import { LongshoreError } from "@longshore/core";
import { ignoreCodes, isRecord, throwIfAborted } from "@longshore/core/internal";
import { parseJson } from "@longshore/net";
import { blobPath, isDigest } from "../oci/digest.js";
import { type Descriptor, manifestKinds } from "../oci/manifest.js";
import { lockPartial, removePartial, writeAtomically } from "./partial-file.js";
import { blocksOf, removeIfEmpty, type VerifiedFile } from "./files.js";
import {
  createdDepth,
  emptyIndex,
  type LayoutEntry,
  findOwned,
  isTooNew,
  LAYOUT_MARKER,
  type LayoutIndex,
  parseIndex,
  withCreatedDepth,
  withEntry,
  withoutOwner,
} from "./layout-index.js";

type Signal = AbortSignal | undefined;

const LOCK = ".longshore-lock";
const PARTIAL = ".longshore-partial";
/** Lists the blobs that a change is about to add or remove, so that none is left unlisted if it is killed. */
const JOURNAL = ".longshore-journal";

function invalidLayout(dir: string, reason: string): LongshoreError {
  const message = `${dir} was left untouched, since ${reason}. Choose another directory.`;
  return new LongshoreError("REGISTRY_INVALID_LAYOUT", message, { subject: dir });
}

/** The index of the OCI layout in `dir`, or undefined if there is none yet. Anything else there is refused. */
export async function readLayout(dir: string): Promise<LayoutIndex | undefined> {
  const read = (name: string) => readFile(join(dir, name)).catch(ignoreCodes("ENOENT"));
  const refuse = (reason: string) => invalidLayout(dir, reason);
  const [marker, bytes] = await Promise.all([read("oci-layout"), read("index.json")]);
  const version = parseJson(marker ?? LAYOUT_MARKER);
  if (!isRecord(version) || version.imageLayoutVersion !== "1.0.0")
    throw refuse("it is not an OCI layout of version 1.0.0");
  const index = bytes && parseIndex(bytes);
  if (bytes && !index) throw refuse("its index.json is not an OCI index");
  if (index && isTooNew(index)) throw refuse("a newer release of Longshore wrote it");
  return index;
}

/**
 * Adds an image and its files, and removes the blobs that only the image it replaces used. `depth` is how much of
 * the layout's path a resource found missing, as in {@link createdDepth}.
 */
export function addToLayout(
  dir: string,
  entry: LayoutEntry,
  files: readonly VerifiedFile[],
  { depth = 0, signal }: { depth?: number; signal: Signal },
): Promise<void> {
  return withLock(dir, signal, async (before = emptyIndex) => {
    const after = withCreatedDepth(withEntry(before, entry), Math.max(depth, createdDepth(before)));
    const absent = await Promise.all(
      files.map(async ({ digest }) => ((await statBlob(dir, digest)) ? [] : digest)),
    );
    await writeJournal(dir, [...absent.flat(), ...(await droppedBlobs(dir, before, after))], signal);
    for (const file of files) await place(dir, file, signal);
    await write(dir, "oci-layout", LAYOUT_MARKER, signal);
    await write(dir, "index.json", JSON.stringify(after), signal);
  });
}

/**
 * Removes an owner's image, if one is given, and whatever a killed process left. The layout goes with its last
 * image if resources created it. Gives the layout's {@link createdDepth}, or 0 if it stays.
 */
export async function removeFromLayout(
  dir: string,
  owner: string | undefined,
  { depth = 2, signal }: { depth?: number; signal?: Signal } = {},
): Promise<number> {
  const names = await readdir(dir).catch(ignoreCodes("ENOENT", "ENOTDIR"));
  if (!names) return depth;
  const owns = (index: LayoutIndex) => owner !== undefined && findOwned(index, owner) !== undefined;
  const found = (await readLayout(dir)) ?? emptyIndex;
  const hasLeftovers = [LOCK, PARTIAL, JOURNAL].some((name) => names.includes(name));
  if (found.manifests.length > 0 && !owns(found) && !hasLeftovers) return 0;

  return withLock(dir, signal, async (before) => {
    const created = Math.max(depth, createdDepth(before));
    let after = before ?? emptyIndex;
    if (before && owner !== undefined && owns(before)) {
      after = withCreatedDepth(withoutOwner(before, owner), created);
      await writeJournal(dir, await droppedBlobs(dir, before, after), signal);
      await write(dir, "index.json", JSON.stringify(after), signal);
      await recover(dir);
    }
    if (after.manifests.length > 0 || created === 0) return 0;
    for (const name of ["index.json", "oci-layout"]) await rm(join(dir, name), { force: true });
    const blobs = join(dir, "blobs");
    for (const name of (await readdir(blobs).catch(ignoreCodes("ENOENT"))) ?? [])
      await removeIfEmpty(join(blobs, name));
    await removeIfEmpty(blobs);
    return created;
  });
}

/** Whether all the files of a listed image are there at their full size. */
export async function isComplete(dir: string, entry: Descriptor): Promise<boolean> {
  for (const { digest, size, optional } of (await reachable(dir, [entry])).values()) {
    const status = await statBlob(dir, digest);
    if (status ? status.size !== size : !optional) return false;
  }
  return true;
}

const statBlob = (dir: string, digest: string) =>
  stat(join(dir, blobPath(digest))).catch(ignoreCodes("ENOENT"));

async function withLock<T>(
  dir: string,
  signal: Signal,
  change: (index: LayoutIndex | undefined) => Promise<T>,
): Promise<T> {
  const lock = await lockPartial(join(dir, LOCK), signal);
  try {
    await recover(dir);
    return await change(await readLayout(dir)).finally(() => recover(dir));
  } finally {
    await lock.release();
  }
}

async function writeJournal(dir: string, digests: readonly string[], signal: Signal): Promise<void> {
  if (digests.length === 0) return;
  const journal = JSON.stringify({ version: 1, digests });
  await writeAtomically(
    join(dir, JOURNAL),
    signal,
    (handle) => handle.writeFile(journal),
    join(dir, PARTIAL),
  );
}

/** Ends a change, however far it got: removes the journal's blobs that the index does not refer to. */
async function recover(dir: string): Promise<void> {
  await removePartial(join(dir, PARTIAL));
  const bytes = await readFile(join(dir, JOURNAL)).catch(ignoreCodes("ENOENT"));
  if (!bytes) return;
  const journal = parseJson(bytes);
  const { version, digests } = isRecord(journal) ? journal : {};
  if (Number(version) > 1) throw invalidLayout(dir, "a newer release of Longshore is changing it");
  const used = await reachable(dir, (await readLayout(dir))?.manifests ?? []);
  for (const digest of [digests].flat().filter(isDigest)) {
    if (!used.has(digest)) await rm(join(dir, blobPath(digest)), { force: true });
  }
  await rm(join(dir, JOURNAL));
}

/** The blobs of the images that `after` no longer lists. Other images may still use some. */
async function droppedBlobs(dir: string, before: LayoutIndex, after: LayoutIndex): Promise<string[]> {
  const listed = new Set(after.manifests.map(({ digest }) => digest));
  const dropped = before.manifests.filter(({ digest }) => !listed.has(digest));
  return [...(await reachable(dir, dropped)).keys()];
}

function write(dir: string, name: string, text: string, signal: Signal): Promise<void> {
  // Unlike a blob, an index that a power cut has corrupted could not be fetched again.
  const durably = (handle: FileHandle) => handle.writeFile(text).then(() => handle.datasync());
  return writeAtomically(join(dir, name), signal, durably, join(dir, PARTIAL));
}

async function place(dir: string, file: VerifiedFile, signal: Signal): Promise<void> {
  const path = join(dir, blobPath(file.digest));
  const [there, ours] = await Promise.all([stat(path).catch(ignoreCodes("ENOENT")), file.handle.stat()]);
  if (there?.ino === ours.ino && there.dev === ours.dev) return;
  if (!there) {
    await mkdir(dirname(path), { recursive: true });
    // Linking fails across file systems, on some kinds of them, and if the cache has evicted the name.
    if (
      await link(file.path, path).then(
        () => true,
        () => false,
      )
    )
      return;
  }
  await writeAtomically(
    path,
    signal,
    async (handle) => {
      for await (const block of blocksOf(file.handle, 0, file.size)) {
        throwIfAborted(signal);
        await handle.writeFile(block);
      }
    },
    join(dir, PARTIAL),
  );
}

interface Reached {
  digest: string;
  size: unknown;
  /** An index's entry of an unknown type, which a pull may have left out. */
  optional: boolean;
}

/** All that `roots` refer to. It is lenient, since other tools write to a layout too and their blobs must be kept. */
async function reachable(dir: string, roots: readonly unknown[]): Promise<Map<string, Reached>> {
  const found = new Map<string, Reached>();
  async function visit(descriptor: unknown, listed: boolean): Promise<void> {
    const { digest, size, mediaType } = (isRecord(descriptor) ? descriptor : {}) as Partial<Descriptor>;
    if (!isDigest(digest) || found.has(digest)) return;
    const known = manifestKinds.has(mediaType ?? "");
    found.set(digest, { digest, size, optional: listed && !known });
    if (!listed || !(known || mediaType?.endsWith("json"))) return;
    const json = parseJson((await readFile(join(dir, blobPath(digest))).catch(ignoreCodes("ENOENT"))) ?? "");
    if (!isRecord(json)) return;
    for (const child of [json.manifests].flat()) await visit(child, true);
    for (const child of [json.config, json.layers, json.blobs].flat()) await visit(child, false);
  }
  for (const root of roots) await visit(root, true);
  return found;
}
