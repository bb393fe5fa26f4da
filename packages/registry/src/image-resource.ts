import { realpath, rm, stat } from "node:fs/promises";
import {
  formatImageName,
  is,
  LongshoreError,
  type Prior,
  type Resource,
  type ResourceContext,
} from "@longshore/core";
import { registryCredentials } from "./auth/credentials.js";
import { imageInput } from "./check-options.js";
import { type Image, type ImageInfo, type PlatformOption, readImage } from "./pull/image.js";
import { destinationOf, expectedTarSize, pullTo } from "./pull/pull.js";
import type { Job } from "./remote/job.js";
import { locate, readManifest } from "./remote/manifests.js";
import { requestName, type Runner } from "./runner.js";
import { diskFailure, unless } from "./store/files.js";
import { layoutHolds, removeFromLayout } from "./store/layout.js";
import { ownedInTar } from "./store/tar.js";

/** An image to pin, and perhaps to keep a copy of. */
export interface ImageInput {
  /** Such as `ghcr.io/acme/web:1.4`. */
  name: string;
  /** A folder for an OCI layout, which images may share, or a file for a tar. Without it no layer is fetched. */
  to?: string;
  /** Default: `tar` if `to` ends in `.tar`, and else `layout`. */
  format?: "layout" | "tar";
  platform?: PlatformOption;
}

/** The copy that a resource keeps. */
export interface LocalImage {
  /** Absolute. */
  path: string;
  format: "layout" | "tar";
  /** Marks the copy as this resource's, in the layout's index. */
  owner: string;
  /** The size of a tar. */
  tarSize?: number;
}

/** What `registry.image` gives. */
export interface ImageOutput extends ImageInfo {
  /** Absent without `to`. */
  local?: LocalImage;
}

/** `plugin` is the plugin's name, which tells its resources from those of another with the same ids. */
export function imageResource(runner: Runner, plugin: string): Resource<ImageInput, ImageInput, ImageOutput> {
  const run = <T>(input: ImageInput, context: ResourceContext, work: (job: Job) => Promise<T>) =>
    runner.run(
      input.name,
      { signal: context.signal, onEvent: context.emit, credentials: context.extensions(registryCredentials) },
      work,
    );

  const copyOf = ({ to, format }: ImageInput, { stack, id }: ResourceContext): LocalImage | undefined =>
    to === undefined ? undefined : { ...destinationOf(to, format), owner: `${stack}/${plugin}/${id}` };

  const pull = (input: ImageInput, context: ResourceContext) =>
    run(input, context, async (job): Promise<ImageOutput> => {
      const image = await readImage(job, input.platform);
      const local = copyOf(input, context);
      return outputOf(image, local, local && (await pullTo(job, image, local)));
    });

  return {
    check(input) {
      is.assert(`${plugin}.image`, input, imageInput);
      const { to, format, platform } = input;
      const name = formatImageName(requestName(input.name));
      return { name, ...(to && { to }), ...(format && { format }), ...(platform && { platform }) };
    },
    async create(input, context) {
      const local = copyOf(input, context);
      if (local?.format === "tar") await checkVacant(local).catch(diskFailure(local.path, '"to"'));
      return pull(input, context);
    },
    async diff(input, prior, context) {
      const fields = ["name", "to", "format", "platform"] as const;
      const paths: string[] = fields.filter((field) => String(input[field]) !== String(prior.input[field]));
      const { digest, local: old } = prior.output;
      const next = copyOf(input, context);
      // The same relative path is another place from another working directory.
      if (old?.path !== next?.path) {
        // Were both one place, deleting the old copy last would take the new one.
        const deleteFirst = old && next && (await isSamePlace(old.path, next.path));
        return {
          action: "replace",
          paths: [...new Set([...paths, "to"])],
          ...(deleteFirst && { deleteFirst }),
        };
      }
      // A folder and a file cannot have one name.
      if (old?.format !== next?.format) return { action: "replace", paths, deleteFirst: true };
      if (!paths.includes("name") && (await run(input, context, (job) => hasMoved(job, digest))))
        paths.push("digest");
      return paths.length === 0 ? { action: "same" } : { action: "update", paths };
    },
    async update(input, { output: { local: old } }, context) {
      const output = await pull(input, context);
      // The owner changes when the resource is renamed.
      if (old?.owner !== output.local?.owner) await remove(old, context);
      return output;
    },
    delete: ({ output }, context) => remove(output.local, context),
    discard: (input, context) => remove(copyOf(input, context), context),
    read: async (prior) => ((await isIntact(prior)) ? prior.output : undefined),
    plan: (input, context) =>
      run(input, context, async (job) => {
        const image = await readImage(job, input.platform);
        const local = copyOf(input, context);
        return outputOf(
          image,
          local,
          local?.format === "tar" ? expectedTarSize(job, image, local) : undefined,
        );
      }),
  };
}

function outputOf({ info }: Image, local: LocalImage | undefined, tarSize: number | undefined): ImageOutput {
  return local ? { ...info, local: { ...local, ...(tarSize !== undefined && { tarSize }) } } : info;
}

/** A digest header that differs is confirmed by the manifest itself, since some registries send a wrong one. */
async function hasMoved(job: Job, digest: string): Promise<boolean> {
  return (
    (await locate(job, job.name)).digest !== digest && (await readManifest(job, job.name)).digest !== digest
  );
}

/** A tar replaces the file at its path and is later deleted, which must not happen to another's file. */
async function checkVacant({ path, owner }: LocalImage): Promise<void> {
  const found = await stat(path).catch(unless("ENOENT"));
  if (!found?.isFile() || found.size === 0 || (await ownedInTar(path, owner))) return;
  const message = `${path} already exists, and is not this resource's tar. Remove it, or point "to" elsewhere.`;
  throw new LongshoreError("STACK_ALREADY_EXISTS", message, { subject: path });
}

async function isSamePlace(a: string, b: string): Promise<boolean> {
  const [first, second] = await Promise.all([a, b].map((path) => realpath(path).catch(() => path)));
  return first === second;
}

async function isIntact({ output }: Prior<ImageInput, ImageOutput>): Promise<boolean> {
  const { local, manifestDigest, digest } = output;
  if (!local) return true;
  const { path, owner } = local;
  const listed = manifestDigest ?? digest;
  const failure = diskFailure(path, '"to"');
  if (local.format === "layout") return layoutHolds(path, owner, listed).catch(failure);
  const found = await ownedInTar(path, owner).catch(failure);
  return found?.digest === listed && found.size === local.tarSize;
}

async function remove(local: LocalImage | undefined, { signal }: ResourceContext): Promise<void> {
  if (!local) return;
  const { path, owner } = local;
  const removeTar = async () => ((await ownedInTar(path, owner)) ? rm(path, { force: true }) : undefined);
  await (local.format === "layout" ? removeFromLayout(path, owner, signal) : removeTar()).catch(
    diskFailure(path, '"to"'),
  );
}
