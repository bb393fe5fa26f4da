import { isLongshoreError } from "@longshore/core";
import { isRecord } from "@longshore/core/internal";
import { badResponse, limitExceeded, parseJson, readBody, responseDetails } from "@longshore/net";
import { limits } from "../limits.js";
import { checkDigest } from "../oci/digest.js";
import { type Descriptor, OCI_INDEX, parseDescriptors } from "../oci/manifest.js";
import type { Endpoint, EndpointRequest } from "./endpoints.js";
import { readManifest, resolveReference } from "./manifests.js";
import { formatReference, type Operation, tryEndpoints } from "./operation.js";

type Page = Record<string, unknown>;

/** ECR refuses a larger page. */
const TAGS_PER_PAGE = 1000;

/** Every tag, in the registry's order. */
export async function listTags(op: Operation): Promise<string[]> {
  const subject = formatReference(op);
  const tags = new Set<string>();
  for await (const page of pagesOf(op, { path: `tags/list?n=${TAGS_PER_PAGE}`, subject }, tagsAfter)) {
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

/** What refers to the operation's name, by the referrers API or else by the tag that stands in for it. */
export async function listReferrers(op: Operation, artifactType: string | undefined): Promise<Descriptor[]> {
  const digest = checkDigest(op.name.digest ?? (await resolveReference(op, op.name)).digest);
  const subject = formatReference(op, { digest });
  const query = artifactType === undefined ? "" : `?artifactType=${encodeURIComponent(artifactType)}`;
  const request = { path: `referrers/${digest}${query}`, headers: { accept: OCI_INDEX }, subject };
  const pages: (readonly Descriptor[])[] = [];
  try {
    for await (const page of pagesOf(op, request))
      pages.push(parseDescriptors(page.manifests, "manifests", subject));
  } catch (error) {
    if (pages.length > 0 || ![400, 404, 405, 406].includes(responseDetails(error).status ?? 0)) throw error;
    pages.push(await referrersByTag(op, digest));
  }
  // A registry is free to ignore the filter.
  return pages
    .flat()
    .filter((referrer) => artifactType === undefined || referrer.artifactType === artifactType);
}

async function referrersByTag(op: Operation, digest: string): Promise<readonly Descriptor[]> {
  const [algorithm = "", hex = ""] = digest.split(":");
  try {
    const index = await readManifest(op, { tag: `${algorithm}-${hex.slice(0, 64)}` });
    return index.kind === "index" ? index.manifests : [];
  } catch (error) {
    // By the spec, anything there but a valid index means that there are none.
    const noIndex = ["REGISTRY_NOT_FOUND", "REGISTRY_INVALID_MANIFEST", "REGISTRY_UNSUPPORTED"];
    if (isLongshoreError(error) && noIndex.includes(error.code)) return [];
    throw error;
  }
}

/**
 * Follows `Link` exactly as given: cursors are opaque, and a short page is not the last. The spec lets a registry
 * send no links at all, and then `guess` says where a further page would be.
 */
async function* pagesOf(
  op: Operation,
  first: EndpointRequest,
  guess?: (page: Page, current: URL) => URL | undefined,
): AsyncGenerator<Page> {
  const { subject } = first;
  const read = async (endpoint: Endpoint, path: string | URL) => {
    const response = await endpoint.send({ ...first, path }, op);
    const json = parseJson(await readBody(response, limits.pageBytes, "pageBytes"));
    if (!isRecord(json)) throw badResponse(subject, "has a listing that is not JSON");
    const { url } = response.request;
    return { endpoint, json, url, link: nextPage(response.headers.link, url, subject) };
  };

  const seen = new Set<string>();
  let page = await tryEndpoints(op, { subject, tags: true }, (endpoint) => read(endpoint, first.path));
  for (let linked = false; ; ) {
    const { endpoint, json, url, link } = page;
    yield json;
    linked ||= link !== undefined;
    const next = linked ? link : guess?.(json, url);
    if (!next) return;
    if (seen.has(next.href)) throw badResponse(subject, "has a listing whose pages lead in a circle");
    if (seen.add(next.href).size >= limits.pages) {
      throw limitExceeded("pages", subject, `has a listing of more than ${limits.pages} pages`);
    }
    try {
      page = await op.http.retry(subject, op, () => read(endpoint, next));
    } catch (error) {
      // ECR Public takes only its own cursors, and would have sent one if there were more.
      if (linked || ![400, 405].includes(responseDetails(error).status ?? 0)) throw error;
      return;
    }
  }
}

function nextPage(header: string | undefined, current: URL, subject: string): URL | undefined {
  const links = [...(header ?? "").matchAll(/<([^<>]*)>([^<]*)/g)];
  const target = links.find(([, , params = ""]) =>
    /\brel\s*=\s*(next\b|"([^"]* )?next[ "])/i.test(params),
  )?.[1];
  if (target === undefined) return undefined;
  const next = URL.canParse(target, current.href) ? new URL(target, current) : undefined;
  if (next?.origin !== current.origin)
    throw badResponse(subject, "has a listing that goes on at another origin");
  return next;
}
