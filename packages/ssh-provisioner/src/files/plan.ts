import { randomBytes } from "node:crypto";
import { type FileEntries, type FileEntry, parentOf } from "./entry.js";
import type { Excluded } from "./exclude.js";
import type { Item } from "./local.js";
import type { Changes, Owner, Put, Step } from "./remote-folder.js";

/** What a directory should contain, and what it does. */
export interface Comparison {
  /** With their final modes and owners, each directory before its content. A tree starts with its root. */
  wanted: readonly Item[];
  found: FileEntries;
  /** The files whose content is already right. */
  equal: ReadonlySet<string>;
  /** What is to go, each directory after its content. */
  extra: readonly FileEntry[];
  /** `found` is not a full listing, so an extra directory may contain more, and then stays. */
  partial?: boolean;
}

export interface Plan {
  changes: Changes;
  changed: string[];
  unchanged: number;
}

/** What is found and not wanted, each directory after its content. A directory that keeps anything stays. */
export function findExtraneous(
  found: FileEntries,
  wanted: readonly Pick<FileEntry, "path" | "kind">[],
  spared: Excluded,
): FileEntry[] {
  const kept = new Map(wanted.map(({ path, kind }) => [path, kind]));
  const occupied = new Set([""]);
  return [...found.values()].reverse().filter((entry) => {
    const { path, kind } = entry;
    const wantedAs = kept.get(path);
    const displaced = wantedAs !== undefined && kind === "directory" && wantedAs !== kind;
    const goes = (displaced || wantedAs === undefined) && !occupied.has(path) && !spared(entry);
    if (!goes) occupied.add(parentOf(path));
    return goes;
  });
}

/** A directory that is in the way of a file or a symlink, and may not be removed. */
export function findObstacle({ wanted, found, extra }: Comparison): FileEntry | undefined {
  const going = new Set(extra.map(({ path }) => path));
  return wanted.find(
    ({ path, kind }) => kind !== "directory" && found.get(path)?.kind === "directory" && !going.has(path),
  );
}

export const sameOwner = (wanted: Owner, found: Owner): boolean =>
  (wanted.uid ?? found.uid) === found.uid && (wanted.gid ?? found.gid) === found.gid;

/** A directory inherits the set-group-id bit, and chmod does not clear it. */
const sameMode = (wanted: FileEntry, found: FileEntry): boolean =>
  wanted.kind === "symlink" ||
  wanted.mode === (wanted.kind === "file" ? found.mode : found.mode & (0o1777 | wanted.mode));

/** Whether mode and owner are as wanted. A symlink has neither to speak of. */
export const samePermissions = (wanted: FileEntry, found: FileEntry): boolean =>
  sameMode(wanted, found) && (wanted.kind === "symlink" || sameOwner(wanted, found));

/** The least that makes a directory contain what is wanted. */
export function planChanges({ wanted, found, equal, extra, partial }: Comparison): Plan {
  const put: Put[] = [];
  const changed: string[] = [];
  const narrow: Step[] = [];
  const own: Step[] = [];
  const displace: Step[] = [];
  const fileModes: Step[] = [];
  const folderModes = new Map<string, number>();
  let unchanged = 0;

  for (const item of wanted) {
    const { path, kind, mode, uid, gid } = item;
    const there = found.get(path);
    const fits =
      there?.kind === kind &&
      (kind === "directory" || (kind === "file" ? equal.has(path) : there.target === item.target));
    // SFTP cannot set the owner of a symlink, so that is set when it is made, and not looked at again.
    if (fits && samePermissions(item, there)) {
      if (kind !== "directory") unchanged++;
      continue;
    }
    changed.push(path);
    const writable = kind === "directory" ? mode | 0o700 : mode;
    if (fits) {
      // Between the old permissions and the new, it has only those that both give.
      narrow.push({ op: "chmod", path, mode: (there.mode & mode) | (kind === "directory" ? 0o700 : 0) });
      if (kind === "file") fileModes.push({ op: "chmod", path, mode });
    } else if (path !== "") {
      if (there && kind === "directory") displace.push({ op: "unlink", path });
      const inherits = kind === "file" && there?.kind === "file";
      put.push({ ...item, mode: writable, ...(inherits && { inherit: { uid: there.uid, gid: there.gid } }) });
    }
    if ((fits || path === "") && !sameOwner(item, there ?? {})) own.push({ op: "chown", path, uid, gid });
    if (kind === "directory" && (fits || writable !== mode)) folderModes.set(path, mode);
  }

  const isTree = wanted[0]?.path === "";
  const going = new Set(extra.map(({ path }) => path));
  const unlock: Step[] = [];
  for (const path of isTree ? new Set([...put, ...extra].map((entry) => parentOf(entry.path))) : []) {
    const folder = found.get(path);
    if (folder?.kind !== "directory" || (folder.mode & 0o700) === 0o700) continue;
    unlock.push({ op: "chmod", path, mode: folder.mode | 0o700 });
    if (!folderModes.has(path) && !going.has(path)) folderModes.set(path, folder.mode);
  }

  // Extra entries go last, so that nothing is missing before its successor is there, unless they are in the way.
  const written = new Set(put.map(({ path }) => path));
  const inTheWay = (path: string): boolean => path !== "" && (written.has(path) || inTheWay(parentOf(path)));
  const removals = [
    ...extra.filter(({ kind }) => kind !== "directory").map(({ path }): Step => ({ op: "unlink", path })),
    ...extra
      .filter(({ kind }) => kind === "directory")
      .map(({ path }): Step => ({ op: partial ? "prune" : "rmdir", path })),
  ];
  const changes: Changes = {
    stagingId: randomBytes(6).toString("hex"),
    create: found.has("") ? undefined : isTree ? (wanted[0]?.mode ?? 0) | 0o700 : 0o755,
    unlock,
    prepare: [...narrow, ...own, ...displace, ...removals.filter(({ path }) => inTheWay(path))],
    put,
    unlessSame: false,
    finish: [
      ...removals.filter(({ path }) => !inTheWay(path)),
      ...fileModes,
      // The deepest first, since a directory's final mode may bar the way into it.
      ...[...folderModes]
        .sort(([a], [b]) => b.length - a.length)
        .map(([path, mode]): Step => ({ op: "chmod", path, mode })),
    ],
  };
  return { changes, changed, unchanged };
}
