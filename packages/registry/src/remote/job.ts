import { formatImageName, type ImageName, isLongshoreError, LongshoreError } from "@longshore/core";
import { type Limiter, throwIfAborted } from "@longshore/core/internal";
import { type HttpClient, responseDetails } from "@longshore/net";
import { type Call, warn } from "../events.js";
import type { Cache } from "../store/cache.js";
import type { Endpoint } from "./endpoints.js";

/** One call of the client, about one name, with all that it works with. */
export interface Job extends Call {
  readonly name: ImageName;
  readonly endpoints: readonly Endpoint[];
  readonly http: HttpClient;
  readonly cache: Cache;
  readonly concurrency: number;
  /** Bounds the downloads of all the client's calls together. */
  readonly downloads: Limiter;
  readonly foreignLayers: boolean;
}

/** The job's repository with another tag or digest, or with neither. */
export function nameOf({ name }: Job, reference: { tag?: string; digest?: string } = {}): string {
  const repository = formatImageName({ registry: name.registry, repository: name.repository });
  const { tag, digest } = reference;
  return repository + (tag ? `:${tag}` : "") + (digest ? `@${digest}` : "");
}

/**
 * Runs `task` against each endpoint in turn until it succeeds, and goes round again while the registry's own
 * failure may pass. So a mirror that is down costs one attempt, not a series.
 */
export function ask<T>(
  job: Job,
  about: { subject: string; tags?: boolean },
  task: (endpoint: Endpoint) => Promise<T>,
): Promise<T> {
  const { subject, tags = false } = about;
  return job.http.retry(subject, job, async () => {
    const order = job.endpoints
      .filter((endpoint) => endpoint.servesTags || !tags)
      .toSorted((a, b) => Number(a.isShunned()) - Number(b.isShunned()));
    const failures = new Map<Endpoint, LongshoreError>();
    for (const endpoint of order) {
      try {
        return await task(endpoint);
      } catch (error) {
        throwIfAborted(job.signal);
        if (!isLongshoreError(error) || order.length === 1) throw error;
        failures.set(endpoint, error);
        const { status } = responseDetails(error);
        if (error.retryable || status === undefined) endpoint.shun();
        if (endpoint.isMirror && status !== 404)
          warn(job, subject, `The mirror ${endpoint.host} failed: ${error.message}`);
      }
    }
    throw combine(failures);
  });
}

/** The registry's own failure, with a line for each mirror's. */
function combine(failures: Map<Endpoint, LongshoreError>): LongshoreError {
  const sorted = [...failures].sort(([a], [b]) => Number(a.isMirror) - Number(b.isMirror));
  const [[, own], ...mirrors] = sorted as [[Endpoint, LongshoreError], ...typeof sorted];
  const lines = mirrors.map(([{ host }, { message }]) => `\nThe mirror ${host} failed too: ${message}`);
  // With the registry out of reach, as behind an air gap, the mirrors are all the hope there is.
  const retryable =
    own.retryable ||
    (responseDetails(own).status === undefined && mirrors.some(([, error]) => error.retryable));
  const { code, subject, details, cause } = own;
  return new LongshoreError(code, own.message + lines.join(""), { subject, details, cause, retryable });
}
