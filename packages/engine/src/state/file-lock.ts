import { mkdir, readdir, readFile, rename, rm, rmdir, stat, utimes, writeFile } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { codeOf, stateLocked, throwIfAborted } from "@longshore/core/internal";
import { currentProcess, holderState, type ProcessIdentity, startHeartbeat } from "@longshore/lock";
import { lockLost } from "./errors.js";

/**
 * A lock is a directory that contains one owner directory. Renaming a directory onto the lock succeeds only while
 * the lock is empty, and renaming the owner directory takes over from exactly the holder that was found dead.
 */
export interface FileLock {
  /** A rename into or out of it fails once another process has the lock, which fences writes. */
  readonly ownerDirectory: string;
  /** The lock was taken from a holder that may only be paused. */
  readonly takenOver: boolean;
  readonly lost: AbortSignal;
  /** Renews the lock, or rejects with `STATE_LOCK_LOST`. */
  readonly renew: () => Promise<void>;
  readonly release: () => Promise<void>;
}

interface LockRequest {
  path: string;
  stack: string;
  holder: string;
  /** Milliseconds without renewal after which a lock may be taken. */
  expiry: number;
  signal: AbortSignal | undefined;
}

const removeTree = (path: string) => rm(path, { recursive: true, force: true });

export async function acquireFileLock(request: LockRequest): Promise<FileLock> {
  const { path, stack, holder, expiry } = request;
  const id = crypto.randomUUID();
  const ownerDirectory = join(path, id);
  let takenOver = false;
  while (!takenOver && !(await tryCreate(path, id, holder))) {
    throwIfAborted(request.signal);
    takenOver = await tryTakeOver(request, id);
  }
  await removeTemporaryDirectories(path).catch(() => undefined);

  const lost = new AbortController();
  async function renew(): Promise<void> {
    try {
      await utimes(ownerDirectory, new Date(), new Date());
    } catch (error) {
      if (codeOf(error) !== "ENOENT") throw error;
      lost.abort(lockLost(stack));
      throw lockLost(stack);
    }
  }
  const stopHeartbeat = startHeartbeat(renew, expiry);

  return {
    ownerDirectory,
    takenOver,
    lost: lost.signal,
    renew,
    async release() {
      stopHeartbeat();
      // Moved out whole: a kill halfway through emptying it would leave a lock that names no holder.
      const released = `${path}.${id}`;
      await rename(ownerDirectory, released).catch(() => removeTree(ownerDirectory));
      await removeTree(released);
      // It is not empty if another run has acquired the lock already.
      await rmdir(path).catch(() => undefined);
    },
  };
}

/** False if the lock exists. */
async function tryCreate(path: string, id: string, holder: string): Promise<boolean> {
  const temporary = `${path}.${crypto.randomUUID()}`;
  await mkdir(dirname(path), { recursive: true });
  try {
    await mkdir(temporary);
    await mkdir(join(temporary, id));
    await writeOwner(join(temporary, id), id, holder);
    await rename(temporary, path);
    return true;
  } catch (error) {
    await removeTree(temporary);
    // ENOENT: the holder has removed the temporary directory.
    const held = ["ENOTEMPTY", "EEXIST", "ENOENT", ...(process.platform === "win32" ? ["EPERM"] : [])];
    if (held.includes(codeOf(error) ?? "")) return false;
    throw error;
  }
}

/**
 * Removes what a process leaves when it is killed while it acquires or releases the lock. Only the holder may do
 * this, since a contender could otherwise rename a half-removed directory into place.
 */
async function removeTemporaryDirectories(path: string): Promise<void> {
  const prefix = `${basename(path)}.`;
  for (const name of await readdir(dirname(path))) {
    if (name.startsWith(prefix) && /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/.test(name.slice(prefix.length)))
      await removeTree(join(dirname(path), name));
  }
}

/** False if the lock changed hands meanwhile. Throws `STATE_LOCKED` if its holder is alive. */
async function tryTakeOver({ path, stack, holder, expiry }: LockRequest, id: string): Promise<boolean> {
  try {
    const [theirId] = await readdir(path);
    if (theirId === undefined) {
      await rmdir(path).catch(() => undefined);
      return false;
    }
    const theirs = join(path, theirId);
    const owner = await readOwner(theirs, theirId);
    const { mtimeMs: renewedAt } = await stat(theirs);
    if (holderState({ process: owner?.process, renewedAt, expiry }) === "alive")
      throw stateLocked(stack, owner?.holder ?? "another run");
    // Writing first also renews the directory, so that it never looks expired under its new name.
    await writeOwner(theirs, id, holder);
    await rename(theirs, join(path, id));
    return true;
  } catch (error) {
    if (codeOf(error) === "ENOENT") return false;
    throw error;
  }
}

function writeOwner(directory: string, id: string, holder: string): Promise<void> {
  return writeFile(join(directory, `${id}.json`), JSON.stringify({ holder, process: currentProcess() }));
}

async function readOwner(directory: string, id: string) {
  try {
    return JSON.parse(await readFile(join(directory, `${id}.json`), "utf8")) as {
      holder: string;
      process: ProcessIdentity;
    };
  } catch {
    // The lock is being released, or a power cut emptied the file. The heartbeat decides.
    return undefined;
  }
}
