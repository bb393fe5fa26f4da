import { lstat } from "node:fs/promises";
import { join, resolve } from "node:path";
import { PassThrough, Readable, type Writable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { invalidInput, isLongshoreError, LongshoreError, messageOf } from "@longshore/core";
import { abortError, ignoreCodes, linkAbort, onAbort } from "@longshore/core/internal";
import { warn } from "../events.js";
import { blobPath, isDigest } from "../oci/digest.js";
import type { Descriptor } from "../oci/manifest.js";
import { checkSize, openBlob, reportLayer } from "../remote/blobs.js";
import type { Image } from "../remote/image.js";
import { mapFailFast, type Operation } from "../remote/operation.js";
import { diskFailure, openVerified, type VerifiedFile } from "../store/files.js";
import { addToLayout, readLayout } from "../store/layout.js";
import type { LayoutEntry } from "../store/layout-index.js";
import { writeAtomically } from "../store/partial-file.js";
import { composeTar, type Tar, tarBlocks, tarSize } from "../store/tar.js";

/** A place on disk for an image. */
export interface Destination {
  path: string;
  format: "layout" | "tar";
  /** The resource that the image is kept for. */
  owner?: string;
  adopted?: boolean;
  createdDepth?: number;
}

export function destinationOf(to: string, format: Destination["format"] | undefined): Destination {
  return { path: resolve(to), format: format ?? (/\.tar$/i.test(to) ? "tar" : "layout") };
}

/** Brings an image into the cache, and from there to a destination. Gives the size of a tar. */
export async function pullTo(
  op: Operation,
  image: Image,
  to: Destination | undefined,
): Promise<number | undefined> {
  if (!to) return closeAll(await openFiles(op, image)).then(() => undefined);
  return (to.format === "tar" ? pullToTar(op, image, to) : pullToLayout(op, image, to)).catch(
    diskFailure(to.path, '"to"'),
  );
}

async function pullToLayout(op: Operation, image: Image, to: Destination): Promise<undefined> {
  const { path, owner, adopted, createdDepth: depth } = to;
  // A directory that will be refused is refused before anything is fetched.
  await readLayout(path);
  const files = await openFiles(op, image, path);
  await addToLayout(path, { ...entryOf(op, image, owner), adopted }, files, {
    depth,
    signal: op.signal,
  }).finally(() => closeAll(files));
}

async function pullToTar(op: Operation, image: Image, { path, owner }: Destination): Promise<number> {
  // The tar takes its name by a rename, which would put it in the place of a pipe, a device or a link.
  if ((await lstat(path).catch(ignoreCodes("ENOENT")))?.isFile() === false) {
    const message = `${path} is not a regular file. Give the path of one, or a writable stream`;
    throw invalidInput("a tar", [{ path: "to", message }]);
  }
  const files = await openFiles(op, image);
  try {
    const tar = composeTar(entryOf(op, image, owner), files, image.main);
    await writeAtomically(path, op.signal, async (handle) => {
      for await (const block of tarBlocks(tar, op.signal)) await handle.writeFile(block);
    });
    return tarSize(tar);
  } finally {
    await closeAll(files);
  }
}

/** The size that {@link pullTo} would give for a tar. */
export function expectedTarSize(op: Operation, image: Image, { owner }: Destination): number {
  const files = new Map(
    [...image.manifests, ...image.blobs, ...image.opaque].map((file) => [file.digest, file]),
  );
  return tarSize(composeTar(entryOf(op, image, owner), [...files.values()], image.main));
}

/** Everything is fetched and verified before the first byte, so a reader never gets half of an image for want of the rest. */
export async function pullToStream(
  op: Operation,
  image: Image,
  signal: AbortSignal | undefined,
): Promise<{ stream: Readable; tarSize: number }> {
  const files = await openFiles(op, image);
  const tar = composeTar(entryOf(op, image, undefined), files, image.main);
  return { stream: streamOf(tar, signal), tarSize: tarSize(tar) };
}

/** Streams buffers and files, and closes the files when the stream closes. */
export function streamOf(pieces: Tar, signal: AbortSignal | undefined): Readable {
  async function* copies() {
    for await (const block of tarBlocks(pieces, undefined)) yield Buffer.from(block);
  }
  const stream = Readable.from(copies(), { objectMode: false });
  // The signal may fire before the caller has the stream, and an error with no listener ends the process.
  stream.on("error", () => undefined);
  const unsubscribe = onAbort(signal, () => signal && stream.destroy(abortError(signal)));
  return stream.once("close", () => {
    unsubscribe();
    void closeAll(pieces.filter((piece): piece is VerifiedFile => !Buffer.isBuffer(piece)));
  });
}

const closeAll = (files: readonly VerifiedFile[]) =>
  Promise.allSettled(files.map(({ handle }) => handle.close()));

function entryOf({ name }: Operation, { top, info }: Image, owner: string | undefined): LayoutEntry {
  const { mediaType, digest, size, artifactType } = top.manifest;
  const { registry, repository, tag } = name;
  return {
    name: tag === undefined ? { registry, repository, digest: info.digest } : { registry, repository, tag },
    descriptor: { mediaType, digest, size, artifactType, platform: top.platform },
    owner,
  };
}

/** Opens every file of an image, verified: in `layout` if it is there already, and else in the cache. */
async function openFiles(op: Operation, image: Image, layout?: string): Promise<VerifiedFile[]> {
  const files = new Map<string, VerifiedFile>();
  const keep = async (file: VerifiedFile) =>
    files.has(file.digest) ? file.handle.close() : void files.set(file.digest, file);

  async function inLayout(step: Operation, digest: string): Promise<VerifiedFile | undefined> {
    if (layout === undefined) return undefined;
    const found = await openVerified(join(layout, blobPath(digest)), digest, step.signal);
    if (found === "corrupt")
      warn(op, digest, `The copy of ${digest} in ${layout} is corrupt, and will be replaced.`);
    return typeof found === "string" ? undefined : found;
  }

  async function fetchBlob(step: Operation, blob: Descriptor): Promise<void> {
    const present = await inLayout(step, blob.digest);
    await keep(present ?? (await openBlob(step, blob)));
    if (!present) return;
    checkSize(op, blob, present.size);
    reportLayer(op, blob, "cached", present.size);
  }

  async function fetchOpaque(step: Operation, entry: Descriptor): Promise<void> {
    try {
      if (isDigest(entry.digest)) return await fetchBlob(step, entry);
    } catch (error) {
      if (!isLongshoreError(error, "REGISTRY_NOT_FOUND")) throw error;
    }
    warn(
      op,
      image.info.name,
      `${image.info.name} lists ${entry.digest}, of an unknown type. It was left out.`,
    );
  }

  const tasks = [
    // The largest go first, so that the pull does not end with one of them running alone.
    ...image.blobs
      .toSorted((a, b) => b.size - a.size)
      .map((blob) => (step: Operation) => fetchBlob(step, blob)),
    ...image.opaque.map((entry) => (step: Operation) => fetchOpaque(step, entry)),
    ...image.manifests.map(
      ({ digest, bytes }) =>
        async (step: Operation) =>
          keep((await inLayout(step, digest)) ?? (await op.cache.store(digest, bytes, step))),
    ),
  ];
  try {
    await mapFailFast(tasks, op, (task, signal) => task({ ...op, signal }));
    return [...files.values()];
  } catch (error) {
    await closeAll([...files.values()]);
    throw error;
  }
}

/**
 * Ties a pull to the caller's stream from the start, so that neither outlives the other: a pull that fails
 * destroys the stream, whose reader would else wait for ever, and a stream that fails cancels the pull.
 */
export async function pipeTar<T>(
  to: NodeJS.WritableStream,
  parent: AbortSignal | undefined,
  pull: (signal: AbortSignal, send: (tar: Readable) => Promise<void>) => Promise<T>,
): Promise<T> {
  const { signal, abort, release } = linkAbort(parent);
  const gate = new PassThrough();
  const delivered = pipeline(gate, to).catch((cause: unknown) => {
    const message = `The stream for the tar failed: ${messageOf(cause)}. Check what reads from it.`;
    const error = isLongshoreError(cause)
      ? cause
      : new LongshoreError("REGISTRY_STREAM_FAILED", message, { cause });
    abort(error);
    throw error;
  });
  delivered.catch(() => undefined);
  try {
    return await pull(signal, async (tar) => {
      // Whichever side fails, `delivered` tells of it.
      await pipeline(tar, gate).catch(() => undefined);
      await delivered;
    });
  } catch (error) {
    for (const stream of [gate, to as Partial<Writable>]) stream.destroy?.(error as Error);
    throw error;
  } finally {
    release();
  }
}
