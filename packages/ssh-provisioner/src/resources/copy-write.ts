// Writes a copy, and saves what the stack is about to own before it does.
import { randomBytes } from "node:crypto";
import { changedPaths, isLongshoreError, type MaybeSecret } from "@longshore/core";
import { type FileEntries, type FileEntry, withParents } from "../files/entry.js";
import { type Excluded, excluding } from "../files/exclude.js";
import type { RemoteFolder } from "../files/remote-folder.js";
import type { ResolvedFolder } from "../files/transfer.js";
import { applyUpload, loneFileSize, type Payload, planUpload } from "../files/upload.js";
import { checkpointIn, type CopyCall, existing, inDestination, remoteContents } from "./copy-destination.js";
import { type LeftFiles, removeStaged, warnOfLeft } from "./copy-removal.js";
import {
  absolute,
  ancestry,
  type Checkpoint,
  type CopyRecord,
  FOLDER,
  isAmong,
  isDeclared,
  layout,
  mergeOwned,
  neighbours,
  type OwnedPaths,
  ownedPaths,
  relative,
} from "./ownership.js";
import type { CopyOutput } from "./types.js";

/** The state of a destination before a write. Paths are relative to it. */
interface Survey {
  found: FileEntries;
  /** Which of the entries that are not declared stay. */
  keep: Excluded;
  /** What the stack will own once it has written, by real path. */
  owned: OwnedPaths;
  /** What was declared before and is not any more, but stays. */
  left: LeftFiles;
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

  const left: LeftFiles = { preexisting: [], edited: [], clone: [], otherHost: [] };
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

export async function writeCopy(
  call: CopyCall,
  payload: Payload,
  prior: CopyRecord | undefined,
): Promise<Written> {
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
  // Dropped directories that were not empty, and copies behind a symlink that has moved, stay owned while they exist.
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
