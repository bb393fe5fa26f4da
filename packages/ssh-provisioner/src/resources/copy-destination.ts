// Reads the place of a copy on its host: through the declared path, or at the real paths where it was written.
import type { ResourceContext } from "@longshore/core";
import { type FileEntries, type FileEntry, withParents } from "../files/entry.js";
import { hashItems, type Item } from "../files/local.js";
import type { RemoteFolder } from "../files/remote-folder.js";
import { type ResolvedFolder, resolveFolder, withRemoteFolder } from "../files/transfer.js";
import type { ResourceHost } from "./hosts.js";
import { type Checkpoint, type CopyInput, FOLDER, layout } from "./ownership.js";
import type { CopyOutput } from "./types.js";

/** One call of a resource, on a host that it is logged in to. */
export interface CopyCall {
  host: ResourceHost;
  input: CopyInput;
  context: ResourceContext;
  /** For a write: the size of the one file to upload. */
  fileSize?: number | undefined;
}

export const checkpointIn = (context: ResourceContext) => context.checkpoint as Checkpoint | undefined;

const describe = ({ path, kind, target = "" }: FileEntry, hashes: ReadonlyMap<string, string>) =>
  kind === "directory" ? FOLDER : kind === "symlink" ? `-> ${target}` : (hashes.get(path) ?? "unreadable");

export async function localContents(items: readonly Item[]): Promise<Map<string, string>> {
  const hashes = await hashItems(items);
  return new Map(items.map((item) => [item.path, describe(item, hashes)]));
}

export async function remoteContents(
  folder: RemoteFolder,
  found: readonly FileEntry[],
): Promise<Map<string, string>> {
  const hashes = await folder.hash(found.filter(({ kind }) => kind === "file"));
  return new Map(found.map((entry) => [entry.path, describe(entry, hashes)]));
}

export function inFolder<T>(
  { host, input, context, fileSize }: CopyCall,
  root: string,
  work: (folder: RemoteFolder) => Promise<T>,
) {
  return withRemoteFolder(
    host,
    { root, tree: "files" in input, fileSize, sudo: input.sudo, signal: context.signal },
    work,
  );
}

/** Works in the directory that the declared path leads to now. */
export function inDestination<T>(
  call: CopyCall,
  work: (folder: RemoteFolder, resolved: ResolvedFolder) => Promise<T>,
): Promise<T> {
  const { root } = layout(call.input);
  const { subject } = call.host.connection.route;
  return inFolder(call, root, async (folder) => work(folder, await resolveFolder(folder, subject, root)));
}

/** Looks up real paths, and follows no symlink that has taken the place of a directory on the way. */
export const atRealPaths = <T>(
  call: CopyCall,
  paths: readonly string[],
  work: (root: RemoteFolder, found: FileEntries) => Promise<T>,
) =>
  inFolder(call, "/", async (root) =>
    work(root, await root.stat(withParents(paths.map((path) => path.slice(1))))),
  );

export const existing = async (call: CopyCall, paths: readonly string[]): Promise<FileEntries> =>
  paths.length === 0 ? new Map() : atRealPaths(call, paths, (_, found) => Promise.resolve(found));

/** The output for a destination that `find` looks at. Nothing in it is owned. */
export const foundOutput = ({ host }: CopyCall, { path }: ResolvedFolder): CopyOutput => ({
  location: { hostKey: host.hostKey, folder: path },
  owned: {},
  changeId: "",
  hostKeys: host.hostKeys,
});
