import {
  changedPaths,
  invalidInput,
  is,
  isSecret,
  messageOf,
  type ResourceContext,
  reveal,
  secret,
  type Secret,
} from "@longshore/core";
import { path } from "../commands/exec-options.js";
import { destination } from "../connection/options.js";
import { isData } from "../content.js";
import { splitPath } from "../files/entry.js";
import { inFolder } from "../files/open-folder.js";
import { fileShapes, modeOf, type UploadSource } from "../files/options.js";
import { payloadOf, send } from "../files/upload.js";
import type { Claims, Copy } from "./claims.js";
import { locate, contentsOf, discardCopy, remoteContents, removeCopy, visitUnlessGone } from "./copies.js";
import { type Hosts, movedPaths, sealConnection, sealSudo } from "./hosts.js";
import type { HostOutput, SshFileInput, SshFileResource, StoredSshFile } from "./types.js";

const inputShape = is.refined<SshFileInput>(
  is.object(
    {
      ...fileShapes,
      connection: destination,
      unreachableIsDeleted: is.boolean,
      dest: is.refined<string>(
        path,
        (dest) => /(^|\/)\.{0,2}$|^~$/.test(dest) && "must end in the name of a file",
      ),
      source: path,
      content: is.rule(isData, "a text, bytes or a secret()"),
    } satisfies is.Validators<SshFileInput>,
    "connection",
    "dest",
  ),
  ({ source, content }) =>
    (source === undefined) === (content === undefined) && "give either source or content",
);

const sourceOf = ({ source, content = "" }: SshFileInput): UploadSource => source ?? { content };
const like = (model: unknown, value: string): string | Secret => (isSecret(model) ? secret(value) : value);

function copyOf({ connection, dest, sha256, sudo }: StoredSshFile): Copy & { name: string } {
  const { folder, name } = splitPath(dest);
  return { connection, root: folder, name, contents: { [name]: sha256 }, sudo };
}

export function fileResource(hosts: Hosts, claims: Claims): SshFileResource {
  async function write(input: StoredSshFile, prior: HostOutput | undefined, context: ResourceContext) {
    const { signal } = context;
    const copy = copyOf(input);
    hosts.note(input.connection);
    const visit = await hosts.visit(input.connection, prior, context);
    claims.claim(copy, context, { hostKey: visit.machine });
    const payload = await payloadOf(sourceOf(input), input.dest, input, signal);
    const request = { root: copy.root, tree: false, sudo: input.sudo, signal };
    await inFolder(visit.caller, request, (folder) => send(visit.caller, folder, payload, input, signal));
    const { entry, location } = await inFolder(visit.caller, request, async (folder) => ({
      entry: (await folder.stat([copy.name])).get(copy.name),
      location: await locate(visit, folder, copy.root),
    }));
    claims.claim(copy, context, location);
    const { mode = 0, uid = 0, gid = 0 } = entry ?? {};
    return {
      dest: input.dest,
      sha256: input.sha256,
      mode: mode.toString(8),
      uid,
      gid,
      location,
      hostKeys: visit.hostKeys,
    };
  }

  return {
    async check(input) {
      is.assert("ssh.file", input, inputShape);
      const refuse = (message: string) => invalidInput("ssh.file", [{ path: "source", message }]);
      const { items } = await payloadOf(sourceOf(input), input.dest, { ...input, exclude: ["*"] }).catch(
        (error: unknown) => Promise.reject(refuse(messageOf(error))),
      );
      const [item] = items;
      if (item?.kind !== "file") throw refuse("is a folder; use ssh.directory");
      const mode = input.source === undefined && !isSecret(input.content) ? modeOf(input.mode) : item.mode;
      return {
        ...input,
        version: 1,
        connection: sealConnection(input.connection),
        sudo: sealSudo(input.sudo),
        mode: mode?.toString(8).padStart(3, "0"),
        sha256: like(input.content, (await contentsOf(items))[item.path] ?? ""),
      };
    },
    async diff(input, prior, context) {
      hosts.note(input.connection);
      const moved = [
        ...movedPaths(prior.input.connection, input.connection),
        ...changedPaths(prior.input.dest, input.dest, "dest"),
      ];
      claims.claim(copyOf(input), context, moved.length > 0 ? undefined : prior.output.location);
      await hosts.recall(input.connection, prior.output);
      if (moved.length > 0) return { action: "replace", paths: moved };
      const paths = (["mode", "owner", "group"] as const).flatMap((key) =>
        changedPaths(prior.input[key], input[key], key),
      );
      if (reveal(input.sha256) !== reveal(prior.input.sha256))
        paths.unshift(input.source === undefined ? "content" : "sha256");
      else if (isSecret(input.sha256) !== isSecret(prior.input.sha256)) paths.unshift("content");
      return { action: paths.length > 0 ? "update" : "same", paths };
    },
    plan: ({ dest, sha256, mode }) =>
      Promise.resolve({ dest, sha256, ...(mode !== undefined && { mode: (modeOf(mode) ?? 0).toString(8) }) }),
    create: (input, context) => write(input, undefined, context),
    update: (input, prior, context) => write(input, prior.output, context),
    async delete({ input, output }, context) {
      const visit = await visitUnlessGone(hosts, input, output, context);
      if (visit) await removeCopy(visit, copyOf(input), [], claims, context);
    },
    discard: (input, context) =>
      discardCopy(hosts, copyOf(input), { ...input, modeAt: () => modeOf(input.mode) }, claims, context),
    async read({ input, output }, context) {
      const { root, name, sudo } = copyOf(input);
      const visit = await visitUnlessGone(hosts, input, output, context);
      return (
        visit &&
        inFolder(visit.caller, { root, tree: false, sudo, signal: context.signal }, async (folder) => {
          const entry = (await folder.stat([name])).get(name);
          if (!entry) return undefined;
          const { mode, uid = 0, gid = 0 } = entry;
          const sha256 = like(output.sha256, (await remoteContents(folder, [entry])).get(name) ?? "");
          return { ...output, sha256, mode: mode.toString(8), uid, gid };
        })
      );
    },
  };
}
