// The lifecycle that `ssh.file` and `ssh.directory` share: each is a copy of local content in a remote folder.
import { randomBytes } from "node:crypto";
import { posix } from "node:path";
import {
  abortable,
  changedPaths,
  holdsPlaceholder,
  isLongshoreError,
  type MaybeSecret,
  type ResourceContext,
} from "@longshore/core";
import { quote } from "../commands/quote.js";
import { type FileEntries, type FileEntry, parentOf, withParents } from "../files/entry.js";
import { type Excluded, excluding } from "../files/exclude.js";
import { hashItems, type Item } from "../files/local.js";
import { type RemoteFolder, type Step, stagingFile, stagingFolder } from "../files/remote-folder.js";
import { type ResolvedFolder, resolveFolder, withRemoteFolder } from "../files/transfer.js";
import { applyUpload, loneFileSize, type Payload, planUpload } from "../files/upload.js";
import { type Hosts, type ResourceHost, sshUrl } from "./hosts.js";
import {
  absolute,
  ancestry,
  type Checkpoint,
  type CopyInput,
  type CopyRecord,
  FOLDER,
  isAmong,
  isDeclared,
  layout,
  mergeOwned,
  type Neighbour,
  neighbours,
  resourceKey,
  type OwnedPaths,
  ownedPaths,
  relative,
} from "./ownership.js";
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

/**
 * It includes the id, since two resources with one destination are not one external resource: they may own different
 * paths, or the same behind a symlink that has moved. `remove` itself spares each path that another resource declares.
 */
export function copyIdentity({ connection, dest }: CopyInput, { id }: ResourceContext): string {
  const path = dest.startsWith("/") ? dest : `/~/${dest.replace(/^~(\/|$)/, "")}`;
  return `${sshUrl(connection, posix.normalize(path))}#${id}`;
}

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

function inFolder<T>(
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

/** Works in the folder that the declared path leads to now. */
export function inDestination<T>(
  call: CopyCall,
  work: (folder: RemoteFolder, resolved: ResolvedFolder) => Promise<T>,
): Promise<T> {
  const { root } = layout(call.input);
  const { subject } = call.host.connection.route;
  return inFolder(call, root, async (folder) => work(folder, await resolveFolder(folder, subject, root)));
}

/** Looks up real paths, and follows no symlink that has taken the place of a folder on the way. */
const atRealPaths = <T>(
  call: CopyCall,
  paths: readonly string[],
  work: (root: RemoteFolder, found: FileEntries) => Promise<T>,
) =>
  inFolder(call, "/", async (root) =>
    work(root, await root.stat(withParents(paths.map((path) => path.slice(1))))),
  );

const existing = async (call: CopyCall, paths: readonly string[]): Promise<FileEntries> =>
  paths.length === 0 ? new Map() : atRealPaths(call, paths, (_, found) => Promise.resolve(found));

/** Whether anything may be left of a copy that is not at its destination, because a symlink on its path has moved. */
export function ownsElsewhere(record: CopyRecord & { output: CopyOutput }, folder: string): boolean {
  const owned = [...ownedPaths(record, record.output.location.hostKey)];
  return owned.some(([path, contents]) => !isAmong(FOLDER, contents) && relative(folder, path) === undefined);
}

/** The output for a destination that `find` looks at. Nothing in it is owned. */
export const foundOutput = ({ host }: CopyCall, { path }: ResolvedFolder): CopyOutput => ({
  location: { hostKey: host.hostKey, folder: path },
  owned: {},
  changeId: "",
  hostKeys: host.hostKeys,
});

/** The declared paths at which one of the others declares different content. */
function conflicts(input: CopyInput, folder: string, others: readonly Neighbour[]): string[] {
  if (others.length === 0) return [];
  return Object.entries(layout(input).contents).flatMap(([path, content]) => {
    const real = absolute(folder, path);
    return others.every((other) => isAmong(other.declares(real) ?? content, [content])) ? [] : [path];
  });
}

/** The state of a destination before a write. Paths are relative to it. */
interface Survey {
  found: FileEntries;
  /** Which of the entries that are not declared stay. */
  keep: Excluded;
  /** What the stack will own once it has written, by real path. */
  owned: OwnedPaths;
  /** What was declared before and is not any more, but stays. */
  left: Record<Reason, string[]>;
}

/** Looks at a destination, and decides path by path what the stack owns there and what a write removes. */
export async function survey(
  { host, input, context }: CopyCall,
  folder: RemoteFolder,
  resolved: ResolvedFolder,
  prior: CopyRecord | undefined,
): Promise<Survey> {
  const { tree, contents } = layout(input);
  const real = (path: string) => absolute(resolved.path, path);
  const declared = (path: string) => (Object.hasOwn(contents, path) ? contents[path] : undefined);
  const finished: OwnedPaths = prior ? ownedPaths(prior, host.hostKey) : new Map<string, MaybeSecret[]>();
  const before = mergeOwned(finished, ownedPaths({ input, checkpoint: checkpointIn(context) }, host.hostKey));
  const earlier = tree
    ? [
        ...Object.keys(prior ? layout(prior.input).contents : {}),
        ...[...before.keys()].flatMap((path) => relative(resolved.path, path) ?? []),
      ]
    : [];

  const mirror = "files" in input && input.delete ? input : undefined;
  const found = await (mirror
    ? folder.list(mirror.exclude)
    : folder.stat(withParents([...Object.keys(contents), ...earlier])));
  // Only now, so that it includes whoever made a path that has just been found.
  const others = neighbours(input, host.hostKey, context);
  const proven = mergeOwned(before, ...others.map((other) => other.owned()));

  const dropped = new Set(
    earlier.filter((path) =>
      found.get(path)?.kind === "directory" ? declared(path) !== FOLDER : declared(path) === undefined,
    ),
  );
  // A checkpoint says only what was about to be written, and a neighbour may be on a clone. The content must agree.
  const needsCheck = ({ path }: FileEntry) =>
    proven.has(real(path)) &&
    (dropped.has(path) || (declared(path) !== undefined && !finished.has(real(path))));
  const now = await remoteContents(folder, [...found.values()].filter(needsCheck));
  const isIntact = (path: string) => isAmong(now.get(path), proven.get(real(path)));

  const owned = new Map(before);
  for (const path of ancestry(resolved.path)) {
    const isMissing = relative(path, resolved.existing) === undefined;
    if (isMissing || isAmong(FOLDER, proven.get(path))) owned.set(path, [FOLDER]);
  }
  for (const [path, content] of Object.entries(contents)) {
    const isOurs = !found.has(path) || finished.has(real(path)) || isIntact(path) || context.adopt;
    const previous = found.has(path) ? (proven.get(real(path)) ?? []) : [];
    if (isOurs) owned.set(real(path), [content, ...previous]);
    else owned.delete(real(path));
  }

  const left: Survey["left"] = { preexisting: [], edited: [], clone: [], otherHost: [] };
  const removable = new Set<string>();
  for (const path of dropped) {
    if (!found.has(path)) continue;
    if (isDeclared(others, real(path))) {
      if (declared(path) === undefined && others.some((other) => other.owned().has(real(path))))
        owned.delete(real(path));
    } else if (isIntact(path)) removable.add(path);
    else if (!mirror && found.get(path)?.kind !== "directory") {
      left[before.has(real(path)) ? "edited" : "preexisting"].push(real(path));
      owned.delete(real(path));
    }
  }

  const excluded = await excluding(mirror?.exclude);
  const keep: Excluded = (entry) =>
    mirror ? excluded(entry) || isDeclared(others, real(entry.path)) : !removable.has(entry.path);
  return { found, keep, owned, left };
}

/** What a write leaves in the output. */
export interface Written extends CopyOutput {
  owned: Record<string, MaybeSecret[]>;
  /** The entry of a single file. */
  entry: FileEntry | undefined;
}

async function writeCopy(call: CopyCall, payload: Payload, prior: CopyRecord | undefined): Promise<Written> {
  const { host, input, context } = call;
  const { tree, contents } = layout(input);
  await removeStaged(call, checkpointIn(context));

  /** What a first attempt at a creation is about to make. */
  let absent: string[] | undefined;
  const upload = { ...call, fileSize: loneFileSize(payload) };
  const { location, owned, result } = await inDestination(upload, async (folder, resolved) => {
    const { owned, left, ...destination } = await survey(call, folder, resolved, prior);
    const plan = await planUpload(host, folder, payload, input, destination, context.signal);
    const location = { hostKey: host.hostKey, folder: resolved.path };
    await context.saveCheckpoint?.({
      location,
      hostKeys: host.hostKeys,
      contents,
      owned: Object.fromEntries(owned),
      stagingId: plan.changes.stagingId,
    } satisfies Checkpoint);
    if (!prior && !checkpointIn(context))
      absent = [
        ...ancestry(resolved.path).filter((path) => relative(path, resolved.existing) === undefined),
        ...plan.changes.put
          .map(({ path }) => absolute(resolved.path, path))
          .filter((path) => owned.has(path)),
      ];
    const result = await applyUpload(host, folder, payload, plan);
    warnOfLeft(call, left);
    return { location, owned, result };
  }).catch(async (error: unknown) => {
    if (absent && isLongshoreError(error, "SSH_REMOTE_FILE")) await dropCheckpointIfUnused(call, absent);
    throw error;
  });

  const current = new Map(
    Object.entries(contents).map(([path, content]) => [absolute(location.folder, path), content]),
  );
  const parents = ancestry(location.folder);
  // Dropped folders that were not empty, and copies behind a symlink that has moved, stay owned while they exist.
  const others = [...owned.keys()].filter((path) => !current.has(path) && !parents.includes(path));
  const [file = ""] = tree ? [] : current.keys();
  const lookFor = tree ? others : [file, ...others];
  const found = await existing(call, lookFor);
  for (const path of others) if (!found.has(path.slice(1))) owned.delete(path);
  for (const [path, content] of current) if (owned.has(path)) owned.set(path, [content]);

  // An interrupted call may have done the writing.
  const changed = result.changed.length + result.removed.length > 0 || context.interrupted;
  // After a change of id, the former resource's `changeId` still holds.
  const twins = (context.siblings?.() ?? [])
    .filter(({ kind }) => kind !== "exec")
    .map((sibling) => sibling as CopyRecord)
    .filter(({ output }) => changedPaths(output?.location, location).length === 0);
  const same = (changed ? [] : prior?.output?.changeId ? [prior] : twins).find(
    (record) => changedPaths(layout(record.input).contents, contents).length === 0,
  );
  return {
    location,
    owned: Object.fromEntries(owned),
    changeId: same?.output?.changeId || randomBytes(8).toString("hex"),
    hostKeys: host.hostKeys,
    entry: tree ? undefined : found.get(file.slice(1)),
  };
}

/** A creation that the host refused outright, as for lack of sudo, has made nothing and is to leave nothing in state. */
async function dropCheckpointIfUnused(call: CopyCall, absent: readonly string[]): Promise<void> {
  const made = await existing(call, absent).catch(() => undefined);
  if (made && !absent.some((path) => made.has(path.slice(1)))) await call.context.saveCheckpoint?.(undefined);
}

/** Removes the temporary files of a write that was killed. */
async function removeStaged(call: CopyCall, checkpoint: Checkpoint | undefined): Promise<void> {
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

/** What removing a copy would do. Its entries have real paths, without the leading slash. */
export interface Removal {
  root: RemoteFolder;
  found: FileEntries;
  /** Parents come first. A folder goes only if it is empty by then. */
  removable: FileEntry[];
  /** Whether the resource owns or declares a real path. */
  covers: (path: string) => boolean;
  left: Survey["left"];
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
    const left: Survey["left"] = { preexisting: [], edited: [], clone: [], otherHost: [] };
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

/** Where the folders of unwritten neighbours lead to, for those that may declare one of `paths` through `~` or a symlink. */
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

async function removeCopy(call: CopyCall, record: CopyRecord): Promise<void> {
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

export const MAX_NAMED = 10;

function warnOfLeft({ host }: CopyCall, left: Record<Reason, string[]>): void {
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

/** Writes and removes the copies of one plugin. */
export interface Copies {
  /**
   * For `diff`: records that the program declares a stored copy. Resolves to its paths that another resource may have
   * overwritten, as after a rename that failed and was undone.
   */
  declare(input: CopyInput, output: CopyOutput, context: ResourceContext): Promise<string[]>;
  /** Ends a run. */
  close(): void;
  write(
    input: CopyInput,
    payload: Payload,
    prior: CopyRecord | undefined,
    context: ResourceContext,
  ): Promise<Written>;
  /** For `delete`, and without an output for `discard`. */
  remove(stored: Omit<CopyRecord, "checkpoint">, context: ResourceContext): Promise<void>;
}

export function createCopies(hosts: Hosts): Copies {
  const running = new Set<{ hostKey: string; writes: boolean; removes: boolean; done: Promise<unknown> }>();

  /** The copies that this run has declared so far. One that overwrites these is meant to, and is not undone. */
  const declared = new Set<string>();

  /** On one host, writes and removals take turns. A write would otherwise count on a file that is about to go. */
  async function inTurn<T>(
    { host: { hostKey }, context }: CopyCall,
    { writes, removes }: { writes: boolean; removes: boolean },
    work: () => Promise<T>,
  ): Promise<T> {
    const ahead = [...running]
      .filter(
        (other) => other.hostKey === hostKey && ((writes && other.removes) || (removes && other.writes)),
      )
      .map(({ done }) => done);
    const done = abortable(Promise.allSettled(ahead), context.signal).then(work);
    const turn = { hostKey, writes, removes, done };
    running.add(turn);
    return done.finally(() => running.delete(turn));
  }

  return {
    async declare(input, output, context) {
      const key = resourceKey(input, context.id);
      declared.add(`${context.stack} ${key}`);
      await hosts.declare(input.connection, output);
      const others = neighbours(input, output.location.hostKey, context);
      return conflicts(
        input,
        output.location.folder,
        others.filter((other) => other.sameLogin && other.displaced(key)),
      );
    },
    close: () => declared.clear(),
    async write(input, payload, prior, context) {
      declared.add(`${context.stack} ${resourceKey(input, context.id)}`);
      await hosts.declare(input.connection);
      const stored = prior?.output ?? checkpointIn(context);
      const call = { host: await hosts.connect(input.connection, stored, context), input, context };
      const removes = "files" in input && Boolean(input.delete || stored);
      const written = await inTurn(call, { writes: true, removes }, () => writeCopy(call, payload, prior));
      const { hostKey, folder } = written.location;
      const displaced = neighbours(input, hostKey, context)
        .filter((other) => other.sameLogin && !declared.has(`${context.stack} ${other.key}`))
        .filter((other) => conflicts(input, folder, [other]).length > 0)
        .map(({ key }) => key);
      return { ...written, ...(displaced.length > 0 && { displaced }) };
    },
    async remove({ input, output }, context) {
      const checkpoint = checkpointIn(context);
      // Nothing is written before the first checkpoint.
      if (!output && !checkpoint) return;
      const host = await hosts.reconnect(input, output ?? checkpoint, context);
      if (!host) return;
      const call = { host, input, context };
      await inTurn(call, { writes: false, removes: true }, () =>
        removeCopy(call, { input, output, checkpoint }),
      );
    },
  };
}
