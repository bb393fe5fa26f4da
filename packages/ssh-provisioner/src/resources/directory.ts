import { changedPaths, invalidInput, is, messageOf, type Prior, type ResourceContext } from "@longshore/core";
import { path } from "../commands/exec-options.js";
import { destination } from "../connection/options.js";
import { excluding } from "../files/exclude.js";
import { inFolder } from "../files/open-folder.js";
import { fileShapes, folderShapes, guardDeletion } from "../files/options.js";
import { extrasOf, sameRights } from "../files/plan.js";
import { ownerOf, payloadOf, send } from "../files/upload.js";
import type { Claims, Copy } from "./claims.js";
import {
  locate,
  contentsOf,
  digestOf,
  discardCopy,
  remoteContents,
  removeCopy,
  stillOurs,
  visitUnlessGone,
  warnOfLeft,
  EDITED,
} from "./copies.js";
import { type Hosts, movedPaths, sealConnection, sealSudo } from "./hosts.js";
import type {
  SshDirectoryInput,
  SshDirectoryOutput,
  SshDirectoryResource,
  StoredSshDirectory,
} from "./types.js";

const inputShape = is.refined<SshDirectoryInput>(
  is.object(
    {
      ...fileShapes,
      ...folderShapes,
      connection: destination,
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

function copyOf({
  connection,
  dest,
  files,
  sudo,
}: StoredSshDirectory): Copy & { contents: Record<string, string> } {
  const contents = Object.entries(files).map(
    ([name, line]) => [name, line.slice(line.indexOf(" ") + 1)] as const,
  );
  return { connection, root: dest, contents: Object.fromEntries(contents), sudo };
}

/** A destination that exists keeps its mode, unless one is given. */
const modeAt = ({ files, directoryMode }: StoredSshDirectory, name: string) =>
  name === "" && directoryMode === undefined ? undefined : Number.parseInt(files[name] ?? "", 8);

const sha256Of = (input: StoredSshDirectory) => digestOf(Object.entries(copyOf(input).contents));

export function directoryResource(hosts: Hosts, claims: Claims): SshDirectoryResource {
  async function write(
    input: StoredSshDirectory,
    prior: Prior<StoredSshDirectory, SshDirectoryOutput> | undefined,
    context: ResourceContext,
  ) {
    const { signal } = context;
    const { dest, files, sudo } = input;
    hosts.note(input.connection);
    const visit = await hosts.visit(input.connection, prior?.output, context);
    const copy = copyOf(input);
    claims.claim(copy, context, { ...prior?.output.location, hostKey: visit.machine });
    const request = { root: dest, tree: true, sudo, signal };
    const payload = await payloadOf(input.source, dest, input, signal);
    const made = new Set(prior?.output.created);

    const { changed, created, removed, unchanged } = await inFolder(visit.caller, request, async (folder) => {
      const rival = claims.rivals(copy, context, { ...prior?.output.location, hostKey: visit.machine });
      const before = Object.entries(prior ? copyOf(prior.input).contents : {});
      const isDropped = ([name, was]: [string, string]) =>
        !rival(name) && (!Object.hasOwn(files, name) || (was === "/" && !/^\d+ \/$/.test(files[name] ?? "")));
      const dropped = Object.fromEntries(before.filter(isDropped));
      if (input.delete || Object.keys(dropped).length === 0)
        return send(visit.caller, folder, payload, input, signal);
      const found = await folder.stat([...new Set([...Object.keys(files), ...before.map(([name]) => name)])]);
      const { removable, edited } = await stillOurs(folder, found, dropped, made);
      warnOfLeft(visit, dest, edited, EDITED);
      return send(visit.caller, folder, payload, input, signal, { found, removable });
    });
    const location = await inFolder(visit.caller, request, (folder) => locate(visit, folder, dest));
    claims.claim(copy, context, location);
    for (const name of removed) made.delete(name);
    // A try that was killed after it had put files there has left no record of the folders that it made.
    // A first try puts all there or nothing, so a tree that is only partly right was there before.
    if (context.interrupted && unchanged > 0 && (prior || changed.length === 0)) {
      const known = prior ? copyOf(prior.input).contents : {};
      for (const { path: name, kind } of payload.items)
        if (kind === "directory" && known[name] !== "/") made.add(name);
    }
    return {
      dest,
      sha256: sha256Of(input),
      created: [...new Set([...made, ...created])].sort(),
      drift: [],
      location,
      hostKeys: visit.hostKeys,
    };
  }

  async function remove(
    { input, output }: Prior<StoredSshDirectory, SshDirectoryOutput>,
    context: ResourceContext,
  ) {
    const visit = await visitUnlessGone(hosts, input, output, context);
    if (visit) await removeCopy(visit, copyOf(input), output.created, claims, context);
  }

  return {
    async check(input) {
      is.assert("ssh.directory", input, inputShape);
      const refuse = (message: string) => invalidInput("ssh.directory", [{ path: "source", message }]);
      const { items } = await payloadOf(input.source, "folder", input).catch((error: unknown) =>
        Promise.reject(refuse(messageOf(error))),
      );
      if (items[0]?.kind !== "directory") throw refuse("is a file; use ssh.file");
      const contents = await contentsOf(items);
      // The source's own mode, often that of a scratch folder, counts only when the destination is made.
      const modeIn = ({ path: name, mode }: (typeof items)[number]) =>
        name === "" && input.directoryMode === undefined ? 0 : mode;
      return {
        ...input,
        dest: input.dest.replace(/(?<=.)\/+$/, ""),
        version: 1,
        connection: sealConnection(input.connection),
        sudo: sealSudo(input.sudo),
        files: Object.fromEntries(
          items.map((item) => [item.path, `${modeIn(item).toString(8)} ${contents[item.path] ?? ""}`]),
        ),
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
      const keys = input.delete
        ? (["files", "owner", "group", "delete", "exclude"] as const)
        : (["files", "owner", "group"] as const);
      const paths = keys.flatMap((key) => changedPaths(prior.input[key], input[key], key));
      return { action: paths.length > 0 ? "update" : "same", paths };
    },
    plan: (input) => Promise.resolve({ dest: input.dest, sha256: sha256Of(input), drift: [] }),
    create: (input, context) => write(input, undefined, context),
    update: write,
    delete: remove,
    discard: (input, context) =>
      discardCopy(hosts, copyOf(input), { ...input, modeAt: (name) => modeAt(input, name) }, claims, context),
    async read({ input, output }, context) {
      const { root, contents, sudo } = copyOf(input);
      const visit = await visitUnlessGone(hosts, input, output, context);
      return (
        visit &&
        inFolder(visit.caller, { root, tree: true, sudo, signal: context.signal }, async (folder) => {
          const owner = await ownerOf(folder, input, visit.caller.link.route.subject, root);
          const found = await (input.delete
            ? folder.list(input.exclude)
            : folder.stat(Object.keys(contents)));
          if (!found.has("")) return undefined;
          const ours = [...found.values()].filter((entry) => Object.hasOwn(contents, entry.path));
          const now = await remoteContents(folder, ours);
          const isRight = (name: string) => {
            const entry = found.get(name);
            if (!entry || now.get(name) !== contents[name]) return false;
            return sameRights({ ...entry, ...owner, mode: modeAt(input, name) ?? entry.mode }, entry);
          };
          const extra = extrasOf(found, ours, excluding(input.exclude)).map((entry) => entry.path);
          const drift = [...Object.keys(contents).filter((name) => !isRight(name)), ...extra]
            .map((name) => name || ".")
            .sort();
          return { ...output, sha256: digestOf(now), drift };
        })
      );
    },
  };
}
