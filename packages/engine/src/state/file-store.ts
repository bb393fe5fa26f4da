import { constants, type FileHandle, open, readFile, rename } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import {
  type Duration,
  is,
  isLongshoreError,
  type Json,
  type LockedState,
  LongshoreError,
  messageOf,
  parseDuration,
  type StateStore,
} from "@longshore/core";
import { codeOf, throwIfAborted } from "@longshore/core/internal";
import { syncDirectory } from "./sync-directory.js";
import { applyChanges, changeLine, parseStateFile, snapshotLine, type StateFile } from "./file-format.js";
import { acquireFileLock, type FileLock } from "./file-lock.js";

/** How {@link fileState} locks. */
export interface FileStateOptions {
  /** How long a lock outlives a holder that has hung, or has died on another machine. Default: 30 s. */
  leaseDuration?: Duration;
}

const validOptions = is.object({
  leaseDuration: is.refined<Duration>(
    is.duration,
    (value) => parseDuration(value) < 1000 && "expected 1s or more",
  ),
} satisfies is.Validators<FileStateOptions>);

/** State in `directory`, one file for each stack. A write appends what changed. */
export function fileState(directory: string, options: FileStateOptions = {}): StateStore {
  is.throwIfInvalid("fileState", [
    ...is.nonEmptyString(directory, "directory"),
    ...validOptions(options, ""),
  ]);
  const root = resolve(directory);
  const expiry = parseDuration(options.leaseDuration ?? "30s");
  const pathOf = (stack: string, extension: string) =>
    join(root, `${encodeURIComponent(stack)}.${extension}`);

  return {
    async read(stack, { signal } = {}) {
      throwIfAborted(signal);
      return (await readStateFile(pathOf(stack, "jsonl"))).entries;
    },

    async lock(stack, { holder, signal }) {
      throwIfAborted(signal);
      const path = pathOf(stack, "jsonl");
      const request = { path: pathOf(stack, "lock"), stack, holder, expiry, signal };
      const lock = await acquireFileLock(request).catch(failed("lock", path));
      try {
        return await hold(path, lock);
      } catch (error) {
        await lock.release();
        return failed("open", path)(error);
      }
    },
  };
}

async function readStateFile(path: string): Promise<StateFile> {
  try {
    return parseStateFile(path, await readFile(path));
  } catch (error) {
    if (codeOf(error) === "ENOENT") return { entries: new Map(), snapshotBytes: 0, bytes: 0 };
    return failed("read", path)(error);
  }
}

async function hold(path: string, lock: FileLock): Promise<LockedState> {
  const read = await readStateFile(path);
  let { snapshotBytes, bytes } = read;
  let file: FileHandle | undefined;
  // The entries as they are now, copied only once there is a write.
  let latest: Map<string, Json> | undefined;
  let cleanEnd = false;

  async function replace(entries: ReadonlyMap<string, Json>): Promise<void> {
    const temporary = join(lock.ownerDirectory, crypto.randomUUID());
    const line = snapshotLine(entries);
    const next = await open(temporary, "ax", 0o600);
    try {
      await next.appendFile(line);
      await next.datasync();
      await rename(temporary, path);
    } catch (error) {
      await next.close();
      throw error;
    }
    await file?.close();
    [file, snapshotBytes, bytes, cleanEnd] = [next, line.length, line.length, true];
    await syncDirectory(dirname(path));
  }

  async function append(line: Buffer): Promise<void> {
    // Never created here: it may be gone because another run has taken over and destroyed the stack.
    file ??= await open(path, constants.O_WRONLY | constants.O_APPEND);
    // Checked after the file is open and before it is written: a run that takes over moves to a new file.
    await lock.renew();
    if (!cleanEnd) await file.truncate(bytes);
    cleanEnd = false;
    await file.appendFile(line);
    await file.datasync();
    await lock.renew();
    [bytes, cleanEnd] = [bytes + line.length, true];
  }

  if (lock.takenOver && bytes > 0) await replace(read.entries);

  return {
    entries: read.entries,
    lost: lock.lost,

    async write(changes) {
      try {
        if (!file) await lock.renew();
        if (bytes === 0) await replace(new Map());
        await append(changeLine(changes));
      } catch (error) {
        await lock.renew().catch(failed("write", path));
        failed("write", path)(error);
      }
      applyChanges((latest ??= new Map(read.entries)), changes);
    },

    compact: () => replace(latest ?? read.entries).catch(failed("write", path)),

    async release() {
      const entries = latest ?? read.entries;
      try {
        if (bytes > 0 && entries.size === 0) await rename(path, join(lock.ownerDirectory, "empty"));
        // Only once the appended lines outweigh the snapshot, so that its cost is spread over them.
        else if (latest && bytes > 2 * snapshotBytes) await replace(entries);
      } catch {
        // The lock is lost or the disk is full. The file is right as it is, only longer than it need be.
      }
      // Every write was synced, so a failure to close loses nothing, and must not keep the lock.
      await file?.close().catch(() => undefined);
      await lock.release();
    },
  };
}

const failed =
  (verb: string, path: string) =>
  (cause: unknown): never => {
    if (isLongshoreError(cause)) throw cause;
    const full = ["ENOSPC", "EDQUOT", "EFBIG"].includes(codeOf(cause) ?? "");
    throw new LongshoreError(
      "STATE_IO",
      `Cannot ${verb} the state in ${path} (${messageOf(cause)}). What it holds is intact. ${full ? "Free some space" : "Check the path and its permissions"}, and run again.`,
      { subject: path, retryable: full, cause },
    );
  };
