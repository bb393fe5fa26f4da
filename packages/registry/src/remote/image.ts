import { formatImageName, type ImageName, LongshoreError } from "@longshore/core";
import { limitExceeded, parseJson } from "@longshore/net";
import { warn } from "../events.js";
import { limits } from "../limits.js";
import {
  type Descriptor,
  type ImageIndex,
  type ImageManifest,
  isRunnable,
  type Manifest,
  manifestKinds,
  platformOf,
} from "../oci/manifest.js";
import {
  defaultPlatform,
  formatPlatform,
  parsePlatform,
  type Platform,
  platformDistance,
  type PlatformOption,
} from "../oci/platform.js";
import { readBlob } from "./blobs.js";
import { readListed, readManifest } from "./manifests.js";
import { formatReference, mapFailFast, type Operation } from "./operation.js";

/** A name, and the digest that it points at. */
export interface ResolvedImage {
  /** The fully qualified name that was asked for. */
  name: string;
  registry: string;
  repository: string;
  /** Absent for a name that has only a digest. */
  tag?: string;
  /** The digest of the index, or of the manifest if there is no index. */
  digest: string;
  /** `registry/repository@digest`, which always means the same content. */
  pinned: string;
}

/** An image or another artifact, with its platform chosen. */
export interface ImageInfo extends ResolvedImage {
  /** Absent if the name points straight at a manifest. */
  indexDigest?: string;
  /** The digest of the selected manifest. Absent if all platforms of an index were selected. */
  manifestDigest?: string;
  /** The digest of the chosen manifest's config. */
  imageId?: string;
  /** Absent if all platforms were selected, and for an artifact that has no platform. */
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

/** Reads the manifests of the operation's name, and no layer. */
export async function readImage(op: Operation, option: PlatformOption | undefined): Promise<Image> {
  const root = await readManifest(op, op.name);
  const wanted = wantedPlatforms(option);
  const info = {
    ...resolved(op.name, root.digest),
    ...(root.kind === "index" && { indexDigest: root.digest }),
  };

  if (root.kind === "index" && option === "all") {
    const { listed, opaque } = await selectAll(op, root);
    const fit = ({ platform }: Listed) => rank(wanted, platform) ?? Infinity;
    const runnable = listed
      .filter(({ platform }) => platform?.os !== "unknown")
      .toSorted((a, b) => fit(a) - fit(b) || 0);
    const main = runnable
      .map(({ manifest }) => manifest)
      .find((one): one is ImageManifest => one.kind === "manifest" && isRunnable(one));
    return gather(info, [{ manifest: root, platform: undefined }, ...listed], opaque, main);
  }

  const { manifest, platform } = await choosePlatform(remoteReader(op), root, option);
  // As in Docker, an image that comes in one platform only is taken, unless the caller named another.
  if (platform && rank(wanted, platform) === undefined && option !== "all") {
    const message = `${info.name} is for ${formatPlatform(platform)}, and this machine is ${formatPlatform(defaultPlatform())}.`;
    warn(op, info.name, message);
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

function wantedPlatforms(option: PlatformOption | undefined): Platform[] {
  const asked = [option ?? []].flat().flatMap((text) => parsePlatform(text) ?? []);
  return asked.length > 0 ? asked : [defaultPlatform()];
}

/** What choosing a platform reads from: a repository, or an archive. */
export interface ManifestReader {
  /** Names the image in errors. */
  readonly subject: string;
  readonly manifest: (entry: Descriptor) => Promise<Manifest>;
  /** A small blob, parsed. Undefined if it is not JSON. */
  readonly readJson: (blob: Descriptor) => Promise<unknown>;
}

export function remoteReader(op: Operation): ManifestReader {
  // A config is too small to report progress for.
  const emit: Operation["emit"] = (event) => (event.type === "registry.layer" ? undefined : op.emit(event));
  return {
    subject: formatReference(op, op.name),
    manifest: (entry) => readListed(op, entry),
    readJson: async (blob) => parseJson(await readBlob({ ...op, emit }, blob)),
  };
}

/** The manifest for a platform. One that has no index is refused only if `option` names another platform. */
export async function choosePlatform(
  reader: ManifestReader,
  root: Manifest,
  option: PlatformOption | undefined,
): Promise<Listed & { manifest: ImageManifest }> {
  const wanted = wantedPlatforms(option);
  if (root.kind === "index") return selectPlatform(reader, root, wanted);
  const platform = await readPlatform(reader, root);
  if (platform && (option ?? "all") !== "all" && rank(wanted, platform) === undefined)
    throw noSuchPlatform(reader.subject, wanted, [platform]);
  return { manifest: root, platform };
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

/** A manifest, with the platform under which its index lists it. */
export interface Listed {
  manifest: Manifest;
  platform: Platform | undefined;
}

const isAttestation = ({ annotations, platform }: Descriptor) =>
  annotations?.["vnd.docker.reference.type"] === "attestation-manifest" || platform?.os === "unknown";

/** Reads an index's entries, each only once, within the limits on depth and number. */
function createWalker({
  subject,
  manifest,
}: ManifestReader): (entry: Descriptor, depth: number) => Promise<Manifest> | undefined {
  const seen = new Set<string>();
  return (entry, depth) => {
    if (seen.has(entry.digest)) return undefined;
    if (depth > limits.indexDepth)
      throw limitExceeded("indexDepth", subject, `nests indexes more than ${limits.indexDepth} deep`);
    if (seen.add(entry.digest).size > limits.manifests)
      throw limitExceeded("manifests", subject, `has more than ${limits.manifests} manifests`);
    return manifest(entry);
  };
}

/** Lower is better: by the caller's order of platforms, then by variant. An entry with no platform comes last. */
function rank(wanted: readonly Platform[], offered: Platform | undefined): number | undefined {
  if (!offered) return Number.MAX_SAFE_INTEGER;
  const ranks = wanted.flatMap((platform, index) => {
    const distance = platformDistance(platform, offered);
    return distance === undefined ? [] : index * 1e13 + distance;
  });
  return ranks[0];
}

/** The manifest that fits best. Of equals the first wins, and entries of unknown types are passed over. */
async function selectPlatform(
  reader: ManifestReader,
  root: ImageIndex,
  wanted: readonly Platform[],
): Promise<Listed & { manifest: ImageManifest }> {
  const read = createWalker(reader);
  const offered: Platform[] = [];

  async function search(
    index: ImageIndex,
    depth: number,
  ): Promise<(Listed & { manifest: ImageManifest }) | undefined> {
    const entries = index.manifests.filter(
      (entry) => manifestKinds.has(entry.mediaType) && !isAttestation(entry),
    );
    offered.push(...entries.slice(0, limits.manifests).flatMap(({ platform }) => platform ?? []));
    const candidates = entries
      .map((entry) => ({ entry, rank: rank(wanted, entry.platform) ?? -1 }))
      .filter((candidate) => candidate.rank >= 0)
      .sort((a, b) => a.rank - b.rank);
    for (const { entry } of candidates) {
      const manifest = await read(entry, depth);
      if (manifest?.kind === "index") {
        const nested = await search(manifest, depth + 1);
        if (nested) return nested;
      } else if (manifest) {
        // As in containerd, the config speaks for an entry that names no platform.
        const platform = entry.platform ?? (await readPlatform(reader, manifest));
        if (!platform || rank(wanted, platform) !== undefined) return { manifest, platform };
        offered.push(platform);
      }
    }
    return undefined;
  }

  const found = await search(root, 1);
  if (!found) throw noSuchPlatform(reader.subject, wanted, offered);
  return found;
}

/** Every manifest under an index, and the entries whose type is unknown. */
async function selectAll(
  op: Operation,
  root: ImageIndex,
): Promise<{ listed: Listed[]; opaque: Descriptor[] }> {
  const read = createWalker(remoteReader(op));
  const listed: Listed[] = [];
  let opaque: Descriptor[] = [];
  for (let indexes = [root], depth = 1; indexes.length > 0; depth++) {
    const entries = indexes.flatMap(({ manifests }) => manifests);
    if (entries.length > limits.manifests)
      throw limitExceeded(
        "manifests",
        formatReference(op, op.name),
        `has more than ${limits.manifests} manifests`,
      );
    opaque = opaque.concat(entries.filter(({ mediaType }) => !manifestKinds.has(mediaType)));
    const known = entries.filter(({ mediaType }) => manifestKinds.has(mediaType));
    const level = await mapFailFast(known, op, async (entry) => {
      const manifest = await read(entry, depth);
      return manifest ? [{ manifest, platform: entry.platform }] : [];
    });
    listed.push(...level.flat());
    indexes = level.flat().flatMap(({ manifest }) => (manifest.kind === "index" ? manifest : []));
  }
  return { listed, opaque };
}

function noSuchPlatform(
  subject: string,
  wanted: readonly Platform[],
  offered: readonly Platform[],
): LongshoreError {
  const platforms = [...new Set(offered.map(formatPlatform))];
  const has =
    platforms.length === 0
      ? "It lists no platform at all."
      : `It has ${platforms.join(", ")}. Choose one with the platform option.`;
  const message = `${subject} has no image for ${wanted.map(formatPlatform).join(" or ")}. ${has}`;
  return new LongshoreError("REGISTRY_PLATFORM_NOT_FOUND", message, { subject, details: { platforms } });
}

/** The platform in an image's config. Another artifact has none. */
async function readPlatform(reader: ManifestReader, manifest: ImageManifest): Promise<Platform | undefined> {
  return isRunnable(manifest) ? platformOf(await reader.readJson(manifest.config)) : undefined;
}
