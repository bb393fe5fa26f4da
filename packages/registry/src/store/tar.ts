import { type FileHandle, open } from "node:fs/promises";
import { dirname, join } from "node:path/posix";
import { formatImageName } from "@longshore/core";
import { ignoreCodes, throwIfAborted } from "@longshore/core/internal";
import { blobPath } from "../oci/digest.js";
import type { ImageManifest } from "../oci/manifest.js";
import { blocksOf, type VerifiedFile } from "./files.js";
import {
  emptyIndex,
  type LayoutEntry,
  LAYOUT_MARKER,
  type LayoutIndex,
  parseIndex,
  withEntry,
} from "./layout-index.js";

/** A tar, as the pieces that make it up. */
export type Tar<File = VerifiedFile> = readonly (Buffer | File)[];

type Sized = Pick<VerifiedFile, "digest" | "size">;

/** An OCI layout, with the `manifest.json` by which Docker's own image store loads `image`. */
export function composeTar<File extends Sized>(
  entry: LayoutEntry,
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
  // skopeo gives a directory that has no entry to root, which fails for any other user.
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

// As much of the POSIX tar format as files and directories need. Times and owners are zero, so that the same
// image always gives the same bytes.

export const BLOCK = 512;
export const END_OF_ARCHIVE = 2 * BLOCK;
const LARGEST_OCTAL = 8 ** 11 - 1;

export const paddingAfter = (size: number) => (BLOCK - (size % BLOCK)) % BLOCK;

/** What precedes a file's content. A long name or a size of 8 GiB needs a pax header too. */
export function fileHeader(name: string, size: number): Buffer {
  if (name.length <= 100 && size <= LARGEST_OCTAL) return header(name, size, "0");
  const records = Buffer.from(paxRecord("path", name) + paxRecord("size", String(size)));
  return Buffer.concat([
    header("PaxHeader", records.length, "x"),
    records,
    Buffer.alloc(paddingAfter(records.length)),
    header(name.slice(0, 100), size > LARGEST_OCTAL ? 0 : size, "0"),
  ]);
}

export const folderHeader = (name: string): Buffer => header(`${name}/`, 0, "5", 0o755);

/** The name and size in a plain header. */
export function parseHeader(block: Buffer): { name: string; size: number } {
  const name = block.toString("latin1", 0, 100).replaceAll("\0", "");
  return { name, size: Number.parseInt(block.toString("latin1", 124, 135), 8) };
}

function header(name: string, size: number, type: string, mode = 0o644): Buffer {
  const block = Buffer.alloc(BLOCK);
  const octal = (value: number, at: number, digits: number) =>
    block.write(value.toString(8).padStart(digits, "0"), at);
  block.write(name, 0);
  octal(mode, 100, 7);
  octal(0, 108, 7);
  octal(0, 116, 7);
  octal(size, 124, 11);
  octal(0, 136, 11);
  block.write(type, 156);
  block.write("ustar\u000000", 257);
  // The checksum counts its own field as spaces.
  block.fill(" ", 148, 156);
  octal(
    block.reduce((sum, byte) => sum + byte, 0),
    148,
    6,
  );
  block[154] = 0;
  return block;
}

/** A record starts with its own length, whose digits count too. */
function paxRecord(key: string, value: string): string {
  const rest = ` ${key}=${value}\n`;
  const length = rest.length + String(rest.length + String(rest.length).length).length;
  return `${length}${rest}`;
}

/** Where a file's content lies in a tar. */
export interface TarMember {
  start: number;
  size: number;
}

const MAX_EXTENDED_HEADER = 2 ** 20;

/** Lists the files of any tar, with links resolved, without reading their content. Undefined if it is not a tar. */
export async function listTar(handle: FileHandle): Promise<Map<string, TarMember> | undefined> {
  const read = async (position: number, length: number) =>
    (await handle.read(Buffer.alloc(length), 0, length, position)).buffer;
  const members = new Map<string, TarMember>();
  const links = new Map<string, string>();
  let extended: Partial<Record<string, string>> = {};

  for (let position = 0; ; ) {
    const block = await read(position, BLOCK);
    const field = (start: number, end: number) => block.toString("utf8", start, end).split("\0")[0] ?? "";
    if (!field(257, 262).startsWith("ustar")) {
      if (position === 0) return undefined;
      break;
    }
    const type = field(156, 157);
    // GNU tar writes a size of 8 GiB or more in binary.
    const written = block[124] === 0x80 ? block.readUIntBE(130, 6) : parseHeader(block).size;
    const size = Number(extended.size ?? written);
    if (!(size >= 0)) return undefined;
    const start = position + BLOCK;
    position = start + size + paddingAfter(size);

    if (["x", "L", "K"].includes(type)) {
      const text = (await read(start, Math.min(size, MAX_EXTENDED_HEADER))).toString().replaceAll("\0", "");
      if (type !== "x") extended[type === "L" ? "path" : "linkpath"] = text;
      else
        for (const [, key = "", value] of text.matchAll(/^\d+ (path|linkpath|size)=(.*)$/gm))
          extended[key] = value;
      continue;
    }
    // Only the POSIX format has a prefix for the name.
    const name = join(
      extended.path ?? join(field(257, 263) === "ustar" ? field(345, 500) : "", field(0, 100)),
    );
    const target = extended.linkpath ?? field(157, 257);
    if (type === "1" || type === "2")
      links.set(name, type === "1" ? join(target) : join(dirname(name), target));
    else if (type === "0" || type === "") members.set(name, { start, size });
    extended = {};
  }
  for (const [name, target] of links) {
    const member = members.get(target);
    if (member) members.set(name, member);
  }
  return members;
}
