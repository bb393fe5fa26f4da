import { LongshoreError } from "@longshore/core";
import { limitExceeded } from "@longshore/net";
import { limits } from "../limits.js";
import {
  type Descriptor,
  type ImageIndex,
  type ImageManifest,
  type Manifest,
  manifestKinds,
} from "../oci/manifest.js";
import { formatPlatform, type Platform, platformDistance } from "../oci/platform.js";
import { type Job, nameOf } from "../remote/job.js";
import { readListed } from "../remote/manifests.js";
import { together } from "../together.js";
import { readPlatform } from "./config.js";

/** A manifest, with the platform under which its index lists it. */
export interface Listed {
  manifest: Manifest;
  platform: Platform | undefined;
}

const isAttestation = ({ annotations, platform }: Descriptor) =>
  annotations?.["vnd.docker.reference.type"] === "attestation-manifest" || platform?.os === "unknown";

/** Reads an index's entries, each only once, within the limits on depth and number. */
function createWalker(job: Job): (entry: Descriptor, depth: number) => Promise<Manifest> | undefined {
  const seen = new Set<string>();
  const subject = nameOf(job, job.name);
  return (entry, depth) => {
    if (seen.has(entry.digest)) return undefined;
    if (depth > limits.indexDepth)
      throw limitExceeded("indexDepth", subject, `nests indexes more than ${limits.indexDepth} deep`);
    if (seen.add(entry.digest).size > limits.manifests)
      throw limitExceeded("manifests", subject, `has more than ${limits.manifests} manifests`);
    return readListed(job, entry);
  };
}

/** Lower is better: by the caller's order of platforms, then by variant. An entry with no platform comes last. */
export function rank(wanted: readonly Platform[], offered: Platform | undefined): number | undefined {
  if (!offered) return Number.MAX_SAFE_INTEGER;
  const ranks = wanted.flatMap((platform, index) => {
    const distance = platformDistance(platform, offered);
    return distance === undefined ? [] : index * 1e6 + distance;
  });
  return ranks[0];
}

/** The manifest that fits best. Of equals the first wins, and entries of unknown types are passed over. */
export async function selectPlatform(
  job: Job,
  root: ImageIndex,
  wanted: readonly Platform[],
): Promise<Listed & { manifest: ImageManifest }> {
  const read = createWalker(job);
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
        const platform = entry.platform ?? (await readPlatform(job, manifest));
        if (!platform || rank(wanted, platform) !== undefined) return { manifest, platform };
        offered.push(platform);
      }
    }
    return undefined;
  }

  const found = await search(root, 1);
  if (!found) throw noSuchPlatform(job, wanted, offered);
  return found;
}

/** Every manifest under an index, and the entries whose type is unknown. */
export async function selectAll(
  job: Job,
  root: ImageIndex,
): Promise<{ listed: Listed[]; opaque: Descriptor[] }> {
  const read = createWalker(job);
  const listed: Listed[] = [];
  let opaque: Descriptor[] = [];
  for (let indexes = [root], depth = 1; indexes.length > 0; depth++) {
    const entries = indexes.flatMap(({ manifests }) => manifests);
    if (entries.length > limits.manifests)
      throw limitExceeded("manifests", nameOf(job, job.name), `has more than ${limits.manifests} manifests`);
    opaque = opaque.concat(entries.filter(({ mediaType }) => !manifestKinds.has(mediaType)));
    const known = entries.filter(({ mediaType }) => manifestKinds.has(mediaType));
    const level = await together(known, job, async (entry) => {
      const manifest = await read(entry, depth);
      return manifest ? [{ manifest, platform: entry.platform }] : [];
    });
    listed.push(...level.flat());
    indexes = level.flat().flatMap(({ manifest }) => (manifest.kind === "index" ? manifest : []));
  }
  return { listed, opaque };
}

export function noSuchPlatform(
  job: Job,
  wanted: readonly Platform[],
  offered: readonly Platform[],
): LongshoreError {
  const subject = nameOf(job, job.name);
  const platforms = [...new Set(offered.map(formatPlatform))];
  const has =
    platforms.length === 0
      ? "It lists no platform at all."
      : `It has ${platforms.join(", ")}. Choose one with the platform option.`;
  const message = `${subject} has no image for ${wanted.map(formatPlatform).join(" or ")}. ${has}`;
  return new LongshoreError("REGISTRY_PLATFORM_NOT_FOUND", message, { subject, details: { platforms } });
}
