import { lstat } from "node:fs/promises";
import { join, resolve } from "node:path";
import { Readable } from "node:stream";
import { invalidInput, isLongshoreError } from "@longshore/core";
import { abortError, ignoreCodes, onAbort } from "@longshore/core/internal";
import { warn } from "../events.js";
import { blobPath, isDigest } from "../oci/digest.js";
import type { Descriptor } from "../oci/manifest.js";
import { checkSize, openBlob, reportLayer } from "../remote/blobs.js";
import type { Job } from "../remote/job.js";
import { writeAtomically } from "../store/partial-file.js";
import { diskFailure, openVerified, type VerifiedFile } from "../store/files.js";
import { addToLayout, readLayout } from "../store/layout.js";
import type { Entry } from "../store/layout-index.js";
import { composeTar, type Tar, tarBlocks, tarSize } from "../store/tar.js";
import { together } from "../together.js";
import type { Image } from "./image.js";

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
  job: Job,
  image: Image,
  to: Destination | undefined,
): Promise<number | undefined> {
  if (!to) return closeAll(await openFiles(job, image)).then(() => undefined);
  return (to.format === "tar" ? pullToTar(job, image, to) : pullToLayout(job, image, to)).catch(
    diskFailure(to.path, '"to"'),
  );
}

async function pullToLayout(job: Job, image: Image, to: Destination): Promise<undefined> {
  const { path, owner, adopted, createdDepth: depth } = to;
  // A folder that will be refused is refused before anything is fetched.
  await readLayout(path);
  const files = await openFiles(job, image, path);
  await addToLayout(path, { ...entryOf(job, image, owner), adopted }, files, {
    depth,
    signal: job.signal,
  }).finally(() => closeAll(files));
}

async function pullToTar(job: Job, image: Image, { path, owner }: Destination): Promise<number> {
  // The tar takes its name by a rename, which would put it in the place of a pipe, a device or a link.
  if ((await lstat(path).catch(ignoreCodes("ENOENT")))?.isFile() === false) {
    const message = `${path} is not an ordinary file. Name one, or give a stream`;
    throw invalidInput("a tar", [{ path: "to", message }]);
  }
  const files = await openFiles(job, image);
  try {
    const tar = composeTar(entryOf(job, image, owner), files, image.main);
    await writeAtomically(path, job.signal, async (handle) => {
      for await (const block of tarBlocks(tar, job.signal)) await handle.writeFile(block);
    });
    return tarSize(tar);
  } finally {
    await closeAll(files);
  }
}

/** The size that {@link pullTo} would give for a tar. */
export function expectedTarSize(job: Job, image: Image, { owner }: Destination): number {
  const files = new Map(
    [...image.manifests, ...image.blobs, ...image.opaque].map((file) => [file.digest, file]),
  );
  return tarSize(composeTar(entryOf(job, image, owner), [...files.values()], image.main));
}

/** Everything is fetched and verified before the first byte, so a reader never gets half of an image for want of the rest. */
export async function pullToStream(
  job: Job,
  image: Image,
  signal: AbortSignal | undefined,
): Promise<{ stream: Readable; tarSize: number }> {
  const files = await openFiles(job, image);
  const tar = composeTar(entryOf(job, image, undefined), files, image.main);
  return { stream: streamOf(tar, signal), tarSize: tarSize(tar) };
}

/** Streams buffers and files, and closes the files when the stream closes. */
export function streamOf(pieces: Tar, signal: AbortSignal | undefined): Readable {
  async function* copies() {
    for await (const block of tarBlocks(pieces, undefined)) yield Buffer.from(block);
  }
  const stream = Readable.from(copies(), { objectMode: false });
  // The signal may fire before the caller has the stream, and an error that no one hears ends the process.
  stream.on("error", () => undefined);
  const unsubscribe = onAbort(signal, () => signal && stream.destroy(abortError(signal)));
  return stream.once("close", () => {
    unsubscribe();
    void closeAll(pieces.filter((piece): piece is VerifiedFile => !Buffer.isBuffer(piece)));
  });
}

const closeAll = (files: readonly VerifiedFile[]) =>
  Promise.allSettled(files.map(({ handle }) => handle.close()));

function entryOf({ name }: Job, { top, info }: Image, owner: string | undefined): Entry {
  const { mediaType, digest, size, artifactType } = top.manifest;
  const { registry, repository, tag } = name;
  return {
    name: tag === undefined ? { registry, repository, digest: info.digest } : { registry, repository, tag },
    descriptor: { mediaType, digest, size, artifactType, platform: top.platform },
    owner,
  };
}

/** Opens every file of an image, verified: in `layout` if it is there already, and else in the cache. */
async function openFiles(job: Job, image: Image, layout?: string): Promise<VerifiedFile[]> {
  const files = new Map<string, VerifiedFile>();
  const keep = async (file: VerifiedFile) =>
    files.has(file.digest) ? file.handle.close() : void files.set(file.digest, file);

  async function inLayout(step: Job, digest: string): Promise<VerifiedFile | undefined> {
    if (layout === undefined) return undefined;
    const found = await openVerified(join(layout, blobPath(digest)), digest, step.signal);
    if (found === "corrupt")
      warn(job, digest, `The copy of ${digest} in ${layout} is corrupt, and will be replaced.`);
    return typeof found === "string" ? undefined : found;
  }

  async function fetchBlob(step: Job, blob: Descriptor): Promise<void> {
    const present = await inLayout(step, blob.digest);
    await keep(present ?? (await openBlob(step, blob)));
    if (!present) return;
    checkSize(job, blob, present.size);
    reportLayer(job, blob, "cached", present.size);
  }

  async function fetchOpaque(step: Job, entry: Descriptor): Promise<void> {
    try {
      if (isDigest(entry.digest)) return await fetchBlob(step, entry);
    } catch (error) {
      if (!isLongshoreError(error, "REGISTRY_NOT_FOUND")) throw error;
    }
    warn(
      job,
      image.info.name,
      `${image.info.name} lists ${entry.digest}, of an unknown type. It was left out.`,
    );
  }

  const tasks = [
    // The largest go first, so that the pull does not end with one of them running alone.
    ...image.blobs.toSorted((a, b) => b.size - a.size).map((blob) => (step: Job) => fetchBlob(step, blob)),
    ...image.opaque.map((entry) => (step: Job) => fetchOpaque(step, entry)),
    ...image.manifests.map(
      ({ digest, bytes }) =>
        async (step: Job) =>
          keep((await inLayout(step, digest)) ?? (await job.cache.store(digest, bytes, step))),
    ),
  ];
  try {
    await together(tasks, job, (task, signal) => task({ ...job, signal }));
    return [...files.values()];
  } catch (error) {
    await closeAll([...files.values()]);
    throw error;
  }
}
