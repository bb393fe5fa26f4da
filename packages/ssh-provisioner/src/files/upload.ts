import { basename } from "node:path";
import { invalidInput, isSecret, reveal } from "@longshore/core";
import { linkAbort, onAbort } from "@longshore/core/internal";
import { createDeadline } from "@longshore/waiter";
import { toBuffer, toChunks, type Content, isStream } from "../commands/content.js";
import type { HostContext } from "../connection/pool.js";
import { type FileEntries, type FileEntry, splitPath, under } from "./entry.js";
import { type Excluded, excluding } from "./exclude.js";
import { hashItems, type Item, localFailure, scanLocal } from "./local.js";
import {
  type FileSettings,
  type FolderSettings,
  parseMode,
  type TransferResult,
  type UploadOptions,
  type UploadSource,
} from "./options.js";
import { findExtraneous, findObstacle, type Plan, planChanges, samePermissions } from "./plan.js";
import { type Owner, remoteFailure, type RemoteFolder } from "./remote-folder.js";
import { withRemoteFolder, trackProgress } from "./transfer.js";

/** What is to be in a remote directory. */
export interface Payload {
  root: string;
  /** One file, or a tree that starts with its root. */
  items: Item[];
  /** Whether the modes are only defaults, which give way to those of a file that is replaced. */
  keepsMode: boolean;
}

/** What an upload is going to do. */
export interface UploadPlan extends Plan {
  /** The payload with its final modes and owners. */
  wanted: readonly Item[];
  removed: string[];
}

/** The size of the payload's file, if it has no other entry than that local file and its directory. */
export function loneFileSize({ items }: Payload): number | undefined {
  const [only, ...others] = items.filter(({ path }) => path !== "");
  return others.length === 0 && only?.file !== undefined ? only.size : undefined;
}

export const contentIn = (source: UploadSource): Content | undefined =>
  typeof source === "string" ? undefined : isStream(source) ? source : source.content;

export async function upload(
  host: HostContext,
  source: UploadSource,
  dest: string,
  options: UploadOptions,
): Promise<TransferResult> {
  const { subject } = host.connection.route;
  const limit = {
    subject: `The upload to ${dest} on ${subject}`,
    signal: options.signal,
    clock: host.clock,
  };
  const deadline = createDeadline(options.timeout ?? Infinity, limit);
  const reading = linkAbort(deadline.signal);
  let stopWatching: (() => void) | undefined;
  try {
    const warn = (message: string) =>
      host.emit?.({ type: "ssh.warning", level: "warning", subject, message });
    const payload = await loadPayload(source, dest, options, reading.signal, warn);
    // A stream may be silent for long, and must not keep the call from seeing that the connection is lost.
    const { ended } = await host.connection.connected(deadline.signal);
    stopWatching = onAbort(ended, () => reading.abort(ended.reason));
    const request = {
      root: payload.root,
      tree: payload.items[0]?.path === "",
      fileSize: loneFileSize(payload),
      sudo: options.sudo,
      signal: deadline.signal,
    };
    return await withRemoteFolder(host, request, async (folder) => {
      const mirrors = options.delete === true && request.tree;
      const paths = payload.items.map(({ path }) => path);
      const found = await (mirrors ? folder.list(options.exclude) : folder.stat(paths));
      const keep = mirrors ? await excluding(options.exclude) : () => true;
      const plan = await planUpload(host, folder, payload, options, { found, keep }, deadline.signal);
      return applyUpload(host, folder, payload, plan);
    });
  } finally {
    stopWatching?.();
    reading.release();
    deadline.close();
  }
}

/** Looks at the source, and gives each entry its mode. */
export async function loadPayload(
  source: UploadSource,
  dest: string,
  settings: FileSettings & FolderSettings,
  signal?: AbortSignal,
  warn?: (message: string) => void,
): Promise<Payload> {
  const mode = parseMode(settings.mode);
  const single = (path: string, item: Omit<Item, "path" | "kind">, keepsMode: boolean): Payload => {
    const { folder, name } = splitPath(path);
    if (["", ".", ".."].includes(name) || path === "~")
      throw invalidInput("upload", [{ path: "dest", message: "must end in the name of a file" }]);
    return {
      root: folder,
      items: [{ ...item, path: name, kind: "file", mode: mode ?? item.mode }],
      keepsMode,
    };
  };

  if (typeof source !== "string") {
    const content = isStream(source) ? source : source.content;
    if (isStream(content))
      return single(dest, { mode: 0o644, size: 0, stream: toChunks(content, signal) }, mode === undefined);
    const data = toBuffer(reveal(content));
    const hidden = isSecret(content);
    return single(
      dest,
      { mode: hidden ? 0o600 : 0o644, size: data.length, data },
      mode === undefined && !hidden,
    );
  }

  const entries = await scanLocal(source, await excluding(settings.exclude), signal);
  const top = entries[0] as FileEntry;
  if (top.kind === "other")
    throw localFailure(source, "it is neither a file nor a directory. Pass a stream of it.");
  if (top.kind === "file")
    return single(dest.endsWith("/") ? dest + basename(source) : dest, { ...top, file: source }, false);

  const folderMode = parseMode(settings.directoryMode);
  const items = entries.flatMap((entry): Item | [] => {
    if (entry.kind === "file") return { ...entry, mode: mode ?? entry.mode, file: under(source, entry.path) };
    if (entry.kind === "directory") return { ...entry, mode: folderMode ?? entry.mode };
    if (entry.kind === "symlink") return entry;
    warn?.(`Skipped ${under(source, entry.path)}, which is neither a file, a directory nor a symlink.`);
    return [];
  });
  return { root: dest, items, keepsMode: false };
}

export async function resolveOwner(
  folder: RemoteFolder,
  { owner, group }: FileSettings,
  subject: string,
  root: string,
): Promise<Owner> {
  const idOf = async (database: "passwd" | "group", name: string | number | undefined) => {
    if (name === undefined) return undefined;
    const id = /^\d+$/.test(String(name)) ? Number(name) : await folder.idOf(database, String(name));
    if (id !== undefined) return id;
    throw remoteFailure(
      subject,
      root,
      `the host has no ${database === "passwd" ? "user" : "group"} "${name}". Create it first, or give an id`,
    );
  };
  return { uid: await idOf("passwd", owner), gid: await idOf("group", group) };
}

/** The files that are on both sides with the same content. Only those of equal size are read. */
export async function equalFiles(
  folder: RemoteFolder,
  local: readonly Item[],
  remote: FileEntries,
  signal: AbortSignal,
): Promise<Set<string>> {
  const candidates = local.filter(({ path, kind, size, stream }) => {
    const there = remote.get(path);
    return kind === "file" && !stream && there?.kind === "file" && there.size === size;
  });
  const [theirs, ours] = await Promise.all([folder.hash(candidates), hashItems(candidates, signal)]);
  return new Set([...ours.keys()].filter((path) => ours.get(path) === theirs.get(path)));
}

/** Compares the payload with what was `found`. Of the entries that the payload lacks, only those to `keep` stay. */
export async function planUpload(
  host: HostContext,
  folder: RemoteFolder,
  { root, items, keepsMode }: Payload,
  settings: FileSettings & FolderSettings,
  { found, keep }: { found: FileEntries; keep: Excluded },
  signal: AbortSignal,
): Promise<UploadPlan> {
  const { subject } = host.connection.route;
  const owner = await resolveOwner(folder, settings, subject, root);
  if ((found.get("")?.kind ?? "directory") !== "directory")
    throw remoteFailure(subject, root, "it is not a directory. Remove it, or choose another place");

  const wanted = items.map((item) => {
    const there = found.get(item.path);
    // A directory that is already there may be /tmp or /etc, and must not get the mode of a build's scratch directory.
    const keeps = item.path === "" ? settings.directoryMode === undefined : keepsMode;
    return { ...item, ...owner, mode: keeps && there?.kind === item.kind ? there.mode : item.mode };
  });
  const extra = findExtraneous(found, wanted, keep);
  const comparison = {
    wanted,
    found,
    extra,
    partial: !settings.delete,
    equal: await equalFiles(folder, wanted, found, signal),
  };
  const obstacle = findObstacle(comparison);
  if (obstacle) {
    const advice =
      items.length > 1 ? "Remove it, or pass delete: true" : "Add the file's name to the destination";
    throw remoteFailure(
      subject,
      under(root, obstacle.path),
      `it is a directory, but the source is a file. ${advice}`,
    );
  }

  const plan = planChanges(comparison);
  const [first] = plan.changes.put;
  const before = first?.stream && found.get(first.path);
  plan.changes.unlessSame = first !== undefined && before?.kind === "file" && samePermissions(first, before);
  return { ...plan, wanted, removed: extra.map(({ path }) => path).reverse() };
}

export async function applyUpload(
  host: HostContext,
  folder: RemoteFolder,
  { root, items }: Payload,
  { changes, changed, removed, unchanged }: UploadPlan,
): Promise<TransferResult> {
  const result = { changed: changed.map((path) => path || "."), removed, unchanged, bytes: 0 };
  if (changed.length + removed.length === 0) return result;

  const [first] = changes.put;
  const total = first?.stream
    ? undefined
    : changes.put.reduce((sum, { kind, size }) => sum + (kind === "file" ? size : 0), 0);
  const progress = trackProgress(host, "Uploaded", items[0]?.path ? under(root, items[0].path) : root, total);
  const replaced = await folder.apply(changes, progress.add);
  return { ...result, ...(!replaced && { changed: [], unchanged: 1 }), bytes: progress.finish() };
}
