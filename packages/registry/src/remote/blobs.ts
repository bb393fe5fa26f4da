import { isLongshoreError, LongshoreError } from "@longshore/core";
import { formatBytes } from "@longshore/core/internal";
import { limitExceeded, readBody, statusError } from "@longshore/net";
import type { RegistryLayerEvent } from "../events.js";
import { limits } from "../limits.js";
import { checkDigest, contentMismatch, digestOf, shortDigest } from "../oci/digest.js";
import type { PartialFile } from "../store/partial-file.js";
import { readWhole, type VerifiedFile } from "../store/files.js";
import { download, type Wanted } from "./download.js";
import type { Endpoint } from "./endpoints.js";
import { ask, type Job, nameOf } from "./job.js";
import { withoutCache } from "./manifests.js";

/** A blob to read. Any descriptor is one. */
export interface BlobReference {
  readonly digest: string;
  /** Checked if given, and needed for fetching in parallel ranges. */
  readonly size?: number;
  readonly urls?: readonly string[];
}

const REPORT_EVERY = 200;

export function reportLayer(
  job: Job,
  blob: BlobReference,
  state: RegistryLayerEvent["state"],
  done: number,
): void {
  const subject = `${nameOf(job, { tag: job.name.tag })} ${shortDigest(blob.digest)}`;
  const amount = {
    waiting: "waiting for another download of it",
    downloading: `${formatBytes(done)}${blob.size === undefined ? "" : ` of ${formatBytes(blob.size)}`}`,
    downloaded: `downloaded ${formatBytes(done)}`,
    cached: "already here",
  };
  const level = state === "downloading" || state === "cached" ? "debug" : "info";
  const transfer = { done, total: blob.size };
  job.emit({
    type: "registry.layer",
    subject,
    message: `${subject}: ${amount[state]}`,
    level,
    digest: blob.digest,
    state,
    transfer,
  });
}

/** Opens a blob in the cache, fetching it first if need be. The caller closes it. */
export async function openBlob(job: Job, blob: BlobReference, maxSize = Infinity): Promise<VerifiedFile> {
  const { digest, size = Infinity } = blob;
  let state: "cached" | "downloaded" = "cached";
  let reported = -Infinity;
  const onProgress = (done: number) => {
    const now = job.http.clock.now();
    if (now - reported < REPORT_EVERY) return;
    reported = now;
    reportLayer(job, blob, "downloading", done);
  };
  const fill = (partial: PartialFile) => {
    state = "downloaded";
    onProgress(partial.progress);
    return fetchBlob(job, { digest, size, maxSize, onProgress }, blob.urls ?? [], partial);
  };

  const file = await job.cache.obtain(digest, job, fill, () => reportLayer(job, blob, "waiting", 0));
  try {
    checkSize(job, blob, file.size);
    reportLayer(job, blob, state, file.size);
    return file;
  } catch (error) {
    await file.handle.close();
    throw error;
  }
}

export function checkSize(job: Job, { digest, size }: BlobReference, actual: number): void {
  if (size === undefined || size === actual) return;
  throw contentMismatch(nameOf(job, { digest }), `it has ${actual} bytes, and ${size} were expected`);
}

/** A whole blob in memory. */
export async function readBlob(
  job: Job,
  blob: BlobReference,
  maxSize = limits.bufferedBytes,
): Promise<Buffer> {
  const subject = nameOf(job, { digest: checkDigest(blob.digest) });
  const tooLarge = () =>
    limitExceeded(
      "bufferedBytes",
      subject,
      `is larger than the limit of ${formatBytes(maxSize)} for reading into memory`,
    );
  if ((blob.size ?? 0) > maxSize) throw tooLarge();

  const file = await openBlob(job, blob, maxSize).catch(withoutCache);
  if (!file) return readUncached(job, blob, maxSize);
  try {
    if (file.size > maxSize) throw tooLarge();
    return await readWhole(file);
  } finally {
    await file.handle.close();
  }
}

function readUncached(job: Job, blob: BlobReference, maxSize: number): Promise<Buffer> {
  const { digest } = blob;
  const subject = nameOf(job, { digest });
  return ask(job, { subject }, async (endpoint) => {
    const bytes = await readBody(
      await endpoint.send({ path: `blobs/${digest}`, subject }, job),
      maxSize,
      "bufferedBytes",
    );
    if (digestOf(bytes, digest) !== digest)
      throw contentMismatch(subject, `${endpoint.host} sent other bytes`);
    checkSize(job, blob, bytes.length);
    return bytes;
  });
}

/** A foreign layer is looked for in the registry first, where it has often been copied. */
async function fetchBlob(
  job: Job,
  wanted: Wanted,
  urls: readonly string[],
  partial: PartialFile,
): Promise<void> {
  try {
    await download(job, wanted, partial);
  } catch (error) {
    if (urls.length === 0 || !isLongshoreError(error, "REGISTRY_NOT_FOUND")) throw error;
    if (!job.foreignLayers) {
      const subject = nameOf(job, { digest: wanted.digest });
      const message = `${subject} is a foreign layer, which the registry does not hold. Set foreignLayers to fetch it from the URLs in its manifest.`;
      throw new LongshoreError("REGISTRY_FOREIGN_LAYER", message, { subject });
    }
    await download(
      { ...job, endpoints: urls.slice(0, 5).map((url, index) => foreignEndpoint(job, url, index > 0)) },
      wanted,
      partial,
    );
  }
}

/** Sends no credentials. */
function foreignEndpoint({ http, name }: Job, address: string, isMirror: boolean): Endpoint {
  return {
    host: URL.canParse(address) ? new URL(address).host : "of the layer",
    isMirror,
    servesTags: false,
    async send({ headers, subject }, call) {
      const response = await http.send(
        { url: http.resolveTarget(new URL(`https://${name.registry}`), address), headers },
        call,
      );
      if (response.status >= 300) throw await statusError(response, subject, http.clock.now());
      return response;
    },
    shun: () => undefined,
    isShunned: () => false,
  };
}
