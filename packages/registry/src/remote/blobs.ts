import { isLongshoreError, LongshoreError } from "@longshore/core";
import { formatBytes } from "@longshore/core/internal";
import { limitExceeded, readBody, statusError } from "@longshore/net";
import type { RegistryLayerEvent } from "../events.js";
import { limits } from "../limits.js";
import { checkDigest, contentMismatch, digestOf, shortDigest } from "../oci/digest.js";
import { readWhole, type VerifiedFile } from "../store/files.js";
import type { PartialFile } from "../store/partial-file.js";
import { type BlobRequest, download } from "./download.js";
import type { Endpoint } from "./endpoints.js";
import { ignoreDiskErrors } from "./manifests.js";
import { formatReference, type Operation, tryEndpoints } from "./operation.js";

/** Identifies a blob to read. A {@link Descriptor} can be used as one. */
export interface BlobReference {
  readonly digest: string;
  /** Checked if given, and needed for fetching in parallel ranges. */
  readonly size?: number;
  readonly urls?: readonly string[];
}

const REPORT_EVERY = 200;

export function reportLayer(
  op: Operation,
  blob: BlobReference,
  state: RegistryLayerEvent["state"],
  done: number,
): void {
  const subject = `${formatReference(op, { tag: op.name.tag })} ${shortDigest(blob.digest)}`;
  const amount = {
    waiting: "waiting for another download of it",
    downloading: `${formatBytes(done)}${blob.size === undefined ? "" : ` of ${formatBytes(blob.size)}`}`,
    downloaded: `downloaded ${formatBytes(done)}`,
    cached: "already here",
  };
  const level = state === "downloading" || state === "cached" ? "debug" : "info";
  const transfer = { done, total: blob.size };
  op.emit({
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
export async function openBlob(
  op: Operation,
  blob: BlobReference,
  maxSize = Infinity,
): Promise<VerifiedFile> {
  const { digest, size = Infinity } = blob;
  let state: "cached" | "downloaded" = "cached";
  let reported = -Infinity;
  const onProgress = (done: number) => {
    const now = op.http.clock.now();
    if (now - reported < REPORT_EVERY) return;
    reported = now;
    reportLayer(op, blob, "downloading", done);
  };
  const fill = (partial: PartialFile) => {
    state = "downloaded";
    onProgress(partial.progress);
    return fetchBlob(op, { digest, size, maxSize, onProgress }, blob.urls ?? [], partial);
  };

  const file = await op.cache.obtain(digest, op, fill, () => reportLayer(op, blob, "waiting", 0));
  try {
    checkSize(op, blob, file.size);
    reportLayer(op, blob, state, file.size);
    return file;
  } catch (error) {
    await file.handle.close();
    throw error;
  }
}

export function checkSize(op: Operation, { digest, size }: BlobReference, actual: number): void {
  if (size === undefined || size === actual) return;
  throw contentMismatch(formatReference(op, { digest }), `it has ${actual} bytes, and ${size} were expected`);
}

/** A whole blob in memory. */
export async function readBlob(
  op: Operation,
  blob: BlobReference,
  maxSize = limits.bufferedBytes,
): Promise<Buffer> {
  const subject = formatReference(op, { digest: checkDigest(blob.digest) });
  const tooLarge = () =>
    limitExceeded(
      "bufferedBytes",
      subject,
      `is larger than the limit of ${formatBytes(maxSize)} for reading into memory`,
    );
  if ((blob.size ?? 0) > maxSize) throw tooLarge();

  const file = await openBlob(op, blob, maxSize).catch(ignoreDiskErrors);
  if (!file) return readUncached(op, blob, maxSize);
  try {
    if (file.size > maxSize) throw tooLarge();
    return await readWhole(file);
  } finally {
    await file.handle.close();
  }
}

function readUncached(op: Operation, blob: BlobReference, maxSize: number): Promise<Buffer> {
  const { digest } = blob;
  const subject = formatReference(op, { digest });
  return tryEndpoints(op, { subject }, async (endpoint) => {
    const bytes = await readBody(
      await endpoint.send({ path: `blobs/${digest}`, subject }, op),
      maxSize,
      "bufferedBytes",
    );
    if (digestOf(bytes, digest) !== digest)
      throw contentMismatch(subject, `${endpoint.host} sent content with a different digest`);
    checkSize(op, blob, bytes.length);
    return bytes;
  });
}

/** A foreign layer is looked for in the registry first, where it has often been copied. */
async function fetchBlob(
  op: Operation,
  wanted: BlobRequest,
  urls: readonly string[],
  partial: PartialFile,
): Promise<void> {
  try {
    await download(op, wanted, partial);
  } catch (error) {
    if (urls.length === 0 || !isLongshoreError(error, "REGISTRY_NOT_FOUND")) throw error;
    if (!op.foreignLayers) {
      const subject = formatReference(op, { digest: wanted.digest });
      const message = `${subject} is a foreign layer, which the registry does not hold. Set foreignLayers to fetch it from the URLs in its manifest.`;
      throw new LongshoreError("REGISTRY_FOREIGN_LAYER", message, { subject });
    }
    await download(
      { ...op, endpoints: urls.slice(0, 5).map((url, index) => foreignEndpoint(op, url, index > 0)) },
      wanted,
      partial,
    );
  }
}

/** Sends no credentials. */
function foreignEndpoint({ http, name }: Operation, address: string, isMirror: boolean): Endpoint {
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
    backOff: () => undefined,
    isBackingOff: () => false,
  };
}
