// What a preview shows of `ssh.file` and `ssh.directory`.
import { isUtf8 } from "node:buffer";
import {
  type CheckContext,
  type DryRun,
  knownAfterApply,
  type ResourceContext,
  holdsPlaceholder,
  isLongshoreError,
  isSecret,
  LongshoreError,
  reveal,
  secret,
} from "@longshore/core";
import { type FileEntries, type FileEntry, under } from "../files/entry.js";
import { type Chunks, type Item, readItem } from "../files/local.js";
import type { RemoteFolder } from "../files/remote-folder.js";
import { type Payload, planUpload, resolveOwner } from "../files/upload.js";
import { type CopyCall, checkpointIn, inDestination } from "./copy-destination.js";
import { MAX_NAMED, REASONS, type Reason, withRemoval } from "./copy-removal.js";
import { survey } from "./copy-write.js";
import type { Hosts } from "./hosts.js";
import { absolute, type CopyInput, type CopyRecord } from "./ownership.js";
import type { CopyOutput } from "./types.js";

type Step = NonNullable<DryRun["steps"]>[number];

/** Larger files, and those after the first so many, are listed without their content. */
const MAX_DIFF_BYTES = 64 * 1024;
const MAX_DIFFS = 50;

/** Whether an earlier change of a preview names or writes a local source, which must then not be read. */
export const isYetToCome = (source: string | undefined, context: CheckContext | undefined): boolean =>
  source !== undefined && (holdsPlaceholder(source) || context?.willWrite?.(source) === true);

/** The outputs that only a write can know. An update keeps its stored location. */
export const plannedCopy = ({ priorOutput }: ResourceContext): Partial<CopyOutput> => ({
  changeId: knownAfterApply(),
  ...(priorOutput === undefined && { location: { hostKey: knownAfterApply(), folder: knownAfterApply() } }),
});

/** Compares the payload with the host, as a write does. Without a payload, the source is yet to be written. */
export async function dryRunCopy(
  call: CopyCall,
  payload: Payload | undefined,
  prior: CopyRecord | undefined,
): Promise<DryRun> {
  const { host, input, context } = call;
  const { subject } = host.connection.route;
  if (!payload || holdsPlaceholder(input))
    return {
      unchecked: [
        `${input.dest} on ${subject} was not compared, since an earlier change decides what goes there.`,
      ],
    };

  return inDestination(call, async (folder, resolved) => {
    const unchecked: string[] = [];
    // An earlier command of the same run may create the user.
    const { uid: owner, gid: group } = await resolveOwner(folder, input, subject, payload.root).catch(
      (error: unknown) => {
        if (!isLongshoreError(error, "SSH_REMOTE_FILE")) throw error;
        unchecked.push(error.message);
        return { uid: undefined, gid: undefined };
      },
    );
    const { found, keep, owned } = await survey(call, folder, resolved, prior);
    const plan = await planUpload(
      host,
      folder,
      payload,
      { ...input, owner, group },
      { found, keep },
      context.signal,
    );

    const wanted = new Map(plan.wanted.map((item) => [item.path, item]));
    const rewritten = plan.changes.put.filter(({ path }) => found.has(path));
    const contents = await contentDiffs(folder, rewritten, found, input, prior?.input);
    const steps = plan.changed.map((path): Step => {
      const [before, after] = [found.get(path), wanted.get(path)];
      const subject = under(payload.root, path);
      if (!before || !after) return { action: "create", subject };
      return {
        action: "update",
        subject,
        fields: [...attributeDiffs(before, after), ...(contents.get(path) ?? [])],
      };
    });
    const removals = plan.removed.map(
      (path): Step => ({ action: "delete", subject: under(payload.root, path) }),
    );

    const foreign = plan.wanted.filter(
      ({ path, kind }) => kind !== "directory" && !owned.has(absolute(resolved.path, path)),
    );
    // For a new resource, the prior is what `find` found, which no write has given a change id.
    const isNew = !prior || prior.output?.changeId === "";
    const warning = `${input.dest} on ${subject} ${"files" in input ? "has files that were" : "was"} there before. Deleting this resource will leave ${"files" in input ? "them" : "it"}, unless it has the option adopt.`;
    return {
      steps: [...steps, ...removals],
      unchecked,
      warnings: foreign.length > 0 && isNew ? [warning] : [],
    };
  });
}

/** The files that deleting a copy would remove, and those that would stay. */
export async function dryRunRemoval(
  hosts: Hosts,
  { input, output }: Omit<CopyRecord, "checkpoint">,
  context: ResourceContext,
): Promise<DryRun> {
  const checkpoint = checkpointIn(context);
  const { location } = checkpoint ?? output ?? {};
  const host = location && (await hosts.tryReconnect(input, output ?? checkpoint, context));
  if (!location || !host) return {};
  if (typeof host === "string") return { unchecked: [host] };
  const { subject } = host.connection.route;

  const record = { input, output, checkpoint };
  const { removable, left, shared } = await withRemoval(
    { host, input, context },
    record,
    location,
    (removal) => Promise.resolve(removal),
  );
  for (const [path, { key, untargeted }] of shared) {
    if (!untargeted) continue;
    // Sparing the file would lose the proof that the stack made it, which only a write of the other takes over.
    const message = `Did not delete ${path} on ${subject}, since the new ${key} now declares it and is not a target. Target both.`;
    throw new LongshoreError("STACK_REFUSED", message, { subject: context.id });
  }
  const kept = { ...left, shared: [...shared.keys()].filter((path) => !left.clone.includes(path)) };
  const warnings = Object.entries(kept).flatMap(([reason, paths]) => {
    const which = reason === "shared" ? "another resource declares" : REASONS[reason as Reason];
    const named =
      paths.slice(0, MAX_NAMED).join(", ") +
      (paths.length > MAX_NAMED ? ` and ${paths.length - MAX_NAMED} more` : "");
    return paths.length > 0 ? `Leaves what ${which}, on ${subject}: ${named}` : [];
  });
  const files = removable.filter(({ kind }) => kind !== "directory");
  return { steps: files.map(({ path }) => ({ action: "delete", subject: `/${path}` })), warnings };
}

function attributeDiffs(before: FileEntry, after: FileEntry): NonNullable<Step["fields"]> {
  const attributes = ({ kind, mode, target, uid = before.uid, gid = before.gid }: FileEntry) =>
    kind === "symlink" ? { kind, target } : { kind, mode: mode.toString(8), uid, gid };
  const [was, now]: Record<string, unknown>[] = [attributes(before), attributes(after)];
  return Object.entries(now ?? {}).flatMap(([path, value]) =>
    was?.[path] === value ? [] : { path, before: was?.[path], after: value },
  );
}

async function textOf(chunks: Chunks): Promise<string | undefined> {
  const parts: Buffer[] = [];
  for await (const chunk of chunks) parts.push(Buffer.from(chunk));
  const bytes = Buffer.concat(parts);
  return isUtf8(bytes) && !bytes.includes(0) ? bytes.toString() : undefined;
}

/** The old and new text of the small text files that are rewritten. */
async function contentDiffs(
  folder: RemoteFolder,
  items: readonly Item[],
  found: FileEntries,
  input: CopyInput,
  priorInput: CopyInput | undefined,
): Promise<Map<string, NonNullable<Step["fields"]>>> {
  const isSmallFile = (entry: FileEntry | undefined) =>
    entry?.kind === "file" && entry.size <= MAX_DIFF_BYTES;
  const small = items
    .filter((item) => isSmallFile(item) && isSmallFile(found.get(item.path)))
    .slice(0, MAX_DIFFS);
  const remote = new Map<string, string | undefined>();
  await folder
    .read(
      small.flatMap(({ path }) => found.get(path) ?? []),
      async ({ path }, chunks) => void remote.set(path, await textOf(chunks)),
    )
    .catch((error: unknown) => {
      // A file that this user may replace but not read is listed without its content.
      if (!isLongshoreError(error, "SSH_REMOTE_FILE")) throw error;
    });

  const [content, priorContent] = [input, priorInput].map((one) =>
    one && "content" in one ? one.content : undefined,
  );
  const diffs = new Map<string, NonNullable<Step["fields"]>>();
  for (const item of small) {
    const [before, after] = [remote.get(item.path), await textOf(readItem(item))];
    // The engine already shows a change from one declared content to the next.
    if (
      before === undefined ||
      after === undefined ||
      (content !== undefined && before === reveal(priorContent))
    )
      continue;
    // A preview ends up in logs and pull requests, so it shows no file that others on the host may not read.
    const isPublic =
      !isSecret(content) &&
      !isSecret(priorContent) &&
      (item.mode & (found.get(item.path)?.mode ?? 0) & 0o004) !== 0;
    const show = (text: string) => (isPublic ? text : secret(text));
    diffs.set(item.path, [{ path: "content", before: show(before), after: show(after) }]);
  }
  return diffs;
}
