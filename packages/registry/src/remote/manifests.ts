import { isLongshoreError, LongshoreError } from "@longshore/core";
import { formatBytes } from "@longshore/core/internal";
import { badResponse, limitExceeded, readBody, responseDetails } from "@longshore/net";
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
import { formatReference, type Operation, sendToRegistry, tryEndpoints } from "./operation.js";

/** A digest, a tag, or both. The digest decides. */
export interface Reference {
  tag?: string;
  digest?: string;
}

interface Resolved {
  digest: string;
  label: string | undefined;
  /** Set if finding the digest took reading it. */
  manifest?: Manifest;
}

// Without all four types, even on HEAD, GHCR says that an existing tag is missing.
const headers = { accept: [...manifestKinds.keys()].join(", ") };

/** Answers to HEAD that GET may put right, or at least explain with a body. */
const retryAsGet = new Set([400, 403, 404, 405, 501]);

const pathOf = ({ tag = "latest", digest }: Reference) =>
  `manifests/${digest === undefined ? tag : checkDigest(digest)}`;
const mediaTypeOf = (contentType: string | undefined) => contentType?.split(";")[0]?.trim().toLowerCase();

/** Asks the registry what a reference points at. HEAD comes first, since Docker Hub's quota counts only GET. */
export function resolveReference(op: Operation, reference: Reference): Promise<Resolved> {
  const subject = formatReference(op, reference);
  const path = pathOf(reference);
  return tryEndpoints(op, { subject, tags: reference.digest === undefined }, async (endpoint) => {
    try {
      const response = await endpoint.send({ method: "HEAD", path, headers, subject }, op);
      const digest = reference.digest ?? response.headers["docker-content-digest"];
      if (isDigest(digest)) return { digest, label: mediaTypeOf(response.headers["content-type"]) };
    } catch (error) {
      if (!retryAsGet.has(responseDetails(error).status ?? 0)) throw error;
    }
    const manifest = await download(op, endpoint, reference);
    return { digest: manifest.digest, label: manifest.mediaType, manifest };
  });
}

/** The manifest that a reference points at now. It costs one request if its content is cached. */
export async function readManifest(op: Operation, reference: Reference): Promise<Manifest> {
  const { digest, label, manifest } = await resolveReference(op, reference);
  if (manifest) return keep(op, manifest);
  const cached = await readCached(op, digest, label);
  if (cached) return cached;
  const byDigest = tryEndpoints(op, { subject: formatReference(op, reference) }, async (endpoint) => {
    try {
      return await download(op, endpoint, { digest });
    } catch (error) {
      // A registry that does not know the digest it has just named sent a wrong header. The tag's content decides.
      const unknown = responseDetails(error).status === 404 || responseDetails(error).status === 400;
      if (!unknown || reference.digest !== undefined || !endpoint.servesTags) throw error;
      return download(op, endpoint, reference);
    }
  });
  return keep(op, await byDigest);
}

/** The manifest that an index lists. */
export async function readListed(op: Operation, { digest, size, mediaType }: Descriptor): Promise<Manifest> {
  const subject = formatReference(op, { digest });
  if (size > limits.manifestBytes) {
    throw limitExceeded(
      "manifestBytes",
      subject,
      `is larger than the limit of ${formatBytes(limits.manifestBytes)}`,
    );
  }
  const manifest =
    (await readCached(op, digest, mediaType)) ??
    (await keep(op, await tryEndpoints(op, { subject }, (endpoint) => download(op, endpoint, { digest }))));
  if (manifest.size !== size)
    throw invalidManifest(subject, `it has ${manifest.size} bytes, and its index says ${size}`);
  return manifest;
}

async function download(op: Operation, endpoint: Endpoint, reference: Reference): Promise<Manifest> {
  const subject = formatReference(op, reference);
  const response = await endpoint.send({ path: pathOf(reference), headers, subject }, op);
  const bytes = await readBody(response, limits.manifestBytes, "manifestBytes");
  const digest = digestOf(bytes, reference.digest);
  if (reference.digest !== undefined && digest !== reference.digest) {
    throw contentMismatch(subject, `${endpoint.host} sent a manifest with the digest ${digest}`);
  }
  const label = mediaTypeOf(response.headers["content-type"]) ?? "";
  const manifest = parseManifest(bytes, { digest, subject, label });
  if (manifestKinds.has(label) && label !== manifest.mediaType)
    throw invalidManifest(subject, `it is labelled ${label}, but says that it is ${manifest.mediaType}`);
  return manifest;
}

async function readCached(
  op: Operation,
  digest: string,
  label: string | undefined,
): Promise<Manifest | undefined> {
  const file = await op.cache.find(digest, op).catch(ignoreDiskErrors);
  if (!file) return undefined;
  try {
    if (file.size > limits.manifestBytes) return undefined;
    return parseManifest(await readWhole(file), { digest, label, subject: formatReference(op, { digest }) });
  } finally {
    await file.handle.close();
  }
}

async function keep(op: Operation, manifest: Manifest): Promise<Manifest> {
  const file = await op.cache.store(manifest.digest, manifest.bytes, op).catch(ignoreDiskErrors);
  await file?.handle.close();
  return manifest;
}

/** Reading a manifest needs no disk, so that a program on a read-only file system can still pin. */
export function ignoreDiskErrors(error: unknown): undefined {
  if (isLongshoreError(error, "REGISTRY_DISK_FAILED") || isLongshoreError(error, "REGISTRY_DISK_FULL"))
    return undefined;
  throw error;
}

/** Whether the name now has another digest. A header that differs is confirmed by the manifest itself, since some registries send a wrong one. */
export async function hasMoved(op: Operation, digest: string): Promise<boolean> {
  return (
    (await resolveReference(op, op.name)).digest !== digest &&
    (await readManifest(op, op.name)).digest !== digest
  );
}

/**
 * The digest that a reference points at, or undefined if there is none. With `beforePush` a refusal counts as none:
 * Artifactory, Quay and Docker Hub refuse what does not exist yet, and the push tells whether access is denied.
 */
export async function findDigest(
  op: Operation,
  reference: Reference,
  { beforePush = false } = {},
): Promise<string | undefined> {
  try {
    return (await resolveReference(op, reference)).digest;
  } catch (error) {
    const { status } = responseDetails(error);
    if (status === 404 || (beforePush && (status === 401 || status === 403))) return undefined;
    throw error;
  }
}

/** Stores a manifest under a tag, or else under its digest. Tells whether the registry has indexed its subject. */
export async function putManifest(
  op: Operation,
  { bytes, digest, mediaType }: Pick<Manifest, "bytes" | "digest" | "mediaType">,
  tag?: string,
): Promise<{ indexed: boolean }> {
  const reference = tag === undefined ? { digest } : { tag };
  const subject = formatReference(op, reference);
  const request = { path: pathOf(reference), headers: { "content-type": mediaType }, body: bytes, subject };
  const response = await op.http.retry(subject, op, () =>
    sendToRegistry(op, { ...request, method: "PUT" }).catch(retryIfLinkUnreadable),
  );
  const stored = response.headers["docker-content-digest"];
  if (isDigest(stored) && stored !== digestOf(bytes, stored))
    throw badResponse(subject, `was stored with the digest ${stored} instead of ${digest}`);
  return { indexed: response.headers["oci-subject"] !== undefined };
}

/** Deletes a tag, or a manifest with all of its tags. False if the registry does not delete such a reference. */
export async function deleteReference(op: Operation, reference: Reference): Promise<boolean> {
  const subject = formatReference(op, reference);
  const request = { method: "DELETE", path: pathOf(reference), subject } as const;
  try {
    await op.http.retry(subject, op, () => sendToRegistry(op, request));
    return true;
  } catch (error) {
    const { status = 0 } = responseDetails(error);
    if (status === 404) return (await findDigest(op, reference)) === undefined;
    if ([400, 405, 501].includes(status)) return false;
    throw error;
  }
}

/**
 * Distribution records that a repository has a blob or a manifest in a link file, which each push of it rewrites in
 * place. If it reads that file while it is empty, it refuses a manifest with these two codes.
 */
function retryIfLinkUnreadable(error: unknown): never {
  const { codes = [] } = responseDetails(error);
  const isUnreadable = codes.includes("DIGEST_INVALID") && codes.includes("MANIFEST_BLOB_UNKNOWN");
  if (!isLongshoreError(error) || !isUnreadable) throw error;
  const { code, message, subject, details } = error;
  throw new LongshoreError(code, message, { subject, details, retryable: true });
}
