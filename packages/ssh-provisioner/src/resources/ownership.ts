// Which paths on a host a resource may delete. A path is owned only if this stack found it absent and then wrote it.
// The proof is kept by real path, so that it stays with the file when a symlink on the declared path moves.
import { posix } from "node:path";
import { knownAfterApply, type MaybeSecret, type ResourceContext, reveal } from "@longshore/core";
import { splitPath } from "../files/entry.js";
import { sshUrl } from "./hosts.js";
import type { CopyOutput, HostOutput, StoredSshDirectory, StoredSshFile } from "./types.js";

/** What is at each path: a file's SHA-256, `-> TARGET` for a symlink, or {@link FOLDER}. */
export type Contents = Record<string, MaybeSecret>;

export const FOLDER = "/";

/** For each real path that the stack made, what it may have left there. An unfinished write leaves one of two. */
export type OwnedPaths = Map<string, MaybeSecret[]>;

export type CopyInput = StoredSshFile | StoredSshDirectory;

/** Saved before each write, so that a failed or killed one can be continued or removed. */
export interface Checkpoint extends HostOutput, Pick<CopyOutput, "location"> {
  contents: Contents;
  owned: Record<string, MaybeSecret[]>;
  stagingId: string;
}

/** What is stored of an `ssh.file` or `ssh.directory`. */
export interface CopyRecord {
  input: CopyInput;
  output?: (CopyOutput & { created?: readonly string[] }) | undefined;
  checkpoint?: Checkpoint | undefined;
}

/** A copy as paths below one remote directory. The contents of an `ssh.directory` include that root, as `""`. */
export interface Layout {
  root: string;
  tree: boolean;
  contents: Contents;
}

// Each diff looks at every other resource, so this is asked for often.
const layouts = new WeakMap<CopyInput, Layout>();

export function layout(input: CopyInput): Layout {
  const known = layouts.get(input) ?? readLayout(input);
  layouts.set(input, known);
  return known;
}

function readLayout(input: CopyInput): Layout {
  if ("files" in input) {
    const lines = Object.entries(input.files);
    const contents = lines.map(([path, line]) => [path, line.slice(line.indexOf(" ") + 1)] as const);
    return { root: input.dest, tree: true, contents: Object.fromEntries(contents) };
  }
  const { folder, name } = splitPath(input.dest);
  return { root: folder, tree: false, contents: { [name]: input.sha256 } };
}

export const absolute = (folder: string, path: string): string => posix.resolve("/", folder, path);

/** The path from `folder`, or undefined if it is outside of it. */
export function relative(folder: string, path: string): string | undefined {
  const prefix = folder.replace(/\/?$/, "/");
  return path === folder ? "" : path.startsWith(prefix) ? path.slice(prefix.length) : undefined;
}

/** A real directory and those above it, up to but without the root. */
export const ancestry = (folder: string): string[] =>
  folder === "/" ? [] : [folder, ...ancestry(posix.dirname(folder))];

export const isAmong = (content: MaybeSecret | undefined, contents: readonly MaybeSecret[] = []): boolean =>
  contents.some((other) => reveal(other) === reveal(content));

export function mergeOwned(...all: Iterable<readonly [string, MaybeSecret[]]>[]): OwnedPaths {
  const merged: OwnedPaths = new Map();
  for (const [path, contents] of all.flatMap((entries) => [...entries])) {
    const known = merged.get(path) ?? [];
    merged.set(path, [...known, ...contents.filter((content) => !isAmong(content, known))]);
  }
  return merged;
}

/** What a resource owns on the host with this key. Its proof says nothing about a host with another key. */
export function ownedPaths({ input, output, checkpoint }: CopyRecord, hostKey: string): OwnedPaths {
  const recorded = (stored: Pick<CopyOutput, "location" | "owned"> | undefined) =>
    stored?.location.hostKey === hostKey ? Object.entries(stored.owned ?? {}) : [];
  // Release 0.1 recorded only the directories that it made, and deleted every file that it declared.
  const assumed =
    output && !output.owned
      ? Object.entries(layout(input).contents)
          .filter(([path, content]) => content !== FOLDER || output.created?.includes(path))
          .map(([path, content]): [string, MaybeSecret[]] => [
            absolute(output.location.folder, path),
            [content],
          ])
      : [];
  return mergeOwned(assumed, recorded(output), recorded(checkpoint));
}

/** Whether the stack made anything for a copy, be it only a directory. */
export const ownsAnything = (record: CopyRecord & { output: CopyOutput }): boolean =>
  ownedPaths(record, record.output.location.hostKey).size > 0;

/** Whether anything may be left of a copy that is not at its destination, because a symlink on its path has moved. */
export function ownsElsewhere(record: CopyRecord & { output: CopyOutput }, folder: string): boolean {
  const owned = [...ownedPaths(record, record.output.location.hostKey)];
  return owned.some(([path, contents]) => !isAmong(FOLDER, contents) && relative(folder, path) === undefined);
}

/** Whether `adopt` has been added to a copy with files that were there before, which the next write takes over. */
export function awaitsAdoption(
  record: CopyRecord & { output: CopyOutput },
  { adopt }: ResourceContext,
): boolean {
  if (!adopt) return false;
  const { hostKey, folder } = record.output.location;
  const owned = ownedPaths(record, hostKey);
  return Object.entries(layout(record.input).contents).some(
    ([path, content]) => content !== FOLDER && !owned.has(absolute(folder, path)),
  );
}

/** Tells the copies of one plugin apart. */
export const resourceKey = (input: CopyInput, id: string): string =>
  `${"files" in input ? "directory" : "file"}:${id}`;

/** Another `ssh.file` or `ssh.directory` on the same host. */
export interface Neighbour {
  /** See {@link resourceKey}. */
  key: string;
  /** Whether it may have replaced the files of the resource with that key. */
  displaced(key: string): boolean;
  /** What it declares at a real path. */
  declares(path: string): MaybeSecret | undefined;
  owned(): OwnedPaths;
  /** This run deletes it. */
  leaving: boolean;
  /** It is new, and no target of this run. */
  untargeted: boolean;
  /** Its directory as declared and the paths in that, if it has not been written and so has no real path. */
  planned: Layout | undefined;
  /** False if only the host key is the same, as it is for another name of the host, and also for a clone. */
  sameLogin: boolean;
}

const logins = new WeakMap<object, string>();

function loginOf(connection: CopyInput["connection"]): string {
  const login = logins.get(connection) ?? sshUrl(connection);
  logins.set(connection, login);
  return login;
}

const withoutUser = (login: string) => login.replace(/(?<=^ssh:\/\/)[^/?]*@/, "");

/** `realFolders` says where the directories of those that are only planned lead to. */
export function neighbours(
  { connection }: CopyInput,
  hostKey: string,
  context: ResourceContext,
  realFolders?: ReadonlyMap<string, string>,
): Neighbour[] {
  const login = loginOf(connection);
  return (context.siblings?.() ?? []).flatMap((sibling) => {
    if (sibling.kind === "exec") return [];
    const record = sibling as CopyRecord;
    // There is none before the first write, which in a preview is only planned.
    const { location: known } = record.checkpoint ?? record.output ?? {};
    const location = known?.hostKey === knownAfterApply() ? undefined : known;
    const sameLogin = loginOf(record.input.connection) === login;
    const { root, contents: declared } = layout(record.input);
    const untargeted = sibling.untargeted === true;
    const sameHost = untargeted
      ? root.startsWith("/") && withoutUser(loginOf(record.input.connection)) === withoutUser(login)
      : location?.hostKey === hostKey;
    if (!sameLogin && !sameHost) return [];
    const contents = record.checkpoint?.contents ?? declared;
    const folder = location?.folder ?? realFolders?.get(root) ?? posix.normalize(root);
    let owned: OwnedPaths | undefined;
    return {
      key: resourceKey(record.input, sibling.id),
      displaced: (key) => record.checkpoint !== undefined || record.output?.displaced?.includes(key) === true,
      declares(path) {
        const name = relative(folder, path);
        return name !== undefined && Object.hasOwn(contents, name) ? contents[name] : undefined;
      },
      owned: () => (owned ??= ownedPaths(location ? record : { input: record.input }, hostKey)),
      leaving: sibling.leaving,
      untargeted,
      planned: location ? undefined : layout(record.input),
      sameLogin,
    };
  });
}

export const isDeclared = (others: readonly Neighbour[], path: string): boolean =>
  others.some((other) => other.declares(path) !== undefined);
