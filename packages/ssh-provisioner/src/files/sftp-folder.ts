import { messageOf } from "@longshore/core";
import { groupBy, mapConcurrent, throwIfAborted } from "@longshore/core/internal";
import type { FileEntryWithStats, Stats } from "ssh2";
import { type FileEntry, toEntry, parentOf, reachable, splitPath, under } from "./entry.js";
import { excluding } from "./exclude.js";
import { readItem, hashChunks, SMALL_FILE } from "./local.js";
import {
  type Changes,
  idIn,
  type Owner,
  type Put,
  remoteFailure,
  stagingFile,
  type RemoteFolder,
  type Step,
  unsafeName,
} from "./remote-folder.js";
import { readChunks, type Sftp, sftpStatus, writeChunks } from "./sftp-session.js";

const NO_SUCH_FILE = 2;

/** An SFTP server starts in the user's home, and does not expand `~`. */
const withoutTilde = (path: string) => path.replace(/^~(?=\/|$)/, ".");

const ignoreMissing = (error: unknown) =>
  sftpStatus(error) === NO_SUCH_FILE ? undefined : Promise.reject(error as Error);

/** A directory on a server that runs no commands. To compare a file, it reads it. */
export function sftpFolder(
  sftp: Sftp,
  subject: string,
  folder: string,
  signal: AbortSignal,
  warn: (message: string) => void,
): RemoteFolder {
  const root = withoutTilde(folder);
  const at: SftpContext["at"] = async (path, work) => {
    throwIfAborted(signal);
    try {
      return await work(under(root, path));
    } catch (error) {
      throw sftpStatus(error) === undefined
        ? error
        : remoteFailure(subject, under(folder, path), messageOf(error), error);
    }
  };

  async function describe(path: string, stats: Stats): Promise<FileEntry> {
    const entry = { ...toEntry(path, stats), uid: stats.uid, gid: stats.gid };
    if (entry.kind !== "symlink") return entry;
    return {
      ...entry,
      target: await at(path, (full) => sftp.call<string>((channel, done) => channel.readlink(full, done))),
    };
  }

  async function look(path: string): Promise<FileEntry[]> {
    const stats = await at(path, (full) =>
      sftp
        .call<Stats>((channel, done) => channel[path === "" ? "stat" : "lstat"](full, done))
        .catch(ignoreMissing),
    );
    return stats ? [await describe(path, stats)] : [];
  }

  async function children({ path }: FileEntry): Promise<FileEntry[]> {
    const listed = await at(path, (full) =>
      sftp.call<FileEntryWithStats[]>((channel, done) => channel.readdir(full, done)),
    );
    const odd = listed.find(({ filename }) => filename === "" || /[/\0]/.test(filename));
    if (odd) throw unsafeName(subject, odd.filename);
    return mapConcurrent(listed, FILES_AT_ONCE, ({ filename, attrs }) =>
      describe(under(path, filename), attrs),
    );
  }

  /** Goes down level by level, and only into real directories. */
  async function walk(below: (folders: FileEntry[]) => Promise<FileEntry[][]>) {
    const levels = [await look("")];
    for (const level of levels) {
      const folders = level.filter(({ kind }) => kind === "directory");
      if (folders.length > 0) levels.push((await below(folders)).flat());
    }
    return reachable(levels.flat());
  }

  const read: RemoteFolder["read"] = async (files, take) => {
    for (const [size, group] of groupBy(files, (file) => (file.size > SMALL_FILE ? "large" : "small"))) {
      await mapConcurrent(group, size === "large" ? 1 : FILES_AT_ONCE, (file) =>
        at(file.path, (full) => take(file, readChunks(sftp, full, file.size, signal))),
      );
    }
  };

  return {
    stat(paths) {
      const inside = groupBy(
        paths.filter((path) => path !== ""),
        parentOf,
      );
      return walk((folders) =>
        mapConcurrent(
          folders.flatMap(({ path }) => inside.get(path) ?? []),
          4 * FILES_AT_ONCE,
          look,
        ),
      );
    },
    async list(exclude) {
      const excluded = await excluding(exclude);
      return walk((folders) =>
        mapConcurrent(
          folders.filter((entry) => !excluded(entry)),
          FILES_AT_ONCE,
          children,
        ),
      );
    },
    async hash(files) {
      const hashes = new Map<string, string>();
      await read(files, async ({ path }, chunks) => {
        try {
          hashes.set(path, await hashChunks(chunks));
        } catch (error) {
          if (sftpStatus(error) === undefined) throw error;
        }
      });
      return hashes;
    },
    read,
    async realPath(path) {
      const full = withoutTilde(path);
      try {
        // OpenSSH also resolves a path whose last part does not exist.
        const stats = await sftp.call<Stats>((channel, done) => channel.stat(full, done));
        if (!stats.isDirectory()) return undefined;
        return await sftp.call<string>((channel, done) => channel.realpath(full, done));
      } catch (error) {
        if (sftpStatus(error) === undefined) throw error;
        return undefined;
      }
    },
    async idOf(database, name) {
      const chunks: Buffer[] = [];
      try {
        for await (const chunk of readChunks(sftp, `/etc/${database}`, 0, signal)) chunks.push(chunk);
      } catch (error) {
        if (sftpStatus(error) === undefined) throw error;
      }
      return idIn(Buffer.concat(chunks).toString(), name);
    },
    apply: (changes, sent) => installOverSftp({ sftp, root, signal, at, warn }, changes, sent),
    close: () => Promise.resolve(sftp.release()),
  };
}

/** What the SFTP side of a transfer works with. */
export interface SftpContext {
  sftp: Sftp;
  root: string;
  signal: AbortSignal;
  /** Runs work on the full path of an entry, and names that path if the server refuses. */
  at: <T>(path: string, work: (full: string) => Promise<T>) => Promise<T>;
  warn: (message: string) => void;
}

export const FILES_AT_ONCE = 32;

/** Makes the changes. Each file is written beside its place, for its owner alone, and then renamed. */
export async function installOverSftp(
  { sftp, root, signal, at, warn }: SftpContext,
  changes: Changes,
  sent: (bytes: number) => void,
): Promise<boolean> {
  const { call } = sftp;
  const stat = (path: string) => call<Stats>((channel, done) => channel.stat(path, done));
  const chmod = (path: string, mode: number) => call((channel, done) => channel.chmod(path, mode, done));
  const unlink = (path: string) => call((channel, done) => channel.unlink(path, done));
  const mkdir = (path: string, mode: number) => call((channel, done) => channel.mkdir(path, { mode }, done));

  async function chown(path: string, { uid, gid }: Owner): Promise<void> {
    if ((uid ?? gid) === undefined) return;
    // SFTP sets both ids or neither.
    const now = await stat(path);
    await call((channel, done) => channel.chown(path, uid ?? now.uid, gid ?? now.gid, done));
  }

  async function makeFolders(path: string, mode: number): Promise<void> {
    if (await stat(path).then(Boolean, () => false)) return;
    const { folder } = splitPath(path.replace(/\/+$/, ""));
    if (folder !== path) await makeFolders(folder, 0o755);
    // Another upload may be making the same directory.
    await mkdir(path, mode).then(
      () => chmod(path, mode),
      (error: unknown) => stat(path).catch(() => Promise.reject(error as Error)),
    );
  }

  async function run(steps: readonly Step[]): Promise<void> {
    for (const step of steps) {
      await at(step.path, (path) => {
        if (step.op === "chmod") return chmod(path, step.mode);
        if (step.op === "chown") return chown(path, step);
        if (step.op === "unlink" || step.op === "purge") return unlink(path).catch(ignoreMissing);
        const removing = call((channel, done) => channel.rmdir(path, done));
        return step.op === "rmdir"
          ? removing
          : removing.catch((error: unknown) => (sftpStatus(error) === undefined ? removing : undefined));
      });
    }
  }

  async function replace(temporary: string, path: string): Promise<void> {
    try {
      return await call((channel, done) => channel.ext_openssh_rename(temporary, path, done));
    } catch (error) {
      if (!(error instanceof Error) || !error.message.includes("does not support")) throw error;
    }
    const rename = (from: string, to: string) => call((channel, done) => channel.rename(from, to, done));
    // The standard's own rename refuses to replace a file.
    await rename(temporary, path).catch(async () => {
      await rename(path, `${temporary}.old`);
      await rename(temporary, path).catch((error: unknown) =>
        rename(`${temporary}.old`, path).then(() => Promise.reject(error as Error)),
      );
      await unlink(`${temporary}.old`);
      warn(`${path} was missing for a moment, since the server cannot replace a file in one step.`);
    });
  }

  async function writeFile(item: Put, temporary: string): Promise<void> {
    const handle = await call<Buffer>((channel, done) =>
      channel.open(temporary, "wx", { mode: item.mode & 0o600 }, done),
    );
    const close = () => call((channel, done) => channel.close(handle, done));
    await writeChunks(sftp, handle, readItem(item), signal, sent).catch(async (error: unknown) => {
      await close().catch(() => undefined);
      throw error;
    });
    await close();
  }

  async function put(item: Put, path: string): Promise<boolean> {
    const { kind, mode, inherit, target = "" } = item;
    if (kind === "directory") {
      await mkdir(path, 0o700);
      await chown(path, item);
      return chmod(path, mode).then(() => true);
    }
    const temporary = under(root, stagingFile(item.path, changes.stagingId));
    try {
      if (kind === "symlink") await call((channel, done) => channel.symlink(target, temporary, done));
      else {
        await writeFile(item, temporary);
        const sumOf = (file: string) => hashChunks(readChunks(sftp, file, Infinity, signal));
        if (changes.unlessSame && (await stat(temporary)).size === (await stat(path)).size) {
          if ((await sumOf(temporary)) === (await sumOf(path).catch(() => "")))
            return await unlink(temporary).then(() => false);
        }
        // Only root may give a file away, but its group may be one of the user's.
        if (inherit)
          await chown(temporary, inherit).catch(() =>
            chown(temporary, { gid: inherit.gid }).catch(() => undefined),
          );
        await chown(temporary, item);
        await chmod(temporary, mode);
      }
      throwIfAborted(signal);
      await replace(temporary, path);
      return true;
    } catch (error) {
      await unlink(temporary).catch(() => undefined);
      throw error;
    }
  }

  const { create } = changes;
  if (create !== undefined) await at("", (path) => makeFolders(path, create));
  await run([...changes.unlock, ...changes.prepare]);
  // Directories go level by level. Large files go one at a time, since one fills the connection.
  const waves = groupBy(changes.put, ({ kind, path, size }) =>
    kind === "directory"
      ? `0${String(path.split("/").length).padStart(4)}`
      : size > SMALL_FILE
        ? "large"
        : "small",
  );
  let replaced = true;
  for (const wave of [...waves.keys()].sort()) {
    const results = await mapConcurrent(waves.get(wave) ?? [], wave === "large" ? 1 : FILES_AT_ONCE, (item) =>
      at(item.path, (path) => put(item, path)),
    );
    replaced &&= !results.includes(false);
  }
  await run(changes.finish);
  return replaced;
}
