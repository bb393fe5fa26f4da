import { formatImageName, type ImageName, invalidInput, isLongshoreError } from "@longshore/core";
import { groupBy } from "@longshore/core/internal";
import { canonicalHost, limitExceeded, parseJson } from "@longshore/net";
import { warn } from "../events.js";
import { limits } from "../limits.js";
import { isDigest } from "../oci/digest.js";
import { type Descriptor, type Manifest, manifestKinds } from "../oci/manifest.js";
import type { PlatformOption } from "../oci/platform.js";
import { openBlob } from "../remote/blobs.js";
import { streamBlob } from "../remote/download.js";
import {
  choosePlatform,
  type ManifestReader,
  remoteReader,
  resolved,
  type ResolvedImage,
} from "../remote/image.js";
import { indexReferrers, listReferrers } from "../remote/listing.js";
import { findDigest, putManifest, readManifest, type Reference } from "../remote/manifests.js";
import { formatReference, mapFailFast, type Operation } from "../remote/operation.js";
import { type BlobSource, uploadBlob, type UploadOutcome } from "../remote/upload.js";
import { openArchive } from "../store/archive.js";
import { blocksOf, diskFailure } from "../store/files.js";

/** The result of `push` or `copy`. */
export interface PushedImage extends ResolvedImage {
  /** The digests of the referrers that were copied with the image. */
  referrers: string[];
  /** How many blobs were uploaded, mounted from another repository, or already present. */
  blobs: { uploaded: number; mounted: number; existing: number };
}

/** Selects which parts of an image are pushed or copied. */
export interface PushSelection {
  /** Copy only this platform of an index. The tag then points at that platform's manifest. Default: `all`. */
  platform?: PlatformOption;
  /**
   * Also copy the signatures, SBOMs and other artifacts that refer to the image or to its platforms. Default:
   * false.
   */
  referrers?: boolean;
}

/** A registry's repository, or an archive. */
interface Source extends ManifestReader {
  referrers(digest: string): Promise<readonly Descriptor[]>;
  /** Calls `use` with a blob's bytes. Undefined if the blob is left out. */
  withBlob<T>(
    blob: Descriptor,
    signal: AbortSignal,
    use: (blob: BlobSource) => Promise<T>,
  ): Promise<T | undefined>;
}

/** The manifests to push, and where to. */
export interface PushPlan {
  readonly source: Source;
  readonly target: Operation;
  /** What the source's name points at. */
  readonly sourceDigest: string;
  readonly root: Manifest;
  /** The root and all that goes with it, by digest. */
  readonly manifests: ReadonlyMap<string, Manifest>;
  readonly referrers: string[];
}

/** A layer whose licence keeps it out of other registries. Its manifest says where to get it. */
const isForeign = ({ mediaType, urls = [] }: Descriptor) =>
  urls.length > 0 && /\.(foreign|nondistributable)\./.test(mediaType);

/** A target with neither tag nor digest gets the source's tag. */
export const targetName = (to: ImageName, sourceTag: string | undefined): ImageName =>
  to.tag === undefined && to.digest === undefined && sourceTag !== undefined ? { ...to, tag: sourceTag } : to;

/** Reads the manifests for a copy of the operation's name, and writes nothing. */
export async function planCopy(op: Operation, to: ImageName, selection: PushSelection): Promise<PushPlan> {
  const { registry, repository, tag } = op.name;
  const isNeighbour = canonicalHost(registry) === canonicalHost(to.registry) && repository !== to.repository;
  const mountFrom = isNeighbour ? repository : undefined;
  const source: Source = {
    ...remoteReader(op),
    referrers: (digest) => listReferrers(op, digest),
    async withBlob(blob, signal, use) {
      const subject = formatReference(op, { digest: blob.digest });
      if (!isForeign(blob)) {
        const read = (offset: number) => streamBlob({ ...op, signal }, blob, offset);
        const onCorrupt = () =>
          op.endpoints.filter(({ isMirror }) => isMirror).forEach((mirror) => mirror.backOff());
        return use({ subject, read, onCorrupt, mountFrom });
      }
      if (!op.foreignLayers) return undefined;
      const { handle, size } = await openBlob({ ...op, signal }, blob);
      return use({ subject, read: (offset) => blocksOf(handle, offset, size) }).finally(() => handle.close());
    },
  };
  const target = op.target(targetName(to, tag), { actions: "pull,push", mountFrom });
  return planPush(source, await readManifest(op, op.name), target, selection);
}

/** Pushes an image from a layout or a tar. */
export async function pushArchive(
  op: Operation,
  path: string,
  to: ImageName,
  options: PushSelection & { ref?: string },
): Promise<PushedImage> {
  const failure = diskFailure(path, "the source");
  try {
    const archive = await openArchive(path, op.signal);
    const { manifest, tag } = await archive.select(options.ref, to);
    const source: Source = {
      subject: path,
      manifest: (descriptor) => archive.manifest(descriptor),
      async readJson({ digest, size }) {
        const parts: Buffer[] = [];
        if (size <= limits.bufferedBytes)
          for await (const block of archive.read(digest, 0)) parts.push(Buffer.from(block));
        return parseJson(Buffer.concat(parts));
      },
      referrers: (digest) => archive.referrers(digest),
      async withBlob(blob, _, use) {
        if (isForeign(blob) && !(op.foreignLayers && (await archive.has(blob.digest)))) return undefined;
        async function* read(offset: number) {
          try {
            yield* archive.read(blob.digest, offset);
          } catch (error) {
            failure(error);
          }
        }
        return use({ subject: `${blob.digest} in ${path}`, read });
      },
    };
    const target = op.target(targetName(to, tag), { actions: "pull,push" });
    return await push(await planPush(source, manifest, target, options));
  } catch (error) {
    return failure(error);
  }
}

async function planPush(
  source: Source,
  top: Manifest,
  target: Operation,
  selection: PushSelection,
): Promise<PushPlan> {
  const { platform = "all" } = selection;
  const root = platform === "all" ? top : (await choosePlatform(source, top, platform)).manifest;
  if ((target.name.digest ?? root.digest) !== root.digest) {
    const message = `the image has the digest ${root.digest}. Remove the digest from the target, or correct it`;
    throw invalidInput(`a push to ${formatImageName(target.name)}`, [{ path: "", message }]);
  }

  const manifests = new Map([[root.digest, root]]);
  const referrers: string[] = [];
  for (let level = [root]; level.length > 0; ) {
    const attached = selection.referrers
      ? await mapFailFast(level, target, ({ digest }) => source.referrers(digest))
      : [];
    const found = [...level.flatMap(childrenOf), ...attached.flat()].filter(
      ({ digest }) => !manifests.has(digest),
    );
    const next = new Map(found.map((entry) => [entry.digest, entry]));
    if (manifests.size + next.size > limits.manifests)
      throw limitExceeded("manifests", source.subject, `has more than ${limits.manifests} manifests`);
    level = await mapFailFast([...next.values()], target, (entry) => source.manifest(entry));
    for (const manifest of level) manifests.set(manifest.digest, manifest);
    referrers.push(...attached.flat().map(({ digest }) => digest));
  }
  return {
    source,
    target,
    sourceDigest: top.digest,
    root,
    manifests,
    referrers: [...new Set(referrers)].sort(),
  };
}

const childrenOf = (manifest: Manifest): Descriptor[] =>
  manifest.kind === "index" ? manifest.manifests.filter(({ mediaType }) => manifestKinds.has(mediaType)) : [];

/**
 * Sends the blobs, then each manifest after those that it lists, then the referrers, and last the tag. So whatever
 * a killed push leaves under a name is complete.
 */
export async function push(plan: PushPlan, beforeManifests?: () => Promise<void>): Promise<PushedImage> {
  const { source, target, root, manifests, referrers } = plan;
  const { tag } = target.name;
  const find = (reference: Reference) => findDigest(target, reference, { beforePush: true });
  const isTagged = (await find(tag === undefined ? { digest: root.digest } : { tag })) === root.digest;
  const isPresent = async ({ digest }: Manifest) =>
    (isTagged && (digest === root.digest || referrers.length === 0)) ||
    (await find({ digest })) !== undefined;
  const all = [...manifests.values()];
  const present = await mapFailFast(all, target, isPresent);
  let missing = all.filter((_, index) => !present[index]);

  const blobs = await pushBlobs(source, target, all, missing);
  await beforeManifests?.();
  const indexed = new Set<Manifest>();
  const put = async (manifest: Manifest, name?: string) => {
    if ((await putManifest(target, manifest, name)).indexed) indexed.add(manifest);
  };
  // A registry files a manifest that comes by tag under its SHA-256, so that one request does for both.
  if (tag !== undefined && referrers.length === 0 && root.digest.startsWith("sha256:") && !root.subject)
    missing = missing.filter((manifest) => manifest !== root);
  while (missing.length > 0) {
    const pending = new Set(missing.map(({ digest }) => digest));
    const waits = (manifest: Manifest) => childrenOf(manifest).some(({ digest }) => pending.has(digest));
    // A subject goes before its referrers, which some registries require, unless it lists them.
    const unblocked = missing.filter((manifest) => !waits(manifest));
    const preferred = unblocked.filter(({ subject }) => !pending.has(subject?.digest ?? ""));
    const ready = preferred.length > 0 ? preferred : unblocked;
    await mapFailFast(ready, target, (manifest) => put(manifest));
    missing = missing.filter((manifest) => !ready.includes(manifest));
  }

  // Also for those that were present, since a killed push may not have got this far.
  const unindexed = all.filter((manifest) => manifest.subject && !indexed.has(manifest));
  for (const [digest, group] of groupBy(unindexed, ({ subject }) => subject?.digest ?? ""))
    await indexReferrers(target, digest, group);
  if (tag !== undefined && !isTagged) await put(root, tag);
  return { ...resolved(target.name, root.digest), referrers, blobs };
}

/** Pushes the blobs of the `missing` manifests. A registry that has a manifest has its blobs. */
async function pushBlobs(
  source: Source,
  target: Operation,
  all: Manifest[],
  missing: Manifest[],
): Promise<PushedImage["blobs"]> {
  const layersOf = (manifest: Manifest) =>
    manifest.kind === "manifest" ? [manifest.config, ...manifest.layers] : [];
  // BuildKit's cache lists blobs straight in an index.
  const opaque = missing
    .flatMap((manifest) => (manifest.kind === "index" ? manifest.manifests : []))
    .filter(({ mediaType, digest }) => !manifestKinds.has(mediaType) && isDigest(digest));
  const wanted = new Map([...opaque, ...missing.flatMap(layersOf)].map((blob) => [blob.digest, blob]));
  const others = new Set(all.flatMap(layersOf).flatMap(({ digest }) => (wanted.has(digest) ? [] : digest)));

  async function pushBlob(blob: Descriptor, signal: AbortSignal): Promise<UploadOutcome | undefined> {
    const upload = (bytes: BlobSource) =>
      target.transfers(() => uploadBlob({ ...target, signal }, blob, bytes), signal);
    try {
      return await source.withBlob(blob, signal, upload);
    } catch (error) {
      const isAbsent = ["REGISTRY_NOT_FOUND", "REGISTRY_INVALID_LAYOUT"].some((code) =>
        isLongshoreError(error, code),
      );
      if (!isAbsent || !opaque.includes(blob)) throw error;
      warn(
        target,
        source.subject,
        `${source.subject} lists ${blob.digest}, of an unknown type. It was left out.`,
      );
      return undefined;
    }
  }

  // The largest go first, so that the push does not end with one of them running alone.
  const outcomes = await mapFailFast(
    [...wanted.values()].sort((a, b) => b.size - a.size),
    target,
    pushBlob,
  );
  const count = (outcome: UploadOutcome) => outcomes.filter((other) => other === outcome).length;
  return {
    uploaded: count("uploaded"),
    mounted: count("mounted"),
    existing: count("existing") + others.size,
  };
}
