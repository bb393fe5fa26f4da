import { mkdir, readdir, readFile, rename, rm, rmdir, stat, utimes, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { codeOf, throwIfAborted } from "@longshore/core/internal";
import { isKnownDead, type ProcessMark, processMark } from "@longshore/waiter/internal";
import { locked, lockLost } from "./errors.js";

/**
 * A lock is a directory with one directory in it, the holder's room. Renaming a directory onto the lock succeeds
 * only while it is empty, and renaming the room takes over from exactly the holder that was judged dead.
 */
export interface FileLock {
  /** A rename into or out of it fails once the lock is another's, which fences the rename. */
  readonly room: string;
  /** It was taken from a holder that may yet wake up. */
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

export async function acquireFileLock(request: LockRequest): Promise<FileLock> {
  const { path, stack, holder, expiry } = request;
  const name = crypto.randomUUID();
  const room = join(path, name);
  let takenOver = false;
  while (!takenOver && !(await enterEmpty(path, name, holder))) {
    throwIfAborted(request.signal);
    takenOver = await takeOver(request, name);
  }

  const lost = new AbortController();
  async function renew(): Promise<void> {
    try {
      await touch(room);
    } catch (error) {
      if (codeOf(error) !== "ENOENT") throw error;
      lost.abort(lockLost(stack));
      throw lockLost(stack);
    }
  }
  const heartbeat = setInterval(
    () => void renew().catch(() => undefined),
    Math.min(expiry / 3, 10_000),
  ).unref();

  return {
    room,
    takenOver,
    lost: lost.signal,
    renew,
    async release() {
      clearInterval(heartbeat);
      // Moved out whole, since a kill halfway through emptying it would leave a room that names no holder.
      const vacated = `${path}.${name}`;
      await rename(room, vacated).catch(() => rm(room, { recursive: true, force: true }));
      await rm(vacated, { recursive: true, force: true });
      // It is not empty if another run has already moved in.
      await rmdir(path).catch(() => undefined);
    },
  };
}

// The wall clock, since other processes and machines compare this time with their own.
const touch = (room: string) => utimes(room, new Date(), new Date());

async function enterEmpty(path: string, name: string, holder: string): Promise<boolean> {
  const draft = `${path}.${crypto.randomUUID()}`;
  try {
    await mkdir(join(draft, name), { recursive: true });
    await sign(join(draft, name), name, holder);
    await rename(draft, path);
    return true;
  } catch (error) {
    await rm(draft, { recursive: true, force: true });
    const taken = ["ENOTEMPTY", "EEXIST", ...(process.platform === "win32" ? ["EPERM"] : [])];
    if (taken.includes(codeOf(error) ?? "")) return false;
    throw error;
  }
}

/** False if the lock changed hands meanwhile. */
async function takeOver({ path, stack, holder, expiry }: LockRequest, name: string): Promise<boolean> {
  try {
    const [occupant] = await readdir(path);
    if (occupant === undefined) {
      await rmdir(path).catch(() => undefined);
      return false;
    }
    const theirs = join(path, occupant);
    const signed = await signatureOf(theirs, occupant);
    const silence = Date.now() - (await stat(theirs)).mtimeMs;
    if (silence < expiry && !(signed && isKnownDead(signed.process))) {
      throw locked(stack, signed?.holder ?? "another run");
    }
    // Signed first, which also renews it, so that the room never looks abandoned under its new name.
    await sign(theirs, name, holder);
    await rename(theirs, join(path, name));
    return true;
  } catch (error) {
    if (codeOf(error) === "ENOENT") return false;
    throw error;
  }
}

function sign(room: string, name: string, holder: string): Promise<void> {
  return writeFile(join(room, `${name}.json`), JSON.stringify({ holder, process: processMark() }));
}

async function signatureOf(room: string, name: string) {
  try {
    return JSON.parse(await readFile(join(room, `${name}.json`), "utf8")) as {
      holder: string;
      process: ProcessMark;
    };
  } catch {
    // It is being released, or a power cut emptied it. Its age decides.
    return undefined;
  }
}
