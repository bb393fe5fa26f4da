import { isLongshoreError, LongshoreError } from "@longshore/core";
import { formatBytes, throwIfAborted } from "@longshore/core/internal";
import { badResponse, type HttpResponse, responseDetails } from "@longshore/net";
import type { RegistryUploadEvent } from "../events.js";
import { checkDigest, contentMismatch, createDigester, shortDigest } from "../oci/digest.js";
import type { Descriptor } from "../oci/manifest.js";
import { formatReference, type Operation, sendToRegistry } from "./operation.js";

/** Where a blob's bytes come from. */
export interface BlobSource {
  /** Names the blob in errors. */
  readonly subject: string;
  /** The blob from an offset on. Each chunk is valid only until the next. */
  readonly read: (offset: number) => AsyncIterable<Uint8Array>;
  /** Called when the bytes did not have the blob's digest, before they are read again. */
  readonly onCorrupt?: () => void;
  /** A repository of the target's registry that has the blob. */
  readonly mountFrom?: string;
}

export type UploadOutcome = Exclude<RegistryUploadEvent["state"], "uploading">;

/** A smaller blob goes in one PUT, which saves a round trip but cannot be resumed. */
const MIN_RESUMABLE = 4 * 2 ** 20;
/** In bytes a millisecond. A registry on object storage copies or hashes a blob before it confirms the upload. */
const SLOWEST_COMMIT = 5000;
const MAX_PASSES = 3;
const REPORT_EVERY = 200;

const hasStatus = (error: unknown, ...statuses: number[]) =>
  statuses.includes(responseDetails(error).status ?? 0);

/** Makes sure that the operation's repository has a blob, by the distribution spec's "Pushing blobs". */
export async function uploadBlob(
  op: Operation,
  blob: Descriptor,
  source: BlobSource,
): Promise<UploadOutcome> {
  const subject = formatReference(op, { digest: checkDigest(blob.digest) });
  const content = verifiedContent(op, blob, source);
  let { mountFrom } = source;
  let monolithic = blob.size < MIN_RESUMABLE;
  let session: URL | undefined;
  let furthest = 0;
  let passes = 0;

  /** Opens an upload session, or gives undefined if the registry has mounted the blob instead. */
  async function start(): Promise<URL | undefined> {
    const query = mountFrom
      ? `?${new URLSearchParams({ mount: blob.digest, from: mountFrom }).toString()}`
      : "";
    try {
      const response = await sendToRegistry(op, { method: "POST", path: `blobs/uploads/${query}`, subject });
      return response.status === 201 && mountFrom ? undefined : locationOf(op, response, undefined);
    } catch (error) {
      throwIfAborted(op.signal);
      if (!mountFrom) throw error;
      // The spec asks for an ordinary session where a mount fails, but some registries answer with an error.
      mountFrom = undefined;
      return start();
    }
  }

  /** How many bytes a session has, or 0 if the registry will not resume it. */
  async function received(url: URL): Promise<number> {
    try {
      const response = await sendToRegistry(op, { path: url, subject });
      session = locationOf(op, response, url);
      // "0-0" is also what an empty session says.
      const last = Number(/^(?:bytes[ =])?0-(\d+)$/.exec(response.headers.range ?? "")?.[1] ?? 0);
      return last > 0 && last < blob.size ? last + 1 : 0;
    } catch (error) {
      if (responseDetails(error).status === undefined) throw error;
      return 0;
    }
  }

  async function transfer(url: URL, offset: number): Promise<void> {
    const rest = {
      body: blob.size === offset ? undefined : () => content.read(offset),
      headers: { "content-type": "application/octet-stream", "content-length": String(blob.size - offset) },
      responseTimeout: blob.size / SLOWEST_COMMIT,
      subject,
    };
    if (!monolithic && rest.body) {
      // The first PATCH has no range, as from Docker and crane: some registries take no chunked uploads.
      const headers = {
        ...rest.headers,
        ...(offset > 0 && { "content-range": `${offset}-${blob.size - 1}` }),
      };
      url = session = locationOf(
        op,
        await sendToRegistry(op, { ...rest, method: "PATCH", path: url, headers }),
        url,
      );
    }
    const path = new URL(url);
    // Appended as text, since the session's own query may be signed.
    path.search += `${path.search && "&"}digest=${encodeURIComponent(blob.digest)}`;
    const empty = { body: undefined, headers: { ...rest.headers, "content-length": "0" } };
    await sendToRegistry(op, { ...rest, ...(!monolithic && empty), method: "PUT", path });
  }

  /** Gives undefined to be called again with a fresh count of attempts. */
  async function attempt(): Promise<UploadOutcome | undefined> {
    // Also after a failure, since only the response to the last request may have been lost.
    if (await exists(op, blob, subject)) return content.started() ? "uploaded" : "existing";
    const offset = session && !monolithic ? await received(session) : 0;
    if (offset > furthest) return void (furthest = offset);
    if (offset === 0) session = await start();
    if (!session) return "mounted";
    try {
      await transfer(session, offset);
      return "uploaded";
    } catch (error) {
      throwIfAborted(op.signal);
      const failure = content.takeFailure();
      if (failure) {
        session = undefined;
        const isCorrupt = isLongshoreError(failure.cause, "REGISTRY_DIGEST_MISMATCH");
        if (isCorrupt && ++passes < MAX_PASSES) return undefined;
        throw failure;
      }
      if (!isLongshoreError(error) || error.retryable) throw error;
      const { codes = [] } = responseDetails(error);
      const isSessionLost = hasStatus(error, 404, 416) || codes.includes("DIGEST_INVALID");
      session = undefined;
      if (!monolithic && offset === 0 && !isSessionLost && hasStatus(error, 400, 405, 501)) {
        // Only the monolithic upload is one that every registry must take.
        return void (monolithic = true);
      }
      if (!isSessionLost && !(offset > 0 && hasStatus(error, 400))) throw error;
      throw new LongshoreError(error.code, error.message, {
        subject,
        details: error.details,
        retryable: true,
      });
    }
  }

  for (;;) {
    const outcome = await op.http.retry(subject, op, attempt).catch((error: unknown) => {
      throw error instanceof SourceFailure ? error.cause : error;
    });
    if (!outcome) continue;
    report(op, blob, outcome, blob.size);
    return outcome;
  }
}

/** Not a `LongshoreError`, so that it is not retried: the source has had its own attempts. */
class SourceFailure extends Error {}

async function exists(op: Operation, { digest }: Descriptor, subject: string): Promise<boolean> {
  try {
    await sendToRegistry(op, { method: "HEAD", path: `blobs/${digest}`, subject });
    return true;
  } catch (error) {
    // Some registries refuse a repository that does not exist yet. The upload tells whether access is denied.
    if (hasStatus(error, 400, 401, 403, 404, 405)) return false;
    throw error;
  }
}

/** Where an upload goes on. */
function locationOf({ http }: Operation, { headers, request }: HttpResponse, current: URL | undefined): URL {
  const from = request.url;
  if (!headers.location) {
    if (current) return current;
    throw badResponse(from.host, "opened an upload with no Location");
  }
  // A registry behind a proxy that ends TLS may not know its own scheme.
  const own = `http://${from.host}/`;
  const location = headers.location.startsWith(own)
    ? `/${headers.location.slice(own.length)}`
    : headers.location;
  return http.resolveTarget(from, location);
}

/** A source's bytes, of which the last are sent only if all of them have the digest. */
function verifiedContent(op: Operation, blob: Descriptor, source: BlobSource) {
  let hash = { digester: createDigester(blob.digest), length: 0 };
  let started = false;
  let failure: SourceFailure | undefined;
  let reported = -Infinity;

  function corrupt(problem: string): LongshoreError {
    source.onCorrupt?.();
    return contentMismatch(source.subject, problem);
  }

  async function* read(offset: number): AsyncGenerator<Uint8Array> {
    if (offset === 0) hash = { digester: createDigester(blob.digest), length: 0 };
    // A resumed upload repeats bytes that were hashed but never arrived. The registry checks those at the end.
    const own = hash;
    started = true;
    let position = offset;
    try {
      for await (const chunk of source.read(offset)) {
        position += chunk.length;
        if (position > blob.size) throw corrupt(`it has more than the expected ${blob.size} bytes`);
        if (position > own.length) {
          own.digester.update(chunk.subarray(chunk.length - (position - own.length)));
          own.length = position;
          const digest = position === blob.size ? own.digester.digest() : blob.digest;
          if (digest !== blob.digest) throw corrupt(`its content has the digest ${digest}`);
        }
        yield chunk;
        if (position === blob.size) return;
        if (op.http.clock.now() - reported < REPORT_EVERY) continue;
        reported = op.http.clock.now();
        report(op, blob, "uploading", position);
      }
      throw corrupt(`it has ${position} bytes, and ${blob.size} were expected`);
    } catch (error) {
      failure = new SourceFailure("The source failed.", { cause: error });
      throw error;
    }
  }

  function takeFailure(): SourceFailure | undefined {
    const taken = failure;
    failure = undefined;
    return taken;
  }

  return { read, started: () => started, takeFailure };
}

function report(
  op: Operation,
  { digest, size }: Descriptor,
  state: RegistryUploadEvent["state"],
  done: number,
): void {
  const subject = `${formatReference(op, { tag: op.name.tag })} ${shortDigest(digest)}`;
  const progress = {
    uploading: `${formatBytes(done)} of ${formatBytes(size)}`,
    uploaded: `uploaded ${formatBytes(size)}`,
    mounted: "mounted from another repository",
    existing: "already there",
  };
  const level = state === "uploading" || state === "existing" ? "debug" : "info";
  const message = `${subject}: ${progress[state]}`;
  op.emit({
    type: "registry.upload",
    subject,
    message,
    level,
    digest,
    state,
    transfer: { done, total: size },
  });
}
