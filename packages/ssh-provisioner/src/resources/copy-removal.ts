// Removes what a copy owns, and says why the rest stays.
import { posix } from "node:path";
import { holdsPlaceholder, isLongshoreError } from "@longshore/core";
import { quote } from "../commands/quote.js";
import { type FileEntries, type FileEntry, parentOf, withParents } from "../files/entry.js";
import { type RemoteFolder, type Step, stagingFile, stagingFolder } from "../files/remote-folder.js";
import { resolveFolder } from "../files/transfer.js";
import { atRealPaths, type CopyCall, inFolder, remoteContents } from "./copy-destination.js";
import {
  absolute,
  type Checkpoint,
  type CopyRecord,
  isAmong,
  layout,
  mergeOwned,
  type Neighbour,
  neighbours,
  ownedPaths,
} from "./ownership.js";
import type { CopyOutput } from "./types.js";

/** What removing a copy would do. Its entries have real paths, without the leading slash. */
export interface Removal {
  root: RemoteFolder;
  found: FileEntries;
  /** Parents come first. A directory goes only if it is empty by then. */
  removable: FileEntry[];
  /** Whether the resource owns or declares a real path. */
  covers: (path: string) => boolean;
  left: LeftFiles;
  /** The files that the resource owns, and that stay because this other one declares them. */
  shared: Map<string, Neighbour>;
}

/**
 * Finds what a resource owns, where it was written, and keeps what was edited or what a resource that stays declares.
 * It writes nothing.
 */
export async function withRemoval<T>(
  call: CopyCall,
  record: CopyRecord,
  location: CopyOutput["location"],
  work: (removal: Removal) => Promise<T>,
): Promise<T> {
  const { host, input, context } = call;
  const owned = ownedPaths(record, host.hostKey);
  const names = Object.keys(record.checkpoint?.contents ?? layout(input).contents);
  const declared = new Set(names.map((path) => absolute(location.folder, path)));
  const realFolders = await resolvePlanned(call, [...owned.keys()]);
  return atRealPaths(call, [...owned.keys(), ...declared], async (root, found) => {
    const others = neighbours(input, host.hostKey, context, realFolders);
    const staying = others.filter(({ leaving }) => !leaving);
    const proven = mergeOwned(owned, ...others.map((other) => other.owned()));
    const left: LeftFiles = { preexisting: [], edited: [], clone: [], otherHost: [] };
    const shared = new Map<string, Neighbour>();

    const candidates = [...found.values()].filter(({ path, kind }) => {
      const real = `/${path}`;
      const users = staying.filter((other) => other.declares(real) !== undefined);
      if (users.length === 0 && owned.has(real)) return true;
      const [user] = users;
      if (user && kind !== "directory" && owned.has(real)) shared.set(real, user);
      if (kind === "directory" || !declared.has(real)) return false;
      if (user && !users.some(({ sameLogin }) => sameLogin)) left.clone.push(real);
      if (!user && !proven.has(real))
        left[location.hostKey === host.hostKey ? "preexisting" : "otherHost"].push(real);
      return false;
    });
    const now = await remoteContents(root, candidates);
    const removable = candidates.filter(({ path }) => isAmong(now.get(path), proven.get(`/${path}`)));
    const going = new Set(removable.map(({ path }) => path));
    const edited = candidates.filter(({ path }) => !going.has(path)).map(({ path }) => path);
    // A neighbour that is deleted at the same time may have removed one since it was found.
    const remaining = edited.length > 0 ? await root.stat(withParents(edited)) : found;
    left.edited.push(...edited.filter((path) => remaining.has(path)).map((path) => `/${path}`));
    const covers = (path: string) => owned.has(path) || declared.has(path);
    return work({ root, found, removable, covers, left, shared });
  });
}

/** The real directories of unwritten neighbours that may declare one of `paths` through `~` or a symlink. */
async function resolvePlanned(call: CopyCall, paths: readonly string[]): Promise<Map<string, string>> {
  const { host, input, context } = call;
  const names = new Set(paths.map((path) => posix.basename(path)));
  const real = new Map<string, string>();
  for (const { planned, leaving } of neighbours(input, host.hostKey, context)) {
    if (!planned || leaving || real.has(planned.root) || holdsPlaceholder(planned.root)) continue;
    if (!Object.keys(planned.contents).some((path) => names.has(posix.basename(path)))) continue;
    const { root } = planned;
    const resolved = await inFolder(call, root, (folder) =>
      resolveFolder(folder, host.connection.route.subject, root),
    ).catch((error: unknown) => {
      // The neighbour may reach it with a sudo that this resource lacks.
      if (!isLongshoreError(error, "SSH_REMOTE_FILE")) throw error;
    });
    if (resolved) real.set(root, resolved.path);
  }
  return real;
}

export async function removeCopy(call: CopyCall, record: CopyRecord): Promise<void> {
  const { location } = record.checkpoint ?? record.output ?? {};
  if (!location) return;
  await removeStaged(call, record.checkpoint);
  await withRemoval(call, record, location, async ({ root, found, removable, covers, left }) => {
    warnOfLeft(call, left);
    const going = new Set(removable.map(({ path }) => path));
    const readOnly = [...new Set(removable.map(({ path }) => parentOf(path)))]
      .filter((path) => covers(`/${path}`))
      .flatMap((path) => found.get(path) ?? [])
      .filter(({ mode }) => (mode & 0o700) !== 0o700);
    const chmod = ({ path, mode }: FileEntry, extra = 0): Step => ({ op: "chmod", path, mode: mode | extra });
    const deepestFirst = removable.toReversed();
    await runSteps(root, [
      ...readOnly.map((entry) => chmod(entry, 0o700)),
      ...deepestFirst.flatMap(({ path, kind }): Step[] =>
        kind === "directory" ? [] : [{ op: "unlink", path }],
      ),
      ...deepestFirst.flatMap(({ path, kind }): Step[] =>
        kind === "directory" ? [{ op: "prune", path }] : [],
      ),
      ...readOnly.filter(({ path }) => !going.has(path)).map((entry) => chmod(entry)),
    ]);
  });
}

/** Removes the temporary files of a write that was killed. */
export async function removeStaged(call: CopyCall, checkpoint: Checkpoint | undefined): Promise<void> {
  if (checkpoint?.location.hostKey !== call.host.hostKey) return;
  const { contents, location, stagingId } = checkpoint;
  const names = Object.keys(contents).flatMap((path) =>
    path === "" ? [] : [stagingFolder(parentOf(path), stagingId), stagingFile(path, stagingId)],
  );
  const paths = [...new Set(names)].map((name) => absolute(location.folder, name));
  await atRealPaths(call, paths, (root, found) => {
    const staged = paths.map((path) => path.slice(1)).filter((path) => found.has(path));
    return runSteps(
      root,
      staged.map((path) => ({ op: "purge", path })),
    );
  });
}

async function runSteps(folder: RemoteFolder, finish: Step[]): Promise<void> {
  const nothing = { stagingId: "", create: undefined, unlock: [], prepare: [], put: [], unlessSame: false };
  if (finish.length > 0) await folder.apply({ ...nothing, finish }, () => undefined);
}

export const REASONS = {
  preexisting: "this stack did not create",
  edited: "someone else has changed",
  clone: "another resource declares on a host with the same key, which may be a clone of this one",
  otherHost: "this stack wrote when the host had a different host key, so this may be another machine",
};
export type Reason = keyof typeof REASONS;

/** The real paths of the files that are not removed, by the reason. */
export type LeftFiles = Record<Reason, string[]>;

export const MAX_NAMED = 10;

export function warnOfLeft({ host }: CopyCall, left: LeftFiles): void {
  const { subject } = host.connection.route;
  for (const [reason, paths] of Object.entries(left)) {
    if (paths.length === 0) continue;
    const more = paths.length > MAX_NAMED ? ` (and ${paths.length - MAX_NAMED} more)` : "";
    const command = `rm ${paths.slice(0, MAX_NAMED).map(quote).join(" ")}${more}`;
    const [what, them] = paths.length === 1 ? ["a file", "it"] : [`${paths.length} files`, "them"];
    const message = `Left ${what} on ${subject} that ${REASONS[reason as Reason]}. To remove ${them}, run there: ${command}`;
    host.emit?.({ type: "ssh.warning", level: "warning", subject, message });
  }
}
