import { type FileHandle, open, rmdir } from "node:fs/promises";
import { isLongshoreError, LongshoreError, messageOf } from "@longshore/core";
import { codeOf, ignoreCodes, isRecord, throwIfAborted } from "@longshore/core/internal";
import { createDigester } from "../oci/digest.js";

const BLOCK = 512 * 1024;
const MAX_SPARES = 8;

/** An open file that has been checked against its digest. It stays readable if another process removes its name. */
export interface VerifiedFile {
  readonly digest: string;
  readonly size: number;
  readonly path: string;
  readonly handle: FileHandle;
}

/** Buffers between readers. Fresh ones would count as pressure on memory, and set off full collections. */
const spares: Buffer[] = [];

/** Reads a range of a file into one buffer over and over, so each block is valid only until the next. */
export async function* blocksOf(handle: FileHandle, start: number, end: number): AsyncGenerator<Buffer> {
  const buffer = spares.pop() ?? Buffer.allocUnsafeSlow(BLOCK);
  try {
    for (let position = start; position < end; ) {
      const { bytesRead } = await handle.read(buffer, 0, Math.min(BLOCK, end - position), position);
      if (bytesRead === 0) return;
      position += bytesRead;
      yield buffer.subarray(0, bytesRead);
    }
  } finally {
    if (spares.length < MAX_SPARES) spares.push(buffer);
  }
}

/** Opens the file at `path`, if it is there and has the digest. */
export async function openVerified(
  path: string,
  digest: string,
  signal: AbortSignal | undefined,
): Promise<VerifiedFile | "missing" | "corrupt"> {
  const handle = await open(path).catch(ignoreCodes("ENOENT"));
  if (!handle) return "missing";
  let verified: VerifiedFile | undefined;
  try {
    const { size } = await handle.stat();
    const digester = createDigester(digest);
    for await (const block of blocksOf(handle, 0, size)) {
      throwIfAborted(signal);
      digester.update(block);
    }
    if (digester.digest() === digest) verified = { digest, size, path, handle };
    return verified ?? "corrupt";
  } finally {
    if (!verified) await handle.close();
  }
}

export async function readWhole({ handle, size }: VerifiedFile): Promise<Buffer> {
  const bytes = Buffer.alloc(size);
  let position = 0;
  for await (const block of blocksOf(handle, 0, size)) position += block.copy(bytes, position);
  return bytes;
}

export const sizeOf = (chunks: readonly Uint8Array[]) => chunks.reduce((sum, chunk) => sum + chunk.length, 0);

/** Writes all of `chunks` or throws. A disk that fills up first shows as a short write, not as an error. */
export async function writeAt(handle: FileHandle, chunks: Uint8Array[], position: number): Promise<void> {
  const { bytesWritten } = await handle.writev(chunks, position);
  if (bytesWritten === sizeOf(chunks)) return;
  await writeAt(handle, [Buffer.concat(chunks).subarray(bytesWritten)], position + bytesWritten);
}

/** Cuts a file down to `size`. One that is no longer is left alone: on closing a file that was truncated, ext4 writes it all out. */
export async function shorten(handle: FileHandle, size: number): Promise<void> {
  if ((await handle.stat()).size > size) await handle.truncate(size);
}

export const removeIfEmpty = (dir: string): Promise<void> => rmdir(dir).catch(() => undefined);

/** A `catch` handler that explains a failure of the file system under `path`. */
export function diskFailure(path: string, option: string): (error: unknown) => never {
  return (cause) => {
    if (isLongshoreError(cause) || !isRecord(cause) || !("syscall" in cause)) throw cause;
    const full = ["ENOSPC", "EDQUOT", "EFBIG"].includes(codeOf(cause) ?? "");
    const message = full
      ? `There is no disk space left for ${path}. Free some, or point ${option} elsewhere.`
      : `${path} cannot be used: ${messageOf(cause)}. Check its permissions, or point ${option} elsewhere.`;
    throw new LongshoreError(full ? "REGISTRY_DISK_FULL" : "REGISTRY_DISK_FAILED", message, {
      subject: path,
      cause,
    });
  };
}
