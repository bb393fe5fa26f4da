import { formatImageName, type ImageName } from "@longshore/core";
import { warn } from "../events.js";
import { type Descriptor, type ImageManifest, isRunnable, type Manifest } from "../oci/manifest.js";
import { defaultPlatform, formatPlatform, parsePlatform } from "../oci/platform.js";
import type { Job } from "../remote/job.js";
import { readManifest } from "../remote/manifests.js";
import { readPlatform } from "./config.js";
import { type Listed, noSuchPlatform, rank, selectAll, selectPlatform } from "./select.js";

/** A platform such as `linux/arm64`, several in order of preference, or `all`. Default: Linux on this processor. */
export type PlatformOption = string | readonly string[];

/** A name, and the digest that it points at. */
export interface ResolvedImage {
  /** The name that was asked for, in full. */
  name: string;
  registry: string;
  repository: string;
  /** Absent for a name that has only a digest. */
  tag?: string;
  /** Of the index if there is one, and else of the manifest. */
  digest: string;
  /** `registry/repository@digest`, which always means the same content. */
  pinned: string;
}

/** An image or another artifact, with its platform chosen. */
export interface ImageInfo extends ResolvedImage {
  /** Absent if the name points straight at a manifest. */
  indexDigest?: string;
  /** Of the chosen manifest. Absent for all platforms of an index. */
  manifestDigest?: string;
  /** The digest of the chosen manifest's config. */
  imageId?: string;
  /** Absent for all platforms, and for an artifact that has none. */
  platform?: string;
  /** The bytes of its manifests, configs and layers, as the registry stores them. */
  size: number;
}

/** All that a pull of a name takes. */
export interface Image {
  info: ImageInfo;
  /** What a layout lists. */
  top: Listed;
  manifests: Manifest[];
  blobs: Descriptor[];
  /** Entries of an index whose type is unknown. */
  opaque: Descriptor[];
  /** The one image that a store without indexes should take. */
  main: ImageManifest | undefined;
}

export function resolved(name: ImageName, digest: string): ResolvedImage {
  const { registry, repository, tag } = name;
  const pinned = formatImageName({ registry, repository, digest });
  return { name: formatImageName(name), registry, repository, ...(tag && { tag }), digest, pinned };
}

/** Reads the manifests of the job's name, and no layer. */
export async function readImage(job: Job, option: PlatformOption | undefined): Promise<Image> {
  const root = await readManifest(job, job.name);
  const asked = [option ?? []].flat().flatMap((text) => parsePlatform(text) ?? []);
  const wanted = asked.length > 0 ? asked : [defaultPlatform()];
  const info = {
    ...resolved(job.name, root.digest),
    ...(root.kind === "index" && { indexDigest: root.digest }),
  };

  if (root.kind === "index" && option === "all") {
    const { listed, opaque } = await selectAll(job, root);
    const fit = ({ platform }: Listed) => rank(wanted, platform) ?? Infinity;
    const runnable = listed
      .filter(({ platform }) => platform?.os !== "unknown")
      .toSorted((a, b) => fit(a) - fit(b) || 0);
    const main = runnable
      .map(({ manifest }) => manifest)
      .find((one): one is ImageManifest => one.kind === "manifest" && isRunnable(one));
    return gather(info, [{ manifest: root, platform: undefined }, ...listed], opaque, main);
  }

  const { manifest, platform } =
    root.kind === "index"
      ? await selectPlatform(job, root, wanted)
      : { manifest: root, platform: await readPlatform(job, root) };
  if (platform && rank(wanted, platform) === undefined) {
    if (asked.length > 0) throw noSuchPlatform(job, asked, [platform]);
    // As in Docker, an image that comes in one platform only is taken, unless the caller named another.
    const message = `${info.name} is for ${formatPlatform(platform)}, and this machine is ${formatPlatform(defaultPlatform())}.`;
    if (option !== "all") warn(job, info.name, message);
  }
  const ids = {
    manifestDigest: manifest.digest,
    imageId: manifest.config.digest,
    ...(platform && { platform: formatPlatform(platform) }),
  };
  return gather(
    { ...info, ...ids },
    [{ manifest, platform }],
    [],
    isRunnable(manifest) ? manifest : undefined,
  );
}

function gather(
  info: Omit<ImageInfo, "size">,
  listed: [Listed, ...Listed[]],
  opaque: Descriptor[],
  main: Image["main"],
): Image {
  const manifests = listed.map(({ manifest }) => manifest);
  const all = manifests.flatMap((manifest) =>
    manifest.kind === "manifest" ? [manifest.config, ...manifest.layers] : [],
  );
  const blobs = [...new Map(all.map((blob) => [blob.digest, blob])).values()];
  const size = [...manifests, ...blobs].reduce((sum, item) => sum + item.size, 0);
  return { info: { ...info, size }, top: listed[0], manifests, blobs, opaque, main };
}
