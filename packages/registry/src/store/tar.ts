import { open } from "node:fs/promises";
import { dirname } from "node:path/posix";
import { formatImageName } from "@longshore/core";
import { ignoreCodes, throwIfAborted } from "@longshore/core/internal";
import { blobPath } from "../oci/digest.js";
import type { ImageManifest } from "../oci/manifest.js";
import { blocksOf, type VerifiedFile } from "./files.js";
import {
  emptyIndex,
  type Entry,
  LAYOUT_MARKER,
  type LayoutIndex,
  parseIndex,
  withEntry,
} from "./layout-index.js";
import { BLOCK, END_OF_ARCHIVE, fileHeader, folderHeader, paddingAfter, parseHeader } from "./tar-format.js";

/** A tar, as the pieces that make it up. */
export type Tar<File = VerifiedFile> = readonly (Buffer | File)[];

type Sized = Pick<VerifiedFile, "digest" | "size">;

/** An OCI layout, with the `manifest.json` by which Docker's own image store loads `image`. */
export function composeTar<File extends Sized>(
  entry: Entry,
  files: readonly File[],
  image: ImageManifest | undefined,
): Tar<File> {
  const { name } = entry;
  const forDocker = image && {
    Config: blobPath(image.config.digest),
    RepoTags: name.tag === undefined ? null : [formatImageName(name, { short: true })],
    Layers: image.layers.map(({ digest }) => blobPath(digest)),
  };
  const text = (path: string, content: string) => member<File>(path, Buffer.from(content));
  const sorted = files.toSorted((a, b) => (a.digest < b.digest ? -1 : 1));
  // skopeo gives a folder that has no entry to root, which fails for any other user.
  const folders = new Set(["blobs", ...sorted.map(({ digest }) => dirname(blobPath(digest)))]);
  return [
    ...text("index.json", JSON.stringify(withEntry(emptyIndex, entry))),
    ...text("oci-layout", LAYOUT_MARKER),
    ...(forDocker ? text("manifest.json", JSON.stringify([forDocker])) : []),
    ...[...folders].map(folderHeader),
    ...sorted.flatMap((file) => member(blobPath(file.digest), file)),
    Buffer.alloc(END_OF_ARCHIVE),
  ];
}

const lengthOf = (piece: Buffer | Sized) => (Buffer.isBuffer(piece) ? piece.length : piece.size);

function member<File extends Sized>(path: string, content: Buffer | File): Tar<File> {
  const size = lengthOf(content);
  return [fileHeader(path, size), content, Buffer.alloc(paddingAfter(size))];
}

export const tarSize = (tar: Tar<Sized>) => tar.reduce((sum, piece) => sum + lengthOf(piece), 0);

/** Each block is valid only until the next. */
export async function* tarBlocks(tar: Tar, signal: AbortSignal | undefined): AsyncGenerator<Buffer> {
  for (const piece of tar.filter((piece) => lengthOf(piece) > 0)) {
    for await (const block of Buffer.isBuffer(piece) ? [piece] : blocksOf(piece.handle, 0, piece.size)) {
      throwIfAborted(signal);
      yield block;
    }
  }
}

/** The index of a tar that Longshore wrote, in which it is the first member. Undefined for any other file. */
export async function readTarIndex(path: string): Promise<LayoutIndex | undefined> {
  const handle = await open(path).catch(ignoreCodes("ENOENT"));
  if (!handle) return undefined;
  try {
    const { buffer } = await handle.read({ buffer: Buffer.alloc(64 * 1024) });
    const { name, size } = parseHeader(buffer);
    return name === "index.json" ? parseIndex(buffer.subarray(BLOCK, BLOCK + size)) : undefined;
  } finally {
    await handle.close();
  }
}
