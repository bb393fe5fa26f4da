import { abortable, isLongshoreError, LongshoreError } from "@longshore/core";
import { formatBytes, throwIfAborted } from "@longshore/core/internal";
import { badResponse, type HttpResponse, limitExceeded, responseDetails } from "@longshore/net";
import { warn } from "../events.js";
import { checkDigest, contentMismatch } from "../oci/digest.js";
import { shorten, sizeOf } from "../store/files.js";
import type { PartialFile } from "../store/partial-file.js";
import { type Assembly, openAssembly, type Range } from "./assembly.js";
import type { Endpoint } from "./endpoints.js";
import { formatReference, mapFailFast, type Operation, tryEndpoints } from "./operation.js";

export interface BlobRequest {
  digest: string;
  /** `Infinity` if it is not known. */
  size: number;
  /** The most to take of a blob of unknown size. */
  maxSize: number;
  onProgress: (done: number) => void;
}

const MiB = 2 ** 20;
/** How often the whole blob is fetched before a digest mismatch is reported. */
const PASSES = 3;
/** A manifest can state any size, and each range takes memory. */
const MAX_RANGES = 1024;

/** Not a `LongshoreError`, so that it restarts the download instead of being retried or sent to the next mirror. */
class CorruptDownload extends Error {}

/** Fills a partial file with a blob, and verifies it. Whatever else happens, the file records how far it got. */
export async function download(op: Operation, wanted: BlobRequest, partial: PartialFile): Promise<void> {
  const subject = formatReference(op, { digest: wanted.digest });
  for (let pass = 1; ; pass++) {
    // After a digest mismatch use no ranges, since the server may get those wrong.
    const assembly = await openAssembly(
      partial,
      wanted,
      pass === 1 ? rangeSize(wanted.size, op.concurrency) : Infinity,
    );
    const senders = new Set<Endpoint>();
    try {
      await fetchRanges({ op, wanted, subject, assembly, senders }).finally(() => assembly.settle());
      const digest = assembly.digest();
      if (digest !== wanted.digest)
        throw new CorruptDownload(`the downloaded content has the digest ${digest}`);
      await shorten(partial.handle, assembly.written());
      return;
    } catch (error) {
      if (!(error instanceof CorruptDownload)) throw error;
      await partial.record(0);
      for (const endpoint of senders) if (endpoint.isMirror) endpoint.backOff();
      if (pass === PASSES) throw contentMismatch(subject, error.message);
      warn(op, subject, `Fetching ${subject} again: ${error.message}.`);
    }
  }
}

/** Small enough to keep every connection busy, and large enough that a round trip for each does not count. */
function rangeSize(size: number, concurrency: number): number {
  if (size === Infinity || concurrency === 1) return Infinity;
  const target = Math.min(Math.max(size / concurrency, 8 * MiB), 32 * MiB);
  return Math.ceil(size / Math.min(Math.max(1, Math.floor(size / target)), MAX_RANGES));
}

interface Pass {
  op: Operation;
  wanted: BlobRequest;
  subject: string;
  assembly: Assembly;
  senders: Set<Endpoint>;
}

/**
 * The first range goes alone, until its answer shows whether the server does ranges. Each of the others starts
 * when the one before it ends, or sooner if the network is what we wait for: on a link that keeps this thread or
 * the disk busy, more connections would only bring bytes out of order, and those must be read back to be hashed.
 */
async function fetchRanges(pass: Pass): Promise<void> {
  const { op, assembly } = pass;
  const probe = createLatch();
  let last: Latch | undefined;
  await mapFailFast(assembly.ranges, op, async (range, signal) => {
    const [turn, next] = [last, (last = createLatch())];
    if (turn) await abortable(turn.opened, signal);
    if (assembly.ranges.includes(range)) {
      await op.transfers(() => {
        void probe.opened.then(() => openWhenIdle(next, assembly.isWriting, signal));
        return fetchRange({ ...pass, op: { ...op, signal } }, range, probe.open);
      }, signal);
    }
    next.open();
  });
}

async function fetchRange(pass: Pass, range: Range, answered: () => void): Promise<void> {
  const { op, wanted, subject, assembly, senders } = pass;
  let furthest = range.position;

  async function attempt(endpoint: Endpoint): Promise<void> {
    const response = await requestRange(op, endpoint, wanted, range);
    senders.add(endpoint);
    try {
      align(pass, response, range);
      answered();
      await receive(pass, response, range);
    } catch (error) {
      throwIfAborted(op.signal);
      // Attempts are counted only while they get no further, so a long download survives any number of cuts.
      if (!isLongshoreError(error) || !error.retryable || range.position <= furthest) throw error;
    } finally {
      response.discard();
    }
    furthest = Math.max(furthest, range.position);
  }

  while (range.position < range.end) await tryEndpoints(op, { subject }, attempt);
  wanted.onProgress(assembly.written());
}

/** Asks for a range of a blob. The server may answer with all of it. */
async function requestRange(
  op: Operation,
  endpoint: Endpoint,
  { digest, size }: { digest: string; size: number },
  { position, end }: Range,
): Promise<HttpResponse> {
  const subject = formatReference(op, { digest });
  const path = `blobs/${checkDigest(digest)}`;
  if (position === 0 && end === size) return endpoint.send({ path, subject }, op);
  const headers = { range: `bytes=${position}-${end === Infinity ? "" : end - 1}` };
  return endpoint.send({ path, subject, headers }, op).catch((error: unknown) => {
    if (![400, 416, 501].includes(responseDetails(error).status ?? 0)) throw error;
    return endpoint.send({ path, subject }, op);
  });
}

function parseContentRange({ headers }: HttpResponse): { from: number; total: number } {
  // Nexus has left out the unit.
  const [, from, total] = /^(?:bytes[ =])?(\d+)-\d+\/(\d+|\*)$/.exec(headers["content-range"] ?? "") ?? [];
  return { from: Number(from), total: Number(total) };
}

function endedEarly(subject: string, received: number): LongshoreError {
  const message = `The download of ${subject} ended after ${formatBytes(received)}. Check the network and any proxy.`;
  return new LongshoreError("REGISTRY_UNREACHABLE", message, { subject, retryable: true });
}

/** Makes sure that the response's first byte is the one that `range` needs next. */
function align({ wanted, assembly }: Pass, response: HttpResponse, range: Range): void {
  const { status, headers } = response;
  const { from, total } = parseContentRange(response);
  const size = Number(status === 206 ? total : headers["content-length"]);
  if (wanted.size !== Infinity && size >= 0 && size !== wanted.size) {
    throw new CorruptDownload(`the server has ${size} bytes of it, and ${wanted.size} were expected`);
  }
  if (status === 206) {
    if (from !== range.position)
      throw new CorruptDownload("the server sent a different byte range than was requested");
    assembly.split();
  } else if (!assembly.restart(range)) throw new CorruptDownload("the server stopped sending ranges");
}

async function receive(
  { op, wanted, subject, assembly }: Pass,
  response: HttpResponse,
  range: Range,
): Promise<void> {
  const start = range.position;
  for await (const chunks of response.body) {
    const end = range.position + sizeOf(chunks);
    if (end > range.end) throw new CorruptDownload("the server sent more bytes than were expected");
    if (end > wanted.maxSize)
      throw limitExceeded(
        "bufferedBytes",
        subject,
        `is larger than the limit of ${formatBytes(wanted.maxSize)}`,
      );
    await assembly.write(range, chunks);
    for (const chunk of chunks) op.http.recycle(chunk);
    wanted.onProgress(assembly.written());
  }
  if (range.end === Infinity) range.end = range.position;
  if (range.position !== range.end) throw endedEarly(subject, range.position - start);
}

/**
 * Streams a blob from `offset` on, past the cache and unverified, and resumes where a connection breaks. Each chunk
 * is valid only until the next.
 */
export async function* streamBlob(
  op: Operation,
  blob: { digest: string; size: number },
  offset: number,
): AsyncGenerator<Buffer> {
  const subject = formatReference(op, blob);
  let position = offset;

  async function* chunksFrom(endpoint: Endpoint): AsyncGenerator<Buffer, void> {
    const response = await requestRange(op, endpoint, blob, { position, end: blob.size });
    let skip = position - (response.status === 206 ? parseContentRange(response).from : 0);
    for await (const chunks of response.body) {
      if (!(skip >= 0)) throw badResponse(subject, "was sent in a different byte range than was requested");
      for (const chunk of chunks) {
        if (chunk.length > skip) yield chunk.subarray(skip);
        skip = Math.max(0, skip - chunk.length);
        op.http.recycle(chunk);
      }
    }
  }

  while (position < blob.size) {
    // Reading the first chunk is part of the attempt, so that only attempts without progress are counted.
    const { chunks, first } = await tryEndpoints(op, { subject }, async (endpoint) => {
      const chunks = chunksFrom(endpoint);
      const { value: first } = await chunks.next();
      if (!first) throw endedEarly(subject, position);
      return { chunks, first };
    });
    try {
      for (let chunk: Buffer | undefined = first; chunk; chunk = (await chunks.next()).value ?? undefined) {
        position += chunk.length;
        yield chunk;
      }
    } catch (error) {
      if (!isLongshoreError(error) || !error.retryable) throw error;
    } finally {
      await chunks.return();
    }
  }
}

/** Something to wait for, which opens once and stays open. */
export interface Latch {
  readonly opened: Promise<void>;
  readonly open: () => void;
}

const SAMPLE = 10;
const BUSY = 0.7;

export function createLatch(): Latch {
  let open = () => {};
  const opened = new Promise<void>((resolve) => (open = resolve));
  return { opened, open };
}

/**
 * Opens the latch once the event loop has spent a good part of some moment waiting, and not for the disk.
 * That is real time, on any clock.
 */
export function openWhenIdle(latch: Latch, isWriting: () => boolean, signal: AbortSignal): void {
  let before = performance.eventLoopUtilization();
  const timer = setInterval(() => {
    const now = performance.eventLoopUtilization();
    const idle = performance.eventLoopUtilization(now, before).utilization < BUSY && !isWriting();
    if (idle || signal.aborted) latch.open();
    before = now;
  }, SAMPLE);
  void latch.opened.then(() => clearInterval(timer));
}
