import {
  changedPaths,
  holdsPlaceholder,
  invalidInput,
  is,
  isSecret,
  knownAfterApply,
  type MaybeSecret,
  messageOf,
  type Prior,
  type ResourceContext,
  reveal,
  secret,
} from "@longshore/core";
import { isData } from "../commands/content.js";
import { path } from "../commands/options.js";
import { connectionValidator } from "../connection/options.js";
import { type FileEntry, nameOf } from "../files/entry.js";
import { fileValidators, parseMode, type UploadSource } from "../files/options.js";
import type { RemoteFolder } from "../files/remote-folder.js";
import { loadPayload } from "../files/upload.js";
import { type Copies, copyIdentity } from "./copies.js";
import { foundOutput, inDestination, localContents, remoteContents } from "./copy-destination.js";
import { dryRunCopy, dryRunRemoval, isYetToCome, plannedCopy } from "./dry-run.js";
import { checkInput, type Hosts, movedPaths, sealConnection, sealSudo } from "./hosts.js";
import { awaitsAdoption, ownsAnything, ownsElsewhere } from "./ownership.js";
import type { SshFileInput, SshFileOutput, SshFileResource, StoredSshFile } from "./types.js";

type PriorFile = Prior<StoredSshFile, SshFileOutput<MaybeSecret>>;

const inputValidator = is.refined<SshFileInput>(
  is.object(
    {
      ...fileValidators,
      connection: connectionValidator,
      unreachableIsDeleted: is.boolean,
      dest: is.refined<string>(
        path,
        (dest) => /(^|\/)\.{0,2}$|^~$/.test(dest) && "must end in the name of a file",
      ),
      source: path,
      content: is.rule(isData, "a string, bytes or a secret()"),
    } satisfies is.Validators<SshFileInput>,
    "connection",
    "dest",
  ),
  ({ source, content }) =>
    (source === undefined) === (content === undefined) && "give either source or content",
);

const uploadSource = ({ source, content = "" }: SshFileInput): UploadSource => source ?? { content };

/** The hash of a secret is a secret, since it would confirm a guess. */
const hashLike = (model: unknown, hash: string): MaybeSecret => (isSecret(model) ? secret(hash) : hash);

const permissions = ({ mode = 0, uid = 0, gid = 0 }: Partial<FileEntry> = {}) => ({
  mode: mode.toString(8),
  uid,
  gid,
});

/** What is at the destination now. */
async function observe(folder: RemoteFolder, { dest, sha256 }: StoredSshFile) {
  const name = nameOf(dest);
  const entry = (await folder.stat([name])).get(name);
  if (!entry) return undefined;
  const hash = (await remoteContents(folder, [entry])).get(name) ?? "";
  return { sha256: hashLike(sha256, hash), ...permissions(entry) };
}

const MISSING = { sha256: "", mode: "0", uid: 0, gid: 0 };

export function fileResource(hosts: Hosts, copies: Copies): SshFileResource {
  async function write(input: StoredSshFile, prior: PriorFile | undefined, context: ResourceContext) {
    const payload = await loadPayload(uploadSource(input), input.dest, input, context.signal);
    const { entry, ...written } = await copies.write(input, payload, prior, context);
    return { dest: input.dest, sha256: input.sha256, ...permissions(entry), ...written };
  }

  async function wasOverwritten(input: StoredSshFile, { output }: PriorFile, context: ResourceContext) {
    const host = await hosts.tryConnect(input, output, context);
    if (typeof host === "string") return false;
    const now = await inDestination({ host, input, context }, (folder) => observe(folder, input));
    return reveal(now?.sha256) !== reveal(input.sha256);
  }

  return {
    async check(input, context) {
      checkInput("ssh.file", input, inputValidator);
      const stored = {
        ...input,
        version: 1 as const,
        connection: sealConnection(input.connection),
        sudo: sealSudo(input.sudo),
      };
      if (isYetToCome(input.source, context)) return { ...stored, sha256: knownAfterApply() };

      const refuse = (message: string) => invalidInput("ssh.file", [{ path: "source", message }]);
      const { items } = await loadPayload(uploadSource(input), input.dest, {
        ...input,
        exclude: ["*"],
      }).catch((error: unknown) => Promise.reject(refuse(messageOf(error))));
      const [item] = items;
      if (item?.kind !== "file") throw refuse("is a directory; use ssh.directory");
      const mode = input.source === undefined && !isSecret(input.content) ? parseMode(input.mode) : item.mode;
      const hash = holdsPlaceholder(input.content)
        ? knownAfterApply()
        : (await localContents(items)).get(item.path);
      return {
        ...stored,
        mode: holdsPlaceholder(input.mode) ? input.mode : mode?.toString(8).padStart(3, "0"),
        sha256: hashLike(input.content, hash ?? ""),
      };
    },
    identity: copyIdentity,
    async find(input, context) {
      const host = await hosts.tryConnect(input, undefined, context);
      if (typeof host === "string") return undefined;
      const call = { host, input, context };
      return inDestination(call, async (folder, resolved) => {
        const now = await observe(folder, input);
        return now && { dest: input.dest, ...now, ...foundOutput(call, resolved) };
      });
    },
    // `delete` has its own proof, in `owned`, and leaves a file that was there before.
    takesOver: () => true,
    async diff(input, prior, context) {
      const contested = await copies.declare(input, prior.output, context);
      const moved = [
        ...movedPaths(prior.input.connection, input.connection),
        ...changedPaths(prior.input.dest, input.dest, "dest"),
      ];
      if (moved.length > 0) return { action: "replace", paths: moved };
      const paths = (["mode", "owner", "group"] as const).flatMap((key) =>
        changedPaths(prior.input[key], input[key], key),
      );
      if (
        reveal(input.sha256) !== reveal(prior.input.sha256) ||
        (contested.length > 0 && (await wasOverwritten(input, prior, context)))
      )
        paths.unshift(input.source === undefined ? "content" : "sha256");
      else if (isSecret(input.sha256) !== isSecret(prior.input.sha256)) paths.unshift("content");
      if (awaitsAdoption(prior, context)) paths.push("owned");
      return { action: paths.length > 0 ? "update" : "same", paths };
    },
    async dryRun(input, prior, context) {
      const host = await hosts.tryConnect(input, prior?.output, context);
      if (typeof host === "string") return { unchecked: [host] };
      const payload = holdsPlaceholder(input)
        ? undefined
        : await loadPayload(uploadSource(input), input.dest, input, context.signal);
      return dryRunCopy({ host, input, context }, payload, prior);
    },
    plan: ({ dest, sha256, mode }, context) =>
      Promise.resolve({
        dest,
        sha256,
        ...plannedCopy(context),
        ...(context.priorOutput === undefined && { mode: knownAfterApply() }),
        ...(mode !== undefined && {
          mode: holdsPlaceholder(mode) ? knownAfterApply() : (parseMode(mode) ?? 0).toString(8),
        }),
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
      return inDestination(call, async (folder, resolved) => {
        const now = await observe(folder, input);
        if (now) return { ...output, ...now };
        // The engine forgets what is gone, and would forget the copy behind the old symlink with it.
        return ownsElsewhere({ input, output }, resolved.path) ? { ...output, ...MISSING } : undefined;
      });
    },
  };
}
