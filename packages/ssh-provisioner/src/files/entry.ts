/** A file, a directory or a symlink, here or on a host. */
export interface FileEntry {
  /** From the root of the transfer, with forward slashes. The root itself is `""`. */
  path: string;
  kind: "file" | "directory" | "symlink" | "other";
  /** The permission bits. */
  mode: number;
  size: number;
  /** Where a symlink points. */
  target?: string;
  uid?: number | undefined;
  gid?: number | undefined;
}

export type FileEntries = ReadonlyMap<string, FileEntry>;

const KINDS: Record<number, FileEntry["kind"]> = { 0o10: "file", 0o04: "directory", 0o12: "symlink" };

/** An entry from what `stat` gives. */
export const toEntry = (path: string, { mode, size }: { mode: number; size: number }): FileEntry => ({
  path,
  kind: KINDS[mode >> 12] ?? "other",
  mode: mode & 0o7777,
  size,
});

export const parentOf = (path: string): string => path.slice(0, Math.max(0, path.lastIndexOf("/")));
export const nameOf = (path: string): string => path.slice(path.lastIndexOf("/") + 1);

/** Joins without normalising, since `..` after a symlink is for the host to resolve. */
export const under = (folder: string, path: string): string =>
  folder === "" || path === "" || folder.endsWith("/") ? folder + path : `${folder}/${path}`;

/** A file's path on a host as its directory and its name. */
export function splitPath(path: string): { folder: string; name: string } {
  return { folder: parentOf(path) || (path.startsWith("/") ? "/" : "."), name: nameOf(path) };
}

/** Keeps the entries that are reached through real directories only, and so are truly inside the root. */
export function reachable(entries: Iterable<FileEntry>): Map<string, FileEntry> {
  const kept = new Map<string, FileEntry>();
  for (const entry of [...entries].sort((a, b) => (a.path < b.path ? -1 : 1))) {
    if (entry.path === "" || kept.get(parentOf(entry.path))?.kind === "directory")
      kept.set(entry.path, entry);
  }
  return kept;
}

/** The paths and all their parent directories, without the root. */
export function withParents(paths: Iterable<string>): string[] {
  const all = new Set(paths);
  for (const path of all) all.add(parentOf(path));
  all.delete("");
  return [...all];
}
