import {
  formatImageName,
  type ImageName,
  invalidInput,
  isLongshoreError,
  LongshoreError,
  parseImageName,
} from "@longshore/core";
import { type Limiter, linkAbort, mapConcurrent, throwIfAborted } from "@longshore/core/internal";
import { type HttpClient, type HttpResponse, responseDetails } from "@longshore/net";
import { type Call, warn } from "../events.js";
import type { Cache } from "../store/cache.js";
import type { Access, Endpoint, EndpointRequest } from "./endpoints.js";

/** One call of the client, on one image name. */
export interface Operation extends Call {
  readonly name: ImageName;
  readonly endpoints: readonly Endpoint[];
  readonly http: HttpClient;
  readonly cache: Cache;
  readonly concurrency: number;
  /** Bounds the downloads and uploads of all the client's calls together. */
  readonly transfers: Limiter;
  readonly foreignLayers: boolean;
  /** The same call, on the target of a push. It uses no mirror. */
  readonly target: (name: ImageName, access: Access) => Operation;
}

/** The op's repository with another tag or digest, or with neither. */
export function formatReference(
  { name }: Operation,
  reference: { tag?: string; digest?: string } = {},
): string {
  const repository = formatImageName({ registry: name.registry, repository: name.repository });
  const { tag, digest } = reference;
  return repository + (tag ? `:${tag}` : "") + (digest ? `@${digest}` : "");
}

/**
 * Runs `task` against each endpoint in turn until it succeeds, and retries while the registry's own failure
 * is transient. So a mirror that is down costs one attempt, not a series.
 */
export function tryEndpoints<T>(
  op: Operation,
  about: { subject: string; tags?: boolean },
  task: (endpoint: Endpoint) => Promise<T>,
): Promise<T> {
  const { subject, tags = false } = about;
  return op.http.retry(subject, op, async () => {
    const order = op.endpoints
      .filter((endpoint) => endpoint.servesTags || !tags)
      .toSorted((a, b) => Number(a.isBackingOff()) - Number(b.isBackingOff()));
    const failures = new Map<Endpoint, LongshoreError>();
    for (const endpoint of order) {
      try {
        return await task(endpoint);
      } catch (error) {
        throwIfAborted(op.signal);
        if (!isLongshoreError(error) || order.length === 1) throw error;
        failures.set(endpoint, error);
        const { status } = responseDetails(error);
        if (error.retryable || status === undefined) endpoint.backOff();
        if (endpoint.isMirror && status !== 404)
          warn(op, subject, `The mirror ${endpoint.host} failed: ${error.message}`);
      }
    }
    throw combine(failures);
  });
}

/** Sends one request to the registry itself and never to a mirror, for its status and headers alone. */
export async function sendToRegistry(op: Operation, request: EndpointRequest): Promise<HttpResponse> {
  const response = await (op.endpoints.at(-1) as Endpoint).send(request, op);
  response.discard();
  return response;
}

/** The registry's own failure, with a line for each mirror's. */
function combine(failures: Map<Endpoint, LongshoreError>): LongshoreError {
  const sorted = [...failures].sort(([a], [b]) => Number(a.isMirror) - Number(b.isMirror));
  const [[, own], ...mirrors] = sorted as [[Endpoint, LongshoreError], ...typeof sorted];
  const lines = mirrors.map(([{ host }, { message }]) => `\nThe mirror ${host} failed too: ${message}`);
  // If the registry is unreachable, as behind an air gap, a mirror's transient failure is worth a retry.
  const retryable =
    own.retryable ||
    (responseDetails(own).status === undefined && mirrors.some(([, error]) => error.retryable));
  const { code, subject, details, cause } = own;
  return new LongshoreError(code, own.message + lines.join(""), { subject, details, cause, retryable });
}

/** Parses a name whose host must be one that can be connected to. */
export function parseName(given: string | ImageName): ImageName {
  const name = parseImageName(formatImageName(given));
  if (!URL.canParse(`https://${name.registry}`)) {
    throw invalidInput("an image name", [
      { path: "", message: `${name.registry} is not a valid address and port` },
    ]);
  }
  return name;
}

/** Parses a name to read. With neither tag nor digest it means `latest`. */
export function requestName(given: string | ImageName): ImageName {
  const name = parseName(given);
  return name.tag === undefined && name.digest === undefined ? { ...name, tag: "latest" } : name;
}

/** Like `mapConcurrent`, but the first failure cancels the others: no one waits for a download that is now of no use. */
export async function mapFailFast<T, R>(
  items: readonly T[],
  options: { concurrency: number; signal: AbortSignal | undefined },
  task: (item: T, signal: AbortSignal) => Promise<R>,
): Promise<R[]> {
  const { signal, abort, release } = linkAbort(options.signal);
  let first: { error: unknown } | undefined;
  return mapConcurrent(items, options.concurrency, (item) =>
    task(item, signal).catch((error: unknown) => {
      first ??= { error };
      abort(error);
      throw first.error;
    }),
  ).finally(release);
}
