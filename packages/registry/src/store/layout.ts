import { type FileHandle, link, mkdir, readdir, readFile, rm, rmdir, stat } from "node:fs/promises";
import { dirname, join } from "node:path";
import { LongshoreError } from "@longshore/core";
import { isRecord, throwIfAborted } from "@longshore/core/internal";
import { parseJson } from "@longshore/net";
import { blobPath, isDigest } from "../oci/digest.js";
import { type Descriptor, manifestKinds } from "../oci/manifest.js";
import { claim, writeAtomically } from "./claim.js";
import { blocksOf, unless, type VerifiedFile } from "./files.js";
import {
  emptyIndex,
  type Entry,
  findOwned,
  isTooNew,
  LAYOUT_MARKER,
  type LayoutIndex,
  parseIndex,
  withEntry,
  withoutOwner,
} from "./layout-index.js";

type Signal = AbortSignal | undefined;

/** The index of the OCI layout in `dir`, or undefined if there is none yet. Anything else there is refused. */
export async function readLayout(dir: string): Promise<LayoutIndex | undefined> {
  const read = (name: string) => readFile(join(dir, name)).catch(unless("ENOENT"));
  const refuse = (fault: string) =>
    new LongshoreError(
      "REGISTRY_INVALID_LAYOUT",
      `${dir} was left untouched, since ${fault}. Choose another folder.`,
      { subject: dir },
    );
  const [marker, bytes] = await Promise.all([read("oci-layout"), read("index.json")]);
  const version = parseJson(marker ?? LAYOUT_MARKER);
  if (!isRecord(version) || version.imageLayoutVersion !== "1.0.0")
    throw refuse("it is not an OCI layout of version 1.0.0");
  const index = bytes && parseIndex(bytes);
  if (bytes && !index) throw refuse("its index.json is not an OCI index");
  if (index && isTooNew(index)) throw refuse("a newer release of Longshore wrote it");
  return index;
}

/** Adds an image and its files, and removes what only the image that it replaces used. */
export function addToLayout(
  dir: string,
  entry: Entry,
  files: readonly VerifiedFile[],
  signal: Signal,
): Promise<void> {
  return locked(dir, signal, async () => {
    const before = (await readLayout(dir)) ?? emptyIndex;
    for (const file of files) await place(dir, file, signal);
    await write(dir, "oci-layout", LAYOUT_MARKER, signal);
    await replaceIndex(dir, before, withEntry(before, entry), signal);
  });
}

/** Lets go of an owner's image. The layout itself goes with its last image. */
export async function removeFromLayout(dir: string, owner: string, signal: Signal): Promise<void> {
  const found = await readLayout(dir);
  if (!found || !findOwned(found, owner)) return;
  await locked(dir, signal, async () => {
    const before = (await readLayout(dir)) ?? emptyIndex;
    const after = withoutOwner(before, owner);
    await replaceIndex(dir, before, after, signal);
    if (after.manifests.length > 0) return;
    for (const name of ["index.json", "oci-layout"]) await rm(join(dir, name), { force: true });
    const blobs = join(dir, "blobs");
    for (const name of (await readdir(blobs).catch(unless("ENOENT"))) ?? [])
      await removeIfEmpty(join(blobs, name));
    await removeIfEmpty(blobs);
  });
  await removeIfEmpty(dir);
}

/** Whether an owner's image is listed, and all of its files are there at their full size. */
export async function layoutHolds(dir: string, owner: string, digest: string): Promise<boolean> {
  const entry = findOwned((await readLayout(dir)) ?? emptyIndex, owner);
  if (entry?.digest !== digest) return false;
  for (const { digest, size, optional } of (await reachable(dir, [entry])).values()) {
    const status = await stat(join(dir, blobPath(digest))).catch(unless("ENOENT"));
    if (status ? status.size !== size : !optional) return false;
  }
  return true;
}

const removeIfEmpty = (dir: string) => rmdir(dir).catch(() => undefined);

async function locked(dir: string, signal: Signal, work: () => Promise<void>): Promise<void> {
  const lock = await claim(join(dir, ".longshore-lock"), signal);
  await work().finally(() => lock.release());
}

const scratch = (dir: string) => join(dir, ".longshore-partial");

function write(dir: string, name: string, text: string, signal: Signal): Promise<void> {
  // Unlike a blob, an index that a power cut has spoilt could not be fetched again.
  const durably = (handle: FileHandle) => handle.writeFile(text).then(() => handle.datasync());
  return writeAtomically(join(dir, name), signal, durably, scratch(dir));
}

async function place(dir: string, file: VerifiedFile, signal: Signal): Promise<void> {
  const path = join(dir, blobPath(file.digest));
  const [there, ours] = await Promise.all([stat(path).catch(unless("ENOENT")), file.handle.stat()]);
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
    scratch(dir),
  );
}

async function replaceIndex(
  dir: string,
  before: LayoutIndex,
  after: LayoutIndex,
  signal: Signal,
): Promise<void> {
  await write(dir, "index.json", JSON.stringify(after), signal);
  const dropped = before.manifests.filter(
    ({ digest }) => !after.manifests.some((entry) => entry.digest === digest),
  );
  if (dropped.length === 0) return;
  const used = await reachable(dir, after.manifests);
  for (const digest of (await reachable(dir, dropped)).keys()) {
    if (!used.has(digest)) await rm(join(dir, blobPath(digest)), { force: true });
  }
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
    const json = parseJson((await readFile(join(dir, blobPath(digest))).catch(unless("ENOENT"))) ?? "");
    if (!isRecord(json)) return;
    for (const child of [json.manifests].flat()) await visit(child, true);
    for (const child of [json.config, json.layers, json.blobs].flat()) await visit(child, false);
  }
  for (const root of roots) await visit(root, true);
  return found;
}
