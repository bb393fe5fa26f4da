import { LongshoreError } from "@longshore/core";
import { sha256 } from "@longshore/core/internal";
import { type FileEntries, type FileEntry, parentOf, under } from "./entry.js";
import type { Chunks, Item } from "./local.js";

export interface Owner {
  uid?: number | undefined;
  gid?: number | undefined;
}

/** A change to what is already on the host. */
export type Step =
  | { op: "chmod"; path: string; mode: number }
  | ({ op: "chown"; path: string } & Owner)
  /** `prune` removes a directory if it is empty. `purge` removes a staging file or directory with its content. */
  | { op: "unlink" | "rmdir" | "prune" | "purge"; path: string };

/** What to send, with the owner that it must get. */
export interface Put extends Item {
  /** The owner of the file that it replaces, which it gets if the user may give it. */
  inherit?: Owner;
}

/** All that an upload does, in order. */
export interface Changes {
  /** Makes the names of the temporary files unique, and lets a later run find those of a killed one. */
  stagingId: string;
  /** If the directory is missing, it is made with this mode, and its parents with 755. */
  create: number | undefined;
  /** Makes read-only directories writable. */
  unlock: Step[];
  /** Clears the way for `put`. */
  prepare: Step[];
  /** Each directory comes before its content, and is writable until `finish`. */
  put: Put[];
  /** Drop the one file in `put` if it turns out to equal what is there. */
  unlessSame: boolean;
  finish: Step[];
}

/** A directory on a host, which need not exist yet. Only the directory itself, `""`, is followed if it is a symlink. */
export interface RemoteFolder {
  /** The directory and those of the paths that exist, given that each one's parents are among them. */
  stat(paths: readonly string[]): Promise<FileEntries>;
  /** The directory and all below it. The content of an excluded directory may be left out. */
  list(exclude?: readonly string[]): Promise<FileEntries>;
  /** The SHA-256 of each file that can be read. */
  hash(files: readonly FileEntry[]): Promise<Map<string, string>>;
  /** Hands over the content of each file. The chunks end in an error if the file could not be read whole. */
  read(files: readonly FileEntry[], take: (file: FileEntry, chunks: Chunks) => Promise<void>): Promise<void>;
  /** The absolute path of any directory on the host, with its symlinks resolved. Undefined if there is none. */
  realPath(path: string): Promise<string | undefined>;
  idOf(database: "passwd" | "group", name: string): Promise<number | undefined>;
  /** The last call before `close`. Resolves to false if `unlessSame` dropped the file. */
  apply(changes: Changes, sent: (bytes: number) => void): Promise<boolean>;
  close(): Promise<void>;
}

/** Where a shell collects the new entries of a directory before it renames them. */
export const stagingFolder = (folder: string, stagingId: string): string =>
  under(folder, `.longshore-${stagingId}`);

/** Where SFTP writes a file before it renames it. */
export const stagingFile = (path: string, stagingId: string): string =>
  stagingFolder(parentOf(path), stagingId) + sha256(path).slice(0, 16);

/** Finds an id in the text of /etc/passwd or /etc/group. */
export function idIn(database: string, name: string): number | undefined {
  const id = database
    .split("\n")
    .find((line) => line.startsWith(`${name}:`))
    ?.split(":")[2];
  return id === undefined ? undefined : Number(id);
}

export function remoteFailure(subject: string, path: string, why: string, cause?: unknown): LongshoreError {
  const denied = /permission denied|not permitted/i.test(why)
    ? " If it needs another user's permissions, pass sudo."
    : "";
  const message = `Cannot use ${path} on ${subject}: ${why.replace(/\.?$/, ".")}${denied}`;
  return new LongshoreError("SSH_REMOTE_FILE", message, { subject, cause, details: { path } });
}

export const unsafeName = (subject: string, name: string): LongshoreError =>
  new LongshoreError(
    "SSH_UNSAFE_NAME",
    `${subject} listed the name ${JSON.stringify(name)}, which could lead out of the directory. Nothing was written.`,
    { subject },
  );
