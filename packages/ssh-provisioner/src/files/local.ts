import { createHash } from "node:crypto";
import { closeSync, lstatSync, openSync, readdirSync, readlinkSync, readSync, statSync } from "node:fs";
import { open } from "node:fs/promises";
import { setImmediate } from "node:timers/promises";
import { LongshoreError, messageOf } from "@longshore/core";
import { sha256, throwIfAborted } from "@longshore/core/internal";
import { type FileEntry, toEntry, under } from "./entry.js";
import type { Excluded } from "./exclude.js";

export type Chunks = Iterable<Buffer> | AsyncIterable<Buffer>;

// Small files are read with blocking calls, which cost a tenth of a trip to the thread pool.
export const SMALL_FILE = 128 * 1024;
const CHUNK = 1024 * 1024;

/** Returns what to await between blocking calls, which lets other work run every few milliseconds. */
export function pacer(signal: AbortSignal | undefined): () => Promise<void> | undefined {
  let since = performance.now();
  return () => {
    throwIfAborted(signal);
    if (performance.now() - since < 5) return undefined;
    return setImmediate().then(() => void (since = performance.now()));
  };
}

export const localFailure = (path: string, cause: unknown): LongshoreError =>
  cause instanceof LongshoreError
    ? cause
    : new LongshoreError("SSH_LOCAL_FILE", `Cannot use the local ${path}: ${messageOf(cause)}`, {
        subject: path,
        cause,
      });

/** Runs a blocking call on a local path. */
export function locally<T>(path: string, call: (path: string) => T): T {
  try {
    return call(path);
  } catch (error) {
    throw localFailure(path, error);
  }
}

/** What is at `root`, which is followed if it is a symlink, and below it. Each directory comes before its content. */
export async function scanLocal(
  root: string,
  excluded: Excluded,
  signal?: AbortSignal,
): Promise<FileEntry[]> {
  const pace = pacer(signal);
  const entries = [
    portable(
      toEntry(
        "",
        locally(root, (path) => statSync(path)),
      ),
    ),
  ];
  for (const folder of entries) {
    if (folder.kind !== "directory") continue;
    for (const name of locally(under(root, folder.path), (path) => readdirSync(path)).sort()) {
      const path = under(folder.path, name);
      const entry = portable(
        toEntry(
          path,
          locally(under(root, path), (file) => lstatSync(file)),
        ),
      );
      if (entry.kind === "symlink") entry.target = locally(under(root, path), (file) => readlinkSync(file));
      if (!excluded(entry)) entries.push(entry);
    }
    await pace();
  }
  return entries;
}

/** Windows reports every file as writable by all. */
const portable = (entry: FileEntry): FileEntry =>
  process.platform === "win32" ? { ...entry, mode: entry.kind === "directory" ? 0o755 : 0o644 } : entry;

const changed = (file: string) =>
  localFailure(file, "its size changed while it was read. Try again once nothing writes to it.");

/** Reads a small file into `into`, which has room for one byte more. */
export function readSmall(file: string, size: number, into: Buffer, at = 0): void {
  locally(file, () => {
    const descriptor = openSync(file, "r");
    try {
      if (readSync(descriptor, into, at, size + 1, 0) !== size) throw changed(file);
    } finally {
      closeSync(descriptor);
    }
  });
}

/** A file's bytes, from `start` to `end`. A chunk is overwritten once the next is asked for, so memory stays flat. */
export async function* readLocal(file: string, size: number, start = 0, end = size): AsyncGenerator<Buffer> {
  if (size <= SMALL_FILE) {
    const data = Buffer.allocUnsafe(size + 1);
    readSmall(file, size, data);
    yield data.subarray(start, end);
    return;
  }
  const fail = (error: unknown) => Promise.reject(localFailure(file, error));
  const handle = await open(file).catch(fail);
  const readAt = (position: number, into: Buffer) => {
    const reading = handle.read(into, 0, Math.min(CHUNK, end - position), position).catch(fail);
    reading.catch(() => undefined);
    return reading;
  };
  try {
    let spare: Buffer = Buffer.allocUnsafe(CHUNK);
    let reading = readAt(start, Buffer.allocUnsafe(CHUNK));
    for (let position = start; position < end; ) {
      const { buffer, bytesRead } = await reading;
      if (bytesRead === 0) throw changed(file);
      reading = readAt((position += bytesRead), spare);
      spare = buffer;
      yield buffer.subarray(0, bytesRead);
    }
    if ((await handle.stat()).size !== size) throw changed(file);
  } finally {
    await handle.close();
  }
}

export async function hashChunks(chunks: Chunks, signal?: AbortSignal): Promise<string> {
  const hash = createHash("sha256");
  for await (const chunk of chunks) {
    throwIfAborted(signal);
    hash.update(chunk);
  }
  return hash.digest("hex");
}

/** The SHA-256 of each item, by its path. */
export async function hashItems(items: readonly Item[], signal?: AbortSignal): Promise<Map<string, string>> {
  const hashes = new Map<string, string>();
  const pace = pacer(signal);
  const scratch = Buffer.allocUnsafe(SMALL_FILE + 1);
  for (const { path, file, data, size } of items) {
    if (data) hashes.set(path, sha256(data));
    else if (file === undefined) continue;
    else if (size > SMALL_FILE) hashes.set(path, await hashChunks(readLocal(file, size), signal));
    else {
      readSmall(file, size, scratch);
      hashes.set(path, sha256(scratch.subarray(0, size)));
    }
    await pace();
  }
  return hashes;
}

/** An entry to send. A file has its content in one of three places. */
export interface Item extends FileEntry {
  file?: string;
  data?: Buffer;
  /** Its size is not known, and it can be read only once. */
  stream?: AsyncIterable<Buffer>;
}

export async function* readItem({ file, data, stream, size }: Item): AsyncGenerator<Buffer> {
  if (data) yield data;
  else if (stream) yield* stream;
  else if (file !== undefined) yield* readLocal(file, size);
}
