import { isLongshoreError } from "@longshore/core";
import { formatBytes } from "@longshore/core/internal";
import { limitExceeded, readBody, responseDetails } from "@longshore/net";
import { limits } from "../limits.js";
import { checkDigest, contentMismatch, digestOf, isDigest } from "../oci/digest.js";
import {
  type Descriptor,
  invalidManifest,
  type Manifest,
  manifestKinds,
  parseManifest,
} from "../oci/manifest.js";
import { readWhole } from "../store/files.js";
import type { Endpoint } from "./endpoints.js";
import { ask, type Job, nameOf } from "./job.js";

/** A digest, a tag, or both. The digest decides. */
export interface Reference {
  tag?: string;
  digest?: string;
}

interface Located {
  digest: string;
  label: string | undefined;
  /** Set if finding the digest took reading it. */
  manifest?: Manifest;
}

// Without all four types, even on HEAD, GHCR says that an existing tag is missing.
const headers = { accept: [...manifestKinds.keys()].join(", ") };

/** Answers to HEAD that GET may put right, or at least explain with a body. */
const worthAGet = new Set([400, 403, 404, 405, 501]);

const pathOf = ({ tag = "latest", digest }: Reference) =>
  `manifests/${digest === undefined ? tag : checkDigest(digest)}`;
const labelOf = (contentType: string | undefined) => contentType?.split(";")[0]?.trim().toLowerCase();

/** Asks the registry what a reference points at. HEAD comes first, since Docker Hub's quota counts only GET. */
export function locate(job: Job, reference: Reference): Promise<Located> {
  const subject = nameOf(job, reference);
  const path = pathOf(reference);
  return ask(job, { subject, tags: reference.digest === undefined }, async (endpoint) => {
    try {
      const response = await endpoint.send({ method: "HEAD", path, headers, subject }, job);
      const digest = reference.digest ?? response.headers["docker-content-digest"];
      if (isDigest(digest)) return { digest, label: labelOf(response.headers["content-type"]) };
    } catch (error) {
      if (!worthAGet.has(responseDetails(error).status ?? 0)) throw error;
    }
    const manifest = await download(job, endpoint, reference);
    return { digest: manifest.digest, label: manifest.mediaType, manifest };
  });
}

/** The manifest that a reference points at now. It costs one request if its content is cached. */
export async function readManifest(job: Job, reference: Reference): Promise<Manifest> {
  const { digest, label, manifest } = await locate(job, reference);
  if (manifest) return keep(job, manifest);
  const cached = await readCached(job, digest, label);
  if (cached) return cached;
  const byDigest = ask(job, { subject: nameOf(job, reference) }, async (endpoint) => {
    try {
      return await download(job, endpoint, { digest });
    } catch (error) {
      // A registry that does not know the digest it has just named sent a wrong header. The tag's content decides.
      const unknown = responseDetails(error).status === 404 || responseDetails(error).status === 400;
      if (!unknown || reference.digest !== undefined || !endpoint.servesTags) throw error;
      return download(job, endpoint, reference);
    }
  });
  return keep(job, await byDigest);
}

/** The manifest that an index lists. */
export async function readListed(job: Job, { digest, size, mediaType }: Descriptor): Promise<Manifest> {
  const subject = nameOf(job, { digest });
  if (size > limits.manifestBytes) {
    throw limitExceeded(
      "manifestBytes",
      subject,
      `is larger than the limit of ${formatBytes(limits.manifestBytes)}`,
    );
  }
  const manifest =
    (await readCached(job, digest, mediaType)) ??
    (await keep(job, await ask(job, { subject }, (endpoint) => download(job, endpoint, { digest }))));
  if (manifest.size !== size)
    throw invalidManifest(subject, `it has ${manifest.size} bytes, and its index says ${size}`);
  return manifest;
}

async function download(job: Job, endpoint: Endpoint, reference: Reference): Promise<Manifest> {
  const subject = nameOf(job, reference);
  const response = await endpoint.send({ path: pathOf(reference), headers, subject }, job);
  const bytes = await readBody(response, limits.manifestBytes, "manifestBytes");
  const digest = digestOf(bytes, reference.digest);
  if (reference.digest !== undefined && digest !== reference.digest) {
    throw contentMismatch(subject, `${endpoint.host} sent a manifest with the digest ${digest}`);
  }
  const label = labelOf(response.headers["content-type"]) ?? "";
  const manifest = parseManifest(bytes, { digest, subject, label });
  if (manifestKinds.has(label) && label !== manifest.mediaType)
    throw invalidManifest(subject, `it is labelled ${label}, but says that it is ${manifest.mediaType}`);
  return manifest;
}

async function readCached(
  job: Job,
  digest: string,
  label: string | undefined,
): Promise<Manifest | undefined> {
  const file = await job.cache.find(digest, job).catch(withoutCache);
  if (!file) return undefined;
  try {
    if (file.size > limits.manifestBytes) return undefined;
    return parseManifest(await readWhole(file), { digest, label, subject: nameOf(job, { digest }) });
  } finally {
    await file.handle.close();
  }
}

async function keep(job: Job, manifest: Manifest): Promise<Manifest> {
  const file = await job.cache.store(manifest.digest, manifest.bytes, job).catch(withoutCache);
  await file?.handle.close();
  return manifest;
}

/** Reading a manifest needs no disk, so that a program on a read-only file system can still pin. */
export function withoutCache(error: unknown): undefined {
  if (isLongshoreError(error, "REGISTRY_DISK_FAILED") || isLongshoreError(error, "REGISTRY_DISK_FULL"))
    return undefined;
  throw error;
}
