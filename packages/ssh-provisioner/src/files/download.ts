import { randomBytes } from "node:crypto";
import * as fs from "node:fs";
import { dirname, join, posix } from "node:path";
import { createDeadline } from "@longshore/waiter";
import type { HostContext } from "../connection/pool.js";
import { type FileEntries, type FileEntry, toEntry, reachable, splitPath, under } from "./entry.js";
import { excluding } from "./exclude.js";
import { type Chunks, type Item, localFailure, locally, scanLocal } from "./local.js";
import { type DownloadOptions, parseMode, type TransferResult } from "./options.js";
import { findExtraneous, findObstacle, planChanges } from "./plan.js";
import { remoteFailure, type RemoteFolder, type Step, unsafeName } from "./remote-folder.js";
import { withRemoteFolder, trackProgress } from "./transfer.js";
import { equalFiles } from "./upload.js";

const MAX_LINKS = 16;

/** Copies a remote file or directory to `dest`. A symlink at `source` itself is followed. */
export async function download(
  host: HostContext,
  source: string,
  dest: string,
  options: DownloadOptions,
): Promise<TransferResult> {
  const { subject } = host.connection.route;
  const limit = {
    subject: `The download of ${source} from ${subject}`,
    signal: options.signal,
    clock: host.clock,
  };
  const deadline = createDeadline(options.timeout ?? Infinity, limit);
  const { signal } = deadline;
  const within = <T>(root: string, tree: boolean, work: (folder: RemoteFolder) => Promise<T>) =>
    withRemoteFolder(host, { root, tree, sudo: options.sudo, signal }, work);

  async function file(path: string, to: string, links: number): Promise<TransferResult> {
    const { folder: root, name } = splitPath(path);
    const outcome = await within(root, false, async (folder) => {
      const entry = (await folder.stat([name])).get(name);
      if (entry?.kind === "symlink" && links < MAX_LINKS) return entry.target ?? "";
      if (entry?.kind !== "file")
        throw remoteFailure(subject, source, "it is neither a file nor a directory");
      const stats = locally(to, () => fs.lstatSync(to, { throwIfNoEntry: false }));
      const found = new Map(stats ? [[name, toEntry(name, stats)]] : []);
      locally(dirname(to), (parent) => fs.mkdirSync(parent, { recursive: true }));
      return receive(
        host,
        folder,
        { source, remote: new Map([[name, entry]]), found, locate: () => to },
        options,
        signal,
      );
    });
    if (typeof outcome !== "string") return outcome;
    return file(outcome.startsWith("/") ? outcome : under(root, outcome), to, links + 1);
  }

  try {
    const tree = await within(source, true, async (folder) => {
      const remote = await folder.list(options.exclude);
      if (!remote.has("")) throw remoteFailure(subject, source, "there is no such file or directory");
      if (remote.get("")?.kind !== "directory") return undefined;
      const unsafe = [...remote.keys()].find((path) => path !== "" && !path.split("/").every(isPlainName));
      if (unsafe !== undefined) throw unsafeName(subject, unsafe);
      const found = await localEntries(dest, remote, options.delete === true, signal);
      return receive(
        host,
        folder,
        { source, remote, found, locate: (path) => join(dest, path) },
        options,
        signal,
      );
    });
    return tree ?? (await file(source, /[/\\]$/.test(dest) ? join(dest, posix.basename(source)) : dest, 0));
  } finally {
    deadline.close();
  }
}

/** On Windows a backslash separates directories, a colon names a drive, and dots and spaces at the end are dropped. */
const isPlainName = (name: string) =>
  !/^\.{0,2}$|\0/.test(name) && (process.platform !== "win32" || !/[\\:]|[. ]$/.test(name));

/** What is already here. A symlink is never followed, so one that an earlier download left leads nowhere. */
async function localEntries(
  root: string,
  remote: FileEntries,
  all: boolean,
  signal: AbortSignal,
): Promise<FileEntries> {
  if (!fs.existsSync(root)) return new Map();
  const found = reachable(await scanLocal(root, ({ path }) => !all && !remote.has(path), signal));
  if (found.get("")?.kind !== "directory")
    throw localFailure(root, "it is not a directory. Remove it, or choose another place.");
  return found;
}

interface Sides {
  source: string;
  remote: FileEntries;
  found: FileEntries;
  locate: (path: string) => string;
}

async function receive(
  host: HostContext,
  folder: RemoteFolder,
  { source, remote, found, locate }: Sides,
  options: DownloadOptions,
  signal: AbortSignal,
): Promise<TransferResult> {
  const excluded = await excluding(remote.has("") ? options.exclude : []);
  const modeFor = ({ path, kind, mode }: FileEntry) =>
    parseMode(kind === "directory" ? options.directoryMode : options.mode) ??
    (path === "" ? found.get("")?.mode : undefined) ??
    mode & 0o777;
  const wanted = [...remote.values()]
    .filter((entry) => entry.kind !== "other" && !excluded(entry))
    .map((entry) => ({ ...entry, mode: modeFor(entry), uid: undefined, gid: undefined }));
  const here = wanted.flatMap(({ path }): Item | [] => {
    const entry = found.get(path);
    return entry ? { ...entry, file: locate(path) } : [];
  });
  const extra = options.delete && remote.has("") ? findExtraneous(found, wanted, excluded) : [];
  const comparison = { wanted, found, extra, equal: await equalFiles(folder, here, remote, signal) };
  const obstacle = findObstacle(comparison);
  if (obstacle)
    throw localFailure(
      locate(obstacle.path),
      "it is a directory, but the source is a file. Remove it, or choose another place.",
    );

  const { changes, changed, unchanged } = planChanges(comparison);
  const ofKind = (wantedKind: FileEntry["kind"]) => changes.put.filter(({ kind }) => kind === wantedKind);
  const run = (step: Step) =>
    locally(locate(step.path), (path) => {
      if (step.op === "chmod") fs.chmodSync(path, step.mode);
      else if (step.op === "unlink") fs.unlinkSync(path);
      else if (step.op === "rmdir") fs.rmdirSync(path);
    });
  // Not recursive, so it fails on a symlink that only differs in case from a directory's name.
  const makeFolder = (path: string, mode: number) =>
    locally(locate(path), (at) => {
      if (path === "") fs.mkdirSync(dirname(at), { recursive: true });
      fs.mkdirSync(at, 0o700);
      fs.chmodSync(at, mode);
    });

  if (remote.has("") && changes.create !== undefined) makeFolder("", changes.create);
  [...changes.unlock, ...changes.prepare].forEach(run);
  for (const { path, mode } of ofKind("directory")) makeFolder(path, mode);
  const files = ofKind("file");
  const progress = trackProgress(
    host,
    "Downloaded",
    source,
    files.reduce((sum, { size }) => sum + size, 0),
  );
  if (files.length > 0)
    await folder.read(files, (file, chunks) =>
      replacing(locate(file.path), (at) => write(at, file.mode, chunks, progress.add)),
    );
  // Symlinks come last, so that nothing is written through one.
  for (const { path, target = "" } of ofKind("symlink"))
    await replacing(locate(path), (at) => fs.promises.symlink(target, at));
  changes.finish.forEach(run);
  return {
    changed: changed.map((path) => path || "."),
    removed: extra.map(({ path }) => path).reverse(),
    unchanged,
    bytes: progress.finish(),
  };
}

async function replacing(path: string, make: (temporary: string) => Promise<void>): Promise<void> {
  const temporary = join(dirname(path), `.longshore-${randomBytes(6).toString("hex")}`);
  try {
    await make(temporary);
    fs.renameSync(temporary, path);
  } catch (error) {
    fs.rmSync(temporary, { force: true });
    throw error instanceof Error && "syscall" in error ? localFailure(path, error) : error;
  }
}

async function write(
  path: string,
  mode: number,
  chunks: Chunks,
  received: (bytes: number) => void,
): Promise<void> {
  const descriptor = fs.openSync(path, "wx", mode & 0o600);
  try {
    for await (const chunk of chunks) {
      fs.writeFileSync(descriptor, chunk);
      received(chunk.length);
    }
    fs.fchmodSync(descriptor, mode);
  } finally {
    fs.closeSync(descriptor);
  }
}
