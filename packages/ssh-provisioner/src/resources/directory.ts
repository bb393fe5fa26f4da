import { createHash } from "node:crypto";
import {
  changedPaths,
  holdsPlaceholder,
  invalidInput,
  is,
  knownAfterApply,
  messageOf,
  type Prior,
  type ResourceContext,
} from "@longshore/core";
import { path } from "../commands/options.js";
import { connectionValidator } from "../connection/options.js";
import type { FileEntry } from "../files/entry.js";
import { excluding } from "../files/exclude.js";
import { fileValidators, folderValidators, guardDeletion } from "../files/options.js";
import { findExtraneous, samePermissions } from "../files/plan.js";
import type { RemoteFolder } from "../files/remote-folder.js";
import { loadPayload, resolveOwner } from "../files/upload.js";
import { type Copies, copyIdentity } from "./copies.js";
import {
  type CopyCall,
  checkpointIn,
  foundOutput,
  inDestination,
  localContents,
  remoteContents,
} from "./copy-destination.js";
import { survey } from "./copy-write.js";
import { dryRunCopy, dryRunRemoval, isYetToCome, plannedCopy } from "./dry-run.js";
import { checkInput, type Hosts, movedPaths, sealConnection, sealSudo } from "./hosts.js";
import {
  absolute,
  awaitsAdoption,
  FOLDER,
  isAmong,
  isDeclared,
  layout,
  neighbours,
  ownsAnything,
  relative,
  ownsElsewhere,
} from "./ownership.js";
import type {
  SshDirectoryInput,
  SshDirectoryOutput,
  SshDirectoryResource,
  StoredSshDirectory,
} from "./types.js";

type PriorDirectory = Prior<StoredSshDirectory, SshDirectoryOutput>;
type DirectoryCall = CopyCall & { input: StoredSshDirectory };

const inputValidator = is.refined<SshDirectoryInput>(
  is.object(
    {
      ...fileValidators,
      ...folderValidators,
      connection: connectionValidator,
      unreachableIsDeleted: is.boolean,
      source: path,
      dest: path,
    } satisfies is.Validators<SshDirectoryInput>,
    "connection",
    "source",
    "dest",
  ),
  (input) => guardDeletion(input.dest, input),
);

function digest(contents: Iterable<[string, unknown]>): string {
  const sorted = [...contents].sort(([a], [b]) => (a < b ? -1 : 1));
  return createHash("sha256").update(JSON.stringify(sorted)).digest("hex");
}

const declaredDigest = (input: StoredSshDirectory) => digest(Object.entries(layout(input).contents));

/** The input path of an entry, such as `files["css/site.css"]`. */
const inputPath = (name: string) => changedPaths({}, { [name]: true }, "files");

const declaredEntries = (input: StoredSshDirectory) =>
  Object.entries(layout(input).contents).map(
    ([path, content]): Pick<FileEntry, "path" | "kind"> => ({
      path,
      kind: content === FOLDER ? "directory" : "file",
    }),
  );

const MISSING = { sha256: "", drift: ["."] };

/** Compares the destination with the input. Undefined if there is nothing at the destination. */
async function observe({ host, input, context }: DirectoryCall, folder: RemoteFolder, realPath: string) {
  const { contents } = layout(input);
  const names = Object.keys(contents);
  const owner = await resolveOwner(folder, input, host.connection.route.subject, input.dest);
  const found = await (input.delete ? folder.list(input.exclude) : folder.stat(names));
  if (!found.has("")) return undefined;

  const present = names.flatMap((name) => found.get(name) ?? []);
  const now = await remoteContents(folder, present);
  const isRight = (name: string) => {
    const entry = found.get(name);
    if (!entry || now.get(name) !== contents[name]) return false;
    // A destination that exists keeps its mode, unless one is given.
    const keepsMode = name === "" && input.directoryMode === undefined;
    const mode = keepsMode ? entry.mode : Number.parseInt(input.files[name] ?? "", 8);
    return samePermissions({ ...entry, ...owner, mode }, entry);
  };
  const excluded = await excluding(input.exclude);
  const others = neighbours(input, host.hostKey, context);
  const keep = (entry: Pick<FileEntry, "path" | "kind">) =>
    excluded(entry) || isDeclared(others, absolute(realPath, entry.path));
  const extra = findExtraneous(found, present, keep).map(({ path }) => path);
  const drift = [...names.filter((name) => !isRight(name)), ...extra].map((name) => name || ".").sort();
  return { sha256: digest(now), drift };
}

export function directoryResource(hosts: Hosts, copies: Copies): SshDirectoryResource {
  async function write(
    input: StoredSshDirectory,
    prior: PriorDirectory | undefined,
    context: ResourceContext,
  ) {
    const payload = await loadPayload(input.source, input.dest, input, context.signal);
    // What has appeared in the source since `check` would be written with no record of it.
    const items = payload.items.filter(({ path }) => Object.hasOwn(input.files, path));
    const { entry, ...written } = await copies.write(input, { ...payload, items }, prior, context);
    const created = Object.entries(written.owned).flatMap(([path, contents]) =>
      isAmong(FOLDER, contents) ? (relative(written.location.folder, path) ?? []) : [],
    );
    return {
      dest: input.dest,
      sha256: declaredDigest(input),
      created: created.sort(),
      drift: [],
      ...written,
    };
  }

  /** What an update would delete. A preview whose host is down cannot tell, which `dryRun` says. */
  async function deletions(input: StoredSshDirectory, prior: PriorDirectory, context: ResourceContext) {
    const host = await hosts.tryConnect(input, prior.output, context);
    if (typeof host === "string" || holdsPlaceholder(input)) return [];
    const call = { host, input, context };
    return inDestination(call, async (folder, resolved) => {
      const { found, keep } = await survey(call, folder, resolved, prior);
      return findExtraneous(found, declaredEntries(input), keep)
        .map(({ path }) => path)
        .reverse();
    });
  }

  /** Those of the entries that another resource has in fact overwritten. */
  async function overwritten(
    contested: string[],
    input: StoredSshDirectory,
    { output }: PriorDirectory,
    context: ResourceContext,
  ) {
    if (contested.length === 0) return [];
    const host = await hosts.tryConnect(input, output, context);
    if (typeof host === "string") return [];
    const call = { host, input, context };
    const now = await inDestination(call, (folder, { path }) => observe(call, folder, path));
    return contested.filter((name) => now?.drift.includes(name) ?? true);
  }

  return {
    async check(input, context) {
      checkInput("ssh.directory", input, inputValidator);
      const stored = {
        ...input,
        dest: input.dest.replace(/(?<=.)\/+$/, ""),
        version: 1 as const,
        connection: sealConnection(input.connection),
        sudo: sealSudo(input.sudo),
      };
      if (isYetToCome(input.source, context))
        return { ...stored, files: { "": `0 ${FOLDER}`, [knownAfterApply()]: `0 ${knownAfterApply()}` } };

      const refuse = (message: string) => invalidInput("ssh.directory", [{ path: "source", message }]);
      const { items } = await loadPayload(input.source, "folder", input).catch((error: unknown) =>
        Promise.reject(refuse(messageOf(error))),
      );
      if (items[0]?.kind !== "directory") throw refuse("is a file; use ssh.file");
      const contents = await localContents(items);
      const files = items.map(({ path, mode }): [string, string] => {
        // The source's own mode, often that of a temporary directory, counts only when the destination is created.
        const declaredMode = path === "" && input.directoryMode === undefined ? 0 : mode;
        return [path, `${declaredMode.toString(8)} ${contents.get(path) ?? ""}`];
      });
      return { ...stored, files: Object.fromEntries(files) };
    },
    identity: copyIdentity,
    async find(input, context) {
      const host = await hosts.tryConnect(input, undefined, context);
      if (typeof host === "string") return undefined;
      // The owner may be a user that is yet to be created.
      const call = { host, input: { ...input, owner: undefined, group: undefined }, context };
      return inDestination(call, async (folder, resolved) => {
        const now = await observe(call, folder, resolved.path);
        return now && { dest: input.dest, created: [], ...now, ...foundOutput(call, resolved) };
      });
    },
    // `delete` has its own proof for each path, in `owned`, and leaves what was there before.
    takesOver: () => true,
    async diff(input, prior, context) {
      const contested = await copies.declare(input, prior.output, context);
      const moved = [
        ...movedPaths(prior.input.connection, input.connection),
        ...changedPaths(prior.input.dest, input.dest, "dest"),
      ];
      if (moved.length > 0) return { action: "replace", paths: moved };

      const keys = [
        "files",
        "owner",
        "group",
        ...(input.delete ? (["delete", "exclude"] as const) : []),
      ] as const;
      const paths = keys.flatMap((key) => changedPaths(prior.input[key], input[key], key));
      if (awaitsAdoption(prior, context)) paths.push("owned");
      const repairs = [
        ...prior.output.drift,
        ...(paths.length > 0 ? [] : await overwritten(contested, input, prior, context)),
      ];
      if (paths.length + repairs.length === 0 && !context.interrupted) return { action: "same", paths };

      // The input does not show what else is in a mirrored directory, nor what an unfinished update has added.
      const mayDeleteMore = input.delete === true || checkpointIn(context) !== undefined;
      const deleted = mayDeleteMore ? await deletions(input, prior, context) : [];
      const all = [...new Set([...paths, ...[...repairs, ...deleted].flatMap(inputPath)])];
      return { action: all.length > 0 ? "update" : "same", paths: all };
    },
    async dryRun(input, prior, context) {
      const host = await hosts.tryConnect(input, prior?.output, context);
      if (typeof host === "string") return { unchecked: [host] };
      const payload = holdsPlaceholder(input)
        ? undefined
        : await loadPayload(input.source, input.dest, input, context.signal);
      return dryRunCopy({ host, input, context }, payload, prior);
    },
    plan: (input, context) =>
      Promise.resolve({
        dest: input.dest,
        sha256: holdsPlaceholder(input.files) ? knownAfterApply() : declaredDigest(input),
        ...plannedCopy(context),
        drift: [],
      }),
    create: (input, context) => write(input, undefined, context),
    update: write,
    delete: (prior, context) => copies.remove(prior, context),
    dryRunDelete: (input, context, output) => dryRunRemoval(hosts, { input, output }, context),
    owns: ownsAnything,
    discard: (input, context) => copies.remove({ input }, context),
    async read({ input, output }, context) {
      const host = await hosts.reconnect(input, output, context);
      if (!host) return undefined;
      const call = { host, input, context };
      return inDestination(call, async (folder, { path }) => {
        const now = await observe(call, folder, path);
        if (now) return { ...output, ...now };
        // The engine forgets what is gone, and would forget the copy behind the old symlink with it.
        return ownsElsewhere({ input, output }, path) ? { ...output, ...MISSING } : undefined;
      });
    },
  };
}
