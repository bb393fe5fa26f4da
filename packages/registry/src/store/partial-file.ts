import { randomBytes } from "node:crypto";
import { constants } from "node:fs";
import { copyFile, type FileHandle, mkdir, open, readdir, rename, rm, rmdir, stat } from "node:fs/promises";
import { dirname, join } from "node:path";
import { LongshoreError } from "@longshore/core";
import { codeOf, ignoreCodes, sha256 } from "@longshore/core/internal";
import { currentProcess, type HolderState, holderState, startHeartbeat } from "@longshore/lock";
import { systemClock } from "@longshore/waiter";
import { shorten } from "./files.js";

/**
 * A lock between processes, an unfinished file and the record of its progress, all in one: a directory that holds a
 * single file named `<machine>-<pid>-<started>-<nonce>.<progress>`. Every change is a rename of that file, so it is atomic,
 * and it fails for a holder whose lock has been taken over.
 */
export interface PartialFile {
  readonly handle: FileHandle;
  /** How many bytes at the start of the file are written, by this holder or an earlier one. */
  readonly progress: number;
  record(progress: number): Promise<void>;
  /** Gives the file its final name, and releases the lock. The handle stays open, and is now the caller's. */
  commit(path: string): Promise<void>;
  /** Releases the lock, unless the file was committed. A file with progress is left for the next holder. */
  release(): Promise<void>;
}

const IDLE = "idle";
/** What a lock's directory can contain. Hidden files are the file system's own, such as NFS's. */
const LOCK_FILE = /^(\.|idle\.\d+$|[\da-f]{12}-\d+-\d*-[\da-f]+(\.\d+|-copy)$)/;

/** Waits until the lock is free, or its holder dead. */
export async function lockPartial(
  folder: string,
  signal: AbortSignal | undefined,
  onWait?: () => void,
): Promise<PartialFile> {
  for (let waits = 0; ; waits++) {
    const held = await tryLockPartial(folder);
    if (held) return held;
    if (waits === 0) onWait?.();
    // Other processes and file times follow real time, whatever clock the client has.
    await systemClock.sleep(Math.min(5 + waits * 5, 100) * (0.5 + Math.random()), { signal });
  }
}

export async function tryLockPartial(folder: string): Promise<PartialFile | undefined> {
  const names = (await readdir(folder).catch(ignoreCodes("ENOENT"))) ?? [];
  if (!names.every((name) => LOCK_FILE.test(name))) {
    const message = `${folder} is needed as a temporary directory, but contains other files. Move it away.`;
    throw new LongshoreError("REGISTRY_DISK_FAILED", message, { subject: folder });
  }
  const states = await Promise.all(names.map((name) => stateOf(folder, name)));
  if (states.includes("alive")) return undefined;

  const [left, ...others] = names;
  const owner = [machineHash(), process.pid, currentProcess().started, randomBytes(6).toString("hex")].join(
    "-",
  );
  const progress = Number(/\.(\d+)$/.exec(left ?? "")?.[1] ?? 0);
  const path = join(folder, `${owner}.${progress}`);
  let handle: FileHandle | undefined;
  // Tried twice, since another process may be removing the parent, which it has just emptied.
  const makeParent = () => mkdir(dirname(folder), { recursive: true });
  await makeParent().catch(makeParent);
  try {
    if (left === undefined) await mkdir(folder).catch(ignoreCodes("EEXIST"));
    else await rename(join(folder, left), path);
    // An expired holder may resume and write, so it keeps its file and we go on with a copy.
    if (states[0] === "expired") await detach(path, join(folder, `${owner}-copy`));
    for (const name of others) await rm(join(folder, name), { force: true });
    handle = await open(path, left === undefined ? "wx+" : "r+");
    if ((await readdir(folder)).length === 1) return hold(folder, owner, handle, progress);
  } catch (error) {
    // What vanishes under us was taken by someone quicker.
    if (codeOf(error) !== "ENOENT") {
      await giveUp();
      throw error;
    }
  }
  await giveUp();
  return undefined;

  async function giveUp(): Promise<void> {
    await handle?.close();
    await leave(folder, path, progress);
  }
}

async function detach(path: string, spare: string): Promise<void> {
  await copyFile(path, spare, constants.COPYFILE_FICLONE);
  await rename(spare, path);
}

async function leave(folder: string, path: string, progress: number): Promise<void> {
  // Whatever cannot be tidied now is taken over later.
  await (progress > 0 ? rename(path, join(folder, `${IDLE}.${progress}`)) : rm(path)).catch(() => undefined);
  await rmdir(folder).catch(() => undefined);
}

function hold(folder: string, owner: string, handle: FileHandle, initial: number): PartialFile {
  let progress = initial;
  let committed = false;
  const pathAt = (bytes: number) => join(folder, `${owner}.${bytes}`);
  const stopHeartbeat = startHeartbeat((now) => handle.utimes(now, now));

  return {
    handle,
    get progress() {
      return progress;
    },
    async record(next) {
      await rename(pathAt(progress), pathAt(next));
      progress = next;
    },
    async commit(path) {
      await mkdir(dirname(path), { recursive: true });
      await rename(pathAt(progress), path);
      committed = true;
      stopHeartbeat();
      await rmdir(folder).catch(() => undefined);
    },
    async release() {
      if (committed) return;
      stopHeartbeat();
      await handle.close();
      await leave(folder, pathAt(progress), progress);
    },
  };
}

async function stateOf(folder: string, name: string): Promise<HolderState> {
  const [machine, pid, started] = name.split(/[-.]/);
  if (machine === IDLE) return "dead";
  const local = { machine: currentProcess().machine, pid: Number(pid), started: started || undefined };
  const status = await stat(join(folder, name)).catch(ignoreCodes("ENOENT"));
  return holderState({
    process: machine === machineHash() ? local : undefined,
    // A takeover is a rename, which changes ctime alone.
    renewedAt: status ? Math.max(status.mtimeMs, status.ctimeMs) : Date.now(),
  });
}

const machineHash = () => sha256(currentProcess().machine).slice(0, 12);

/** Removes an unfinished file and its lock, unless a live process is writing it. */
export async function removePartial(folder: string): Promise<void> {
  if (!(await readdir(folder).catch(ignoreCodes("ENOENT", "ENOTDIR")))) return;
  const partial = await tryLockPartial(folder).catch(ignoreCodes("REGISTRY_DISK_FAILED"));
  try {
    await partial?.record(0);
  } finally {
    await partial?.release();
  }
}

/** Makes the file at `path` all at once, or not at all. */
export async function writeAtomically(
  path: string,
  signal: AbortSignal | undefined,
  write: (handle: FileHandle) => Promise<void>,
  folder = `${path}.partial`,
): Promise<void> {
  const held = await lockPartial(folder, signal);
  try {
    await shorten(held.handle, 0);
    await write(held.handle);
    await held.commit(path);
    await held.handle.close();
  } finally {
    await held.release();
  }
}
