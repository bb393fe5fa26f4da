import { pathToFileURL } from "node:url";
import { formatImageName, holdsPlaceholder, is, type Resource, type ResourceContext } from "@longshore/core";
import { digestOf } from "../oci/digest.js";
import type { PlatformOption } from "../oci/platform.js";
import { checkFormat, formatOption, imageName, platformOption } from "../options.js";
import { type ImageInfo, readImage, resolved } from "../remote/image.js";
import { hasMoved } from "../remote/manifests.js";
import { type Operation, requestName } from "../remote/operation.js";
import type { Runner } from "../runner.js";
import {
  findEntry,
  isIntact,
  type LocalCopy,
  prepareCopy,
  removeCopy,
  resolveLinks,
} from "../store/local-copy.js";
import { destinationOf, expectedTarSize, pullTo } from "../transfer/pull.js";
import { callOptions, unknownImage } from "./context.js";

/** The input of `registry.image`. */
export interface ImageInput {
  /** Such as `ghcr.io/acme/web:1.4`. */
  name: string;
  /** A directory for an OCI layout, which images can share, or a file for a tar. Without it, no layer is downloaded. */
  to?: string;
  /** Default: `tar` if `to` ends in `.tar`, otherwise `layout`. */
  format?: "layout" | "tar";
  platform?: PlatformOption;
}

/** The copy of an image that `registry.image` keeps on disk. */
export interface LocalImage {
  /** The absolute path of the layout or tar. */
  path: string;
  format: "layout" | "tar";
  /** Marks the copy as this resource's, in the layout's index. */
  owner: string;
  /** The size of a tar. */
  tarSize?: number;
  /** Where the copy was written, if `path` contains a symlink. */
  realPath?: string;
  /** Set by a refresh that finds a file missing or truncated, until the next `up` repairs it. */
  damaged?: boolean;
}

/** The output of `registry.image`. */
export interface ImageOutput extends ImageInfo {
  /** Absent without `to`. */
  local?: LocalImage;
  /** For deletion: how many components of the copy's path were created, where that is not the usual number. */
  createdDepth?: number;
}

const imageInput = is.refined(
  is.object(
    {
      name: imageName,
      to: is.nonEmptyString,
      format: formatOption,
      platform: platformOption,
    } satisfies is.Validators<ImageInput>,
    "name",
  ),
  checkFormat,
);

/** `plugin` is the plugin's name, which tells its resources from those of another with the same ids. */
export function imageResource(runner: Runner, plugin: string): Resource<ImageInput, ImageInput, ImageOutput> {
  const run = <T>(input: ImageInput, context: ResourceContext, work: (op: Operation) => Promise<T>) =>
    runner.run(input.name, callOptions(context), work);

  /** The copy that an input names, if it names one. */
  async function namedCopy(
    input: ImageInput,
    { stack, id }: ResourceContext,
  ): Promise<LocalCopy | undefined> {
    if (input.to === undefined) return undefined;
    const { path, format } = destinationOf(input.to, input.format);
    return { path: await resolveLinks(path, format), format, owner: `${stack}/${plugin}/${id}` };
  }

  /** The copy that a creation makes, or that an unfinished one began. */
  async function newCopy(input: ImageInput, context: ResourceContext): Promise<LocalCopy | undefined> {
    const copy = await namedCopy(input, context);
    if (holdsPlaceholder(input)) return copy;
    const begun = context.checkpoint as LocalCopy | undefined;
    if (copy && begun?.path === copy.path && begun.format === copy.format) {
      // Another program may have put a file in the tar's place meanwhile.
      if (copy.format === "layout" || (await findEntry(begun))) return begun;
      const now = await prepareCopy(copy, requestName(input.name), context);
      return now.adopted ? now : { ...now, createdDepth: begun.createdDepth };
    }
    const fresh = copy && (await prepareCopy(copy, requestName(input.name), context));
    if (!fresh?.adopted) return fresh;
    // After a rename, the directories that were created for the old id are this resource's to remove.
    const former = (context.siblings?.() ?? [])
      .flatMap(({ kind, output }) => (kind === "image" && output ? storedCopy(output as ImageOutput) : []))
      .find((other) => other?.path === fresh.path && other.owner === fresh.owner);
    return former ? { ...former, adopted: true } : fresh;
  }

  return {
    check(input) {
      is.assert(`${plugin}.image`, input, imageInput);
      const { to, format, platform } = input;
      const name = holdsPlaceholder(input.name) ? input.name : formatImageName(requestName(input.name));
      return { name, ...(to && { to }), ...(format && { format }), ...(platform && { platform }) };
    },
    identity: (input, context, output) =>
      output
        ? identityOf(storedCopy(output), context)
        : newCopy(input, context).then((copy) => identityOf(copy, context)),
    async find(input, context) {
      const copy = await newCopy(input, context);
      const entry = copy && (await findEntry(copy));
      if ((!entry && !copy?.adopted) || holdsPlaceholder(input)) return undefined;
      // A file that `adopt` takes over holds no image.
      const { digest = digestOf(new Uint8Array()), size = 0 } = entry ?? {};
      return outputOf({ ...resolved(requestName(input.name), digest), size }, input, copy);
    },
    async create(input, context) {
      const copy = await newCopy(input, context);
      try {
        return await run(input, context, async (op) => {
          const image = await readImage(op, input.platform);
          if (copy) await context.saveCheckpoint?.(copy);
          return outputOf(image.info, input, copy, copy && (await pullTo(op, image, copy)));
        });
      } catch (error) {
        // The engine forgets a refused creation, so the directories that it made must go now.
        if (copy)
          await removeCopy(copy, { signal: context.signal, leftoversOnly: true }).catch(() => undefined);
        throw error;
      }
    },
    async diff(input, { input: before, output }, context) {
      const fields = ["name", "to", "format", "platform"] as const;
      const paths: string[] = fields.filter((field) => String(input[field]) !== String(before[field]));
      const [old, next] = [storedCopy(output), await namedCopy(input, context)];
      // Earlier releases stored the path with its links.
      const oldPath = old && (await resolveLinks(old.path, old.format));
      // The same `to` is another place from another working directory, or after a link has moved.
      if (oldPath !== next?.path) return { action: "replace", paths: [...new Set([...paths, "to"])] };
      // A directory and a file cannot have one name.
      if (old?.format !== next?.format) return { action: "replace", paths, deleteFirst: true };
      if (holdsPlaceholder(input)) return { action: "update", paths };
      // On a new CI runner the state is there, and the copy is not.
      if (old && (await inspectCopy(output)) !== "intact") paths.push("local");
      if (!paths.includes("name") && (await run(input, context, (op) => hasMoved(op, output.digest))))
        paths.push("digest");
      return paths.length === 0 ? { action: "same" } : { action: "update", paths };
    },
    async update(input, { output }, context) {
      const old = storedCopy(output);
      const copy = old && { ...old, path: await resolveLinks(old.path, old.format) };
      // Refuses to replace a file that has taken the tar's place.
      if (copy?.format === "tar") await prepareCopy(copy, requestName(input.name), context);
      return run(input, context, async (op) => {
        const image = await readImage(op, input.platform);
        return outputOf(image.info, input, copy, copy && (await pullTo(op, image, copy)));
      });
    },
    async delete({ output }, { signal }) {
      const copy = storedCopy(output);
      if (copy) await removeCopy(copy, { signal });
    },
    async discard(_input, { checkpoint, signal }) {
      // A creation that saved no checkpoint wrote nothing.
      const begun = checkpoint as LocalCopy | undefined;
      if (begun) await removeCopy(begun, { signal, leftoversOnly: begun.adopted });
    },
    async read({ output }) {
      const state = await inspectCopy(output);
      if (state === "missing") return undefined;
      // A damaged copy is not gone: the stack would lose its proof that it made what is left.
      return state === "damaged" && output.local
        ? { ...output, local: { ...output.local, damaged: true } }
        : output;
    },
    async dryRun(input, prior, context) {
      const writes = input.to === undefined ? [] : [destinationOf(input.to, input.format).path];
      if (holdsPlaceholder(input)) return { writes, unchecked: ["The image is known only after apply."] };
      const { digest, name } = (await run(input, context, (op) => readImage(op, input.platform))).info;
      const before = prior?.output.digest;
      const fields = before === digest ? [] : [{ path: "digest", before, after: digest }];
      return { digest, writes, steps: [{ action: prior ? "update" : "create", subject: name, fields }] };
    },
    async plan(input, context) {
      if (holdsPlaceholder(input)) return unknownImage();
      const named = await namedCopy(input, context);
      const owner = (context.priorOutput as ImageOutput | undefined)?.local?.owner;
      const copy = named && { ...named, ...(owner && { owner }) };
      return run(input, context, async (op) => {
        const image = await readImage(op, input.platform);
        const tarSize = copy?.format === "tar" ? expectedTarSize(op, image, copy) : undefined;
        return outputOf(image.info, input, copy, tarSize);
      });
    },
  };
}

async function inspectCopy(output: ImageOutput): Promise<"intact" | "damaged" | "missing"> {
  const copy = storedCopy(output);
  if (!copy) return "intact";
  const entry = await findEntry(copy);
  if (!entry) return "missing";
  const isListed = entry.digest === (output.manifestDigest ?? output.digest);
  return isListed && (await isIntact(copy, entry, output.local?.tarSize)) ? "intact" : "damaged";
}

function identityOf(copy: LocalCopy | undefined, { id }: ResourceContext): string {
  if (!copy) return `the pinned name of ${id}`;
  const { href } = pathToFileURL(copy.path);
  return copy.format === "tar" ? href : `${href}#${copy.owner}`;
}

function outputOf(info: ImageInfo, { to }: ImageInput, copy?: LocalCopy, tarSize?: number): ImageOutput {
  if (!copy || to === undefined) return info;
  const { format, owner, createdDepth } = copy;
  const { path } = destinationOf(to, format);
  const local = {
    path,
    format,
    owner,
    ...(tarSize !== undefined && { tarSize }),
    ...(copy.path !== path && { realPath: copy.path }),
  };
  return { ...info, local, ...(createdDepth !== undefined && { createdDepth }) };
}

function storedCopy({ local, createdDepth }: ImageOutput): LocalCopy | undefined {
  return (
    local && { path: local.realPath ?? local.path, format: local.format, owner: local.owner, createdDepth }
  );
}
