import { messageOf } from "@longshore/core";
import { mapConcurrent, throwIfAborted } from "@longshore/core/internal";
import type { FileEntryWithStats, Stats } from "ssh2";
import { type Entry, entryOf, groupBy, parentOf, reachable, under } from "./entry.js";
import { excluding } from "./exclude.js";
import { hashChunks, SMALL_FILE } from "./local.js";
import { idIn, type RemoteFolder, remoteFailure, unsafeName } from "./remote-folder.js";
import { FILES_AT_ONCE, installOverSftp, type SftpContext } from "./sftp-install.js";
import { readChunks } from "./sftp-io.js";
import { type Sftp, statusOf } from "./sftp-session.js";

const NO_SUCH_FILE = 2;

/** A folder on a server that runs no commands. To compare a file, it reads it. */
export function sftpFolder(
  sftp: Sftp,
  subject: string,
  folder: string,
  signal: AbortSignal,
  warn: (message: string) => void,
): RemoteFolder {
  // A server starts in the user's home, and knows no tilde.
  const root = folder.replace(/^~(?=\/|$)/, ".");
  const at: SftpContext["at"] = async (path, work) => {
    throwIfAborted(signal);
    try {
      return await work(under(root, path));
    } catch (error) {
      throw statusOf(error) === undefined
        ? error
        : remoteFailure(subject, under(folder, path), messageOf(error), error);
    }
  };

  async function describe(path: string, stats: Stats): Promise<Entry> {
    const entry = { ...entryOf(path, stats), uid: stats.uid, gid: stats.gid };
    if (entry.kind !== "symlink") return entry;
    return {
      ...entry,
      target: await at(path, (full) => sftp.call<string>((channel, done) => channel.readlink(full, done))),
    };
  }

  async function look(path: string): Promise<Entry[]> {
    const stats = await at(path, (full) =>
      sftp
        .call<Stats>((channel, done) => channel[path === "" ? "stat" : "lstat"](full, done))
        .catch((error: unknown) =>
          statusOf(error) === NO_SUCH_FILE ? undefined : Promise.reject(error as Error),
        ),
    );
    return stats ? [await describe(path, stats)] : [];
  }

  async function children({ path }: Entry): Promise<Entry[]> {
    const listed = await at(path, (full) =>
      sftp.call<FileEntryWithStats[]>((channel, done) => channel.readdir(full, done)),
    );
    const odd = listed.find(({ filename }) => filename === "" || /[/\0]/.test(filename));
    if (odd) throw unsafeName(subject, odd.filename);
    return mapConcurrent(listed, FILES_AT_ONCE, ({ filename, attrs }) =>
      describe(under(path, filename), attrs),
    );
  }

  /** Goes down level by level, and only into real folders. */
  async function walk(below: (folders: Entry[]) => Promise<Entry[][]>) {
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
    list(exclude) {
      const excluded = excluding(exclude);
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
          if (statusOf(error) === undefined) throw error;
        }
      });
      return hashes;
    },
    read,
    realPath: () =>
      sftp
        .call<string>((channel, done) => channel.realpath(root, done))
        .catch((error: unknown) =>
          statusOf(error) === undefined ? Promise.reject(error as Error) : undefined,
        ),
    async idOf(database, name) {
      const chunks: Buffer[] = [];
      try {
        for await (const chunk of readChunks(sftp, `/etc/${database}`, 0, signal)) chunks.push(chunk);
      } catch (error) {
        if (statusOf(error) === undefined) throw error;
      }
      return idIn(Buffer.concat(chunks).toString(), name);
    },
    apply: (changes, sent) => installOverSftp({ sftp, root, signal, at, warn }, changes, sent),
    close: () => Promise.resolve(sftp.release()),
  };
}
