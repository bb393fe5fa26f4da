import { abortable, isLongshoreError, LongshoreError } from "@longshore/core";
import { formatBytes, throwIfAborted } from "@longshore/core/internal";
import { type HttpResponse, limitExceeded, responseDetails } from "@longshore/net";
import { warn } from "../events.js";
import { checkDigest, contentMismatch } from "../oci/digest.js";
import type { PartialFile } from "../store/partial-file.js";
import { shorten, sizeOf } from "../store/files.js";
import { together } from "../together.js";
import { type Assembly, openAssembly, type Range } from "./assembly.js";
import type { Endpoint } from "./endpoints.js";
import { ask, type Job, nameOf } from "./job.js";
import { createLatch, type Latch, openWhenIdle } from "./latch.js";

export interface Wanted {
  digest: string;
  /** `Infinity` if it is not known. */
  size: number;
  /** The most to take of a blob of unknown size. */
  maxSize: number;
  onProgress: (done: number) => void;
}

const MiB = 2 ** 20;
/** How often the whole blob is fetched before wrong bytes are put down to the registry. */
const PASSES = 3;
/** A size is only a manifest's word, and each range takes memory. */
const MOST_RANGES = 1024;

/** Ends a pass at once, which an error of ours would not: it would be retried, or taken to the next mirror. */
class Spoilt extends Error {}

/** Fills a partial file with a blob, and verifies it. Whatever else happens, the file records how far it got. */
export async function download(job: Job, wanted: Wanted, partial: PartialFile): Promise<void> {
  const subject = nameOf(job, { digest: wanted.digest });
  for (let pass = 1; ; pass++) {
    // After wrong bytes, the server's ranges are among the suspects.
    const assembly = await openAssembly(
      partial,
      wanted,
      pass === 1 ? rangeSize(wanted.size, job.concurrency) : Infinity,
    );
    const senders = new Set<Endpoint>();
    try {
      await fetchRanges({ job, wanted, subject, assembly, senders }).finally(() => assembly.settle());
      const digest = assembly.digest();
      if (digest !== wanted.digest) throw new Spoilt(`what came has the digest ${digest}`);
      await shorten(partial.handle, assembly.written());
      return;
    } catch (error) {
      if (!(error instanceof Spoilt)) throw error;
      await partial.record(0);
      for (const endpoint of senders) if (endpoint.isMirror) endpoint.shun();
      if (pass === PASSES) throw contentMismatch(subject, error.message);
      warn(job, subject, `Fetching ${subject} again: ${error.message}.`);
    }
  }
}

/** Small enough to keep every connection busy, and large enough that a round trip for each does not count. */
function rangeSize(size: number, concurrency: number): number {
  if (size === Infinity || concurrency === 1) return Infinity;
  const target = Math.min(Math.max(size / concurrency, 8 * MiB), 32 * MiB);
  return Math.ceil(size / Math.min(Math.max(1, Math.floor(size / target)), MOST_RANGES));
}

interface Pass {
  job: Job;
  wanted: Wanted;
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
  const { job, assembly } = pass;
  const probe = createLatch();
  let last: Latch | undefined;
  await together(assembly.ranges, job, async (range, signal) => {
    const [turn, next] = [last, (last = createLatch())];
    if (turn) await abortable(turn.opened, signal);
    if (assembly.ranges.includes(range)) {
      await job.downloads(() => {
        void probe.opened.then(() => openWhenIdle(next, assembly.isWriting, signal));
        return fetchRange({ ...pass, job: { ...job, signal } }, range, probe.open);
      }, signal);
    }
    next.open();
  });
}

async function fetchRange(pass: Pass, range: Range, answered: () => void): Promise<void> {
  const { job, wanted, subject, assembly, senders } = pass;
  let furthest = range.position;

  async function attempt(endpoint: Endpoint): Promise<void> {
    const response = await request(pass, endpoint, range);
    senders.add(endpoint);
    try {
      align(pass, response, range);
      answered();
      await receive(pass, response, range);
    } catch (error) {
      throwIfAborted(job.signal);
      // Attempts are counted only while they get no further, so a long download survives any number of cuts.
      if (!isLongshoreError(error) || !error.retryable || range.position <= furthest) throw error;
    } finally {
      response.discard();
    }
    furthest = Math.max(furthest, range.position);
  }

  while (range.position < range.end) await ask(job, { subject }, attempt);
  wanted.onProgress(assembly.written());
}

async function request(
  { job, wanted, subject }: Pass,
  endpoint: Endpoint,
  { position, end }: Range,
): Promise<HttpResponse> {
  const path = `blobs/${checkDigest(wanted.digest)}`;
  if (position === 0 && end === wanted.size) return endpoint.send({ path, subject }, job);
  const headers = { range: `bytes=${position}-${end === Infinity ? "" : end - 1}` };
  return endpoint.send({ path, subject, headers }, job).catch((error: unknown) => {
    if (![400, 416, 501].includes(responseDetails(error).status ?? 0)) throw error;
    return endpoint.send({ path, subject }, job);
  });
}

/** Makes sure that the response's first byte is the one that `range` needs next. */
function align({ wanted, assembly }: Pass, { status, headers }: HttpResponse, range: Range): void {
  // Nexus has left out the unit.
  const [, from, total] = /^(?:bytes[ =])?(\d+)-\d+\/(\d+|\*)$/.exec(headers["content-range"] ?? "") ?? [];
  const size = Number(status === 206 ? total : headers["content-length"]);
  if (wanted.size !== Infinity && size >= 0 && size !== wanted.size) {
    throw new Spoilt(`the server has ${size} bytes of it, and ${wanted.size} were expected`);
  }
  if (status === 206) {
    if (Number(from) !== range.position) throw new Spoilt("the server sent another range than was asked for");
    assembly.split();
  } else if (!assembly.restart(range)) throw new Spoilt("the server stopped sending ranges");
}

async function receive(
  { job, wanted, subject, assembly }: Pass,
  response: HttpResponse,
  range: Range,
): Promise<void> {
  const start = range.position;
  for await (const chunks of response.body) {
    const end = range.position + sizeOf(chunks);
    if (end > range.end) throw new Spoilt("the server sent more bytes than were expected");
    if (end > wanted.maxSize)
      throw limitExceeded(
        "bufferedBytes",
        subject,
        `is larger than the limit of ${formatBytes(wanted.maxSize)}`,
      );
    await assembly.write(range, chunks);
    for (const chunk of chunks) job.http.recycle(chunk);
    wanted.onProgress(assembly.written());
  }
  if (range.end === Infinity) range.end = range.position;
  if (range.position === range.end) return;
  const message = `The download of ${subject} ended after ${formatBytes(range.position - start)}. Check the network and any proxy.`;
  throw new LongshoreError("REGISTRY_UNREACHABLE", message, { subject, retryable: true });
}
