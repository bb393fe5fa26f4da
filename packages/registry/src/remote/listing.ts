import { isLongshoreError, LongshoreError } from "@longshore/core";
import { createLimiter, ignoreCodes, isRecord, type Limiter } from "@longshore/core/internal";
import {
  badResponse,
  type HttpResponse,
  limitExceeded,
  parseJson,
  readBody,
  responseDetails,
} from "@longshore/net";
import { limits } from "../limits.js";
import { checkDigest, digestOf } from "../oci/digest.js";
import {
  type Descriptor,
  type ImageIndex,
  type Manifest,
  OCI_INDEX,
  parseDescriptors,
} from "../oci/manifest.js";
import type { Endpoint, EndpointRequest } from "./endpoints.js";
import { putManifest, readManifest } from "./manifests.js";
import { formatReference, type Operation, tryEndpoints } from "./operation.js";

type Page = Record<string, unknown>;

/** The size of a page on registries that cut the list without sending a link. */
const TAGS_PER_PAGE = 1000;

/** Every tag, in the registry's order. */
export async function listTags(op: Operation): Promise<string[]> {
  const subject = formatReference(op);
  const tags = new Set<string>();
  // No page size is asked for, as by skopeo and oras: with one, Nexus sends links that it cannot serve.
  for await (const { page } of pagesOf(op, { path: "tags/list", subject }, tagsAfter)) {
    if (!page) throw badResponse(subject, "has a listing that is not JSON");
    const listed = page.tags ?? [];
    if (!Array.isArray(listed)) throw badResponse(subject, "has a list of tags that is not a list");
    // Nexus can list null, and Artifactory digests.
    for (const tag of listed) if (typeof tag === "string" && /^\w[\w.-]{0,127}$/.test(tag)) tags.add(tag);
  }
  return [...tags];
}

/** The page after a full one. A registry that ignores `last` gives the same page again, which ends the listing. */
function tagsAfter({ tags }: Page, current: URL): URL | undefined {
  const last: unknown = Array.isArray(tags) && tags.length === TAGS_PER_PAGE && tags.at(-1);
  if (typeof last !== "string" || last === current.searchParams.get("last")) return undefined;
  const next = new URL(current);
  next.searchParams.set("last", last);
  return next;
}

/** What refers to a digest, by the referrers API or else by the fallback tag. */
export async function listReferrers(
  op: Operation,
  digest: string,
  artifactType?: string,
): Promise<Descriptor[]> {
  // By the spec, anything under the fallback tag but a valid index means that there are none.
  const referrers =
    (await referrersByApi(op, digest, artifactType)) ??
    (await readFallbackIndex(op, digest).catch(ignoreCodes("REGISTRY_INVALID_MANIFEST")))?.manifests;
  // A registry is free to ignore the filter.
  const wanted = (referrers ?? []).filter(
    (referrer) =>
      referrer.digest !== digest && (artifactType === undefined || referrer.artifactType === artifactType),
  );
  return [...new Map(wanted.map((referrer) => [referrer.digest, referrer])).values()];
}

/** Undefined if the registry has no referrers API. */
async function referrersByApi(
  op: Operation,
  digest: string,
  artifactType?: string,
): Promise<Descriptor[] | undefined> {
  const subject = formatReference(op, { digest: checkDigest(digest) });
  const query = artifactType === undefined ? "" : `?artifactType=${encodeURIComponent(artifactType)}`;
  const request = { path: `referrers/${digest}${query}`, headers: { accept: OCI_INDEX }, subject };
  let referrers: Descriptor[] | undefined;
  try {
    for await (const { page, bytes, headers } of pagesOf(op, request)) {
      // Without the API, some answer 200 all the same: with a web page, an empty object or the subject itself.
      const isIndex =
        headers["content-type"]?.startsWith(OCI_INDEX) || [page?.manifests ?? []].flat().length > 0;
      if (!referrers && (!page || !isIndex || digestOf(bytes, digest) === digest)) return undefined;
      if (!page) throw badResponse(subject, "has a listing that is not JSON");
      referrers = (referrers ?? []).concat(parseDescriptors(page.manifests, "manifests", subject));
    }
  } catch (error) {
    if (referrers || ![400, 404, 405, 406, 501].includes(responseDetails(error).status ?? 0)) throw error;
  }
  return referrers;
}

const fallbackTag = (digest: string) => digest.replace(/:(.{1,64}).*/, "-$1");

/** The index under the tag that lists referrers where there is no API for them. It throws if something else is there. */
async function readFallbackIndex(op: Operation, digest: string): Promise<ImageIndex | undefined> {
  const tag = fallbackTag(digest);
  let cause: unknown;
  try {
    const index = await readManifest(op, { tag });
    // GitLab takes the tag for the digest, and answers with the subject itself.
    if (digestOf(index.bytes, digest) === digest) return undefined;
    if (index.kind === "index") return index;
  } catch (error) {
    if (isLongshoreError(error, "REGISTRY_NOT_FOUND")) return undefined;
    const unreadable = ["REGISTRY_INVALID_MANIFEST", "REGISTRY_UNSUPPORTED"];
    if (!isLongshoreError(error) || !unreadable.includes(error.code)) throw error;
    cause = error;
  }
  const subject = formatReference(op, { tag });
  const message = `${subject} is not an image index, so referrers cannot be listed under it. Delete or move that tag, and push again.`;
  throw new LongshoreError("REGISTRY_INVALID_MANIFEST", message, { subject, cause });
}

/** The fallback tags that this process is updating. Registries have no conditional write, so updates take turns. */
const updating = new Map<string, { inTurn: Limiter; users: number }>();

/** Lists manifests that were pushed under their subject's fallback tag, unless the registry has the referrers API. */
export async function indexReferrers(
  op: Operation,
  digest: string,
  manifests: readonly Manifest[],
): Promise<void> {
  if (await referrersByApi(op, digest)) return;
  const key = formatReference(op, { digest });
  const lock = updating.get(key) ?? { inTurn: createLimiter(1), users: 0 };
  updating.set(key, lock);
  lock.users++;
  try {
    await lock.inTurn(() => addToFallbackIndex(op, digest, manifests), op.signal);
  } finally {
    if (--lock.users === 0) updating.delete(key);
  }
}

async function addToFallbackIndex(
  op: Operation,
  digest: string,
  manifests: readonly Manifest[],
): Promise<void> {
  const index = await readFallbackIndex(op, digest);
  const listed = new Set(index?.manifests.map((entry) => entry.digest));
  const added = manifests
    .filter((manifest) => !listed.has(manifest.digest))
    .map((manifest) => {
      const { mediaType, digest, size, annotations } = manifest;
      const artifactType =
        manifest.artifactType || (manifest.kind === "manifest" ? manifest.config.mediaType : undefined);
      return { mediaType, digest, size, artifactType, annotations };
    });
  if (added.length === 0) return;
  // From the raw entries, so that fields which other tools wrote stay.
  const before = (index && parseJson(Buffer.from(index.bytes))) as
    | { manifests?: unknown[] | null }
    | undefined;
  const entries = [...(before?.manifests ?? []), ...added];
  const bytes = Buffer.from(
    JSON.stringify({ ...before, schemaVersion: 2, mediaType: OCI_INDEX, manifests: entries }),
  );
  await putManifest(op, { bytes, digest: digestOf(bytes), mediaType: OCI_INDEX }, fallbackTag(digest));
}

/**
 * Follows `Link` exactly as given: cursors are opaque, and a short page is not the last. The spec lets a registry
 * send no links at all, and then `guess` says where a further page would be.
 */
async function* pagesOf(
  op: Operation,
  first: EndpointRequest,
  guess?: (page: Page, current: URL) => URL | undefined,
): AsyncGenerator<{ page: Page | undefined; bytes: Buffer; headers: HttpResponse["headers"] }> {
  const { subject } = first;
  const read = async (endpoint: Endpoint, path: string | URL) => {
    const response = await endpoint.send({ ...first, path }, op);
    const bytes = await readBody(response, limits.pageBytes, "pageBytes");
    const json = parseJson(bytes);
    const { headers, request } = response;
    return { endpoint, url: request.url, page: isRecord(json) ? json : undefined, bytes, headers };
  };

  const seen = new Set<string>();
  let current = await tryEndpoints(op, { subject, tags: true }, (endpoint) => read(endpoint, first.path));
  for (let linked = false; ; ) {
    const { endpoint, url, page = {}, headers } = current;
    yield current;
    const link = nextPage(headers.link, url, subject);
    linked ||= link !== undefined;
    const next = linked ? link : guess?.(page, url);
    if (!next) return;
    if (seen.has(next.href)) throw badResponse(subject, "has a listing whose pages link in a loop");
    if (seen.add(next.href).size >= limits.pages) {
      throw limitExceeded("pages", subject, `has a listing of more than ${limits.pages} pages`);
    }
    try {
      current = await op.http.retry(subject, op, () => read(endpoint, next));
    } catch (error) {
      // ECR Public takes only its own cursors, and would have sent one if there were more.
      if (linked || ![400, 405].includes(responseDetails(error).status ?? 0)) throw error;
      return;
    }
  }
}

function nextPage(header: string | undefined, current: URL, subject: string): URL | undefined {
  // Like skopeo, this also takes a link that lacks its angle brackets or its `rel`.
  const links = [...(header ?? "").matchAll(/(?:<([^<>]*)>|^([^<;\s]+))([^<]*)/g)];
  const next =
    links.find(([, , , params = ""]) => /\brel\s*=\s*(next\b|"([^"]* )?next[ "])/i.test(params)) ??
    links.find(([, , , params = ""]) => !/\brel\s*=/i.test(params));
  const target = next?.[1] ?? next?.[2];
  if (target === undefined) return undefined;
  if (!URL.canParse(target, current.href))
    throw badResponse(subject, "has a listing whose next page is not a URL");
  // A registry behind a proxy may give its internal address, so only the path and the query count.
  const { pathname, search } = new URL(target, current);
  return Object.assign(new URL(current.origin), { pathname, search });
}
