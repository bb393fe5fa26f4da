// client-go's Reflector: list, then watch from that resourceVersion, and relist when it has expired.
import type { Readable } from "node:stream";
import { isLongshoreError, messageOf, parseDuration } from "@longshore/core";
import { isRecord, linkAbort, throwIfAborted } from "@longshore/core/internal";
import { backoffDelay, systemClock } from "@longshore/waiter";
import type {
  ConnectOptions,
  LiveObject,
  ObjectSelector,
  Snapshot,
  WatchEvent,
  WatchOptions,
} from "../cluster.js";
import { detailsOf, connectionError, parseJson, statusError } from "../http/errors.js";
import type { ApiRequest } from "../http/request.js";
import { locate, sendTo, type ClientContext } from "../objects/address.js";
import { describeObject, namespacedName } from "../objects/identity.js";
import { collectionOf, getObject, listObjects, metadataAs, withKind } from "../objects/read.js";
import { selectorQuery } from "../objects/selectors.js";

/** A watch holds every match anyway, so small pages would only add requests. */
export const WATCH_PAGE_SIZE = 10_000;
/** A watch that ends sooner with no event counts as a failure, or it would be reopened in a hot loop. */
const HEALTHY_AFTER = 900;
/** How long polling goes on before a watch is tried again. */
const POLLING_PERIOD = 60_000;
/** An API server that has just started denies every request until it has loaded its RBAC rules. */
const MAX_AUTH_FAILURES = 6;

/** `Cluster.watch`. It reads from the server only as fast as its consumer takes events. */
export async function* watchObjects(
  client: ClientContext,
  selector: ObjectSelector,
  options: WatchOptions,
  settings: ConnectOptions,
): AsyncGenerator<WatchEvent> {
  const { clock = systemClock, pollInterval = "1s", watchTimeout = "45s" } = settings;
  const { signal, release } = linkAbort(options.signal, client.api.closed);
  const request = { ...options, signal };
  const subject = describeObject({ kind: selector.kind, namespace: selector.namespace });
  const known = new Map<string, LiveObject>();
  let version = options.resourceVersion;
  let pollUntil = -Infinity;
  let failures = 0;
  let authFailures = Infinity;
  let broken = false;

  function markHealthy(): void {
    authFailures = 0;
    if (!broken) return;
    broken = false;
    client.api.emit(options, {
      type: "kube.resumed",
      level: "debug",
      subject,
      message: `Watching ${subject} again.`,
    });
  }

  async function* relist(): AsyncGenerator<WatchEvent> {
    const { items, resourceVersion } = await readAll(client, selector, request);
    yield* replaceStore(known, items);
    yield { type: "synced", resourceVersion };
    markHealthy();
    // An API that gives no version cannot be watched from one.
    version = resourceVersion && clock.now() >= pollUntil ? resourceVersion : undefined;
    if (version !== undefined) return;
    failures = 0;
    await clock.sleep(pollInterval, { signal });
  }

  async function* watch(): AsyncGenerator<WatchEvent> {
    const [started, from] = [clock.now(), version];
    // A watch that the server has accepted may yet replay what was missed, or say that it cannot. So the first
    // one after a break is brief, and only its orderly end shows that we are up to date.
    const resume = {
      ...request,
      resourceVersion: version,
      idleTimeout: parseDuration(watchTimeout),
      brief: broken,
    };
    try {
      for await (const { type, object } of streamChanges(client, selector, resume)) {
        version = object.metadata.resourceVersion;
        if (type === "BOOKMARK") continue;
        if (type === "DELETED") known.delete(namespacedName(object.metadata));
        else known.set(namespacedName(object.metadata), object);
        yield { type: type === "ADDED" ? "added" : type === "DELETED" ? "deleted" : "modified", object };
      }
    } catch (error) {
      const { status } = detailsOf(error);
      if (status !== 403 && status !== 405) throw error;
      const message = `Polling ${subject}. ${messageOf(error)}`;
      if (pollUntil === -Infinity) client.api.emit(options, { type: "kube.polling", subject, message });
      pollUntil = clock.now() + POLLING_PERIOD;
      version = undefined;
      return;
    } finally {
      if (version !== from || clock.now() - started >= HEALTHY_AFTER) failures = -1;
    }
    markHealthy();
    if (++failures > 0) await clock.sleep(backoff(), { signal });
  }

  const backoff = () => backoffDelay(Math.max(1, failures), { max: "5s", ...settings.retry?.backoff });

  async function recover(error: unknown): Promise<void> {
    throwIfAborted(signal);
    if (!isLongshoreError(error)) throw error;
    const { status, causes = [], retryAfter = 0 } = detailsOf(error);
    // A server that was restored from a backup does not know our resourceVersion.
    const expired = status === 410 || causes.some(({ reason }) => reason === "ResourceVersionTooLarge");
    const denied = status === 401 || status === 403 || error.code === "KUBE_CREDENTIALS";
    if (!expired && !error.retryable && !(denied && authFailures++ < MAX_AUTH_FAILURES)) throw error;
    if (expired) version = undefined;
    broken = true;
    const delay = Math.max(++failures > 0 ? backoff() : 0, retryAfter);
    client.api.emit(options, { type: "kube.retry", level: "debug", subject, message: error.message, delay });
    if (delay > 0) await clock.sleep(delay, { signal });
  }

  try {
    while (true) {
      try {
        yield* version === undefined ? relist() : watch();
      } catch (error) {
        await recover(error);
      }
    }
  } catch (error) {
    if (!signal.aborted) throw error;
  } finally {
    release();
  }
}

/** Lists, or gets where one object is wanted and only `get` is allowed. */
async function readAll(
  client: ClientContext,
  selector: ObjectSelector,
  options: WatchOptions,
): Promise<Snapshot> {
  try {
    return await listObjects(client, selector, { pageSize: WATCH_PAGE_SIZE, ...options, noRetry: true });
  } catch (error) {
    const { labels, fields, namespace } = selector;
    const name = isRecord(fields) && Object.keys(fields).length === 1 ? fields["metadata.name"] : undefined;
    if (!isLongshoreError(error, "KUBE_FORBIDDEN") || name === undefined || labels) throw error;
    if (!namespace && (await client.discovery.require(selector, options)).namespaced) throw error;
    const object = await getObject(client, { ...selector, name }, options);
    return { items: object ? [object] : [], resourceVersion: "" };
  }
}

/** Replaces `known` with a new list, and yields the events that a watch would have. */
function* replaceStore(known: Map<string, LiveObject>, items: readonly LiveObject[]): Generator<WatchEvent> {
  const listed = new Map(items.map((item) => [namespacedName(item.metadata), item]));
  for (const [key, object] of known) {
    if (listed.has(key) && listed.get(key)?.metadata.uid === object.metadata.uid) continue;
    known.delete(key);
    yield { type: "deleted", object };
  }
  for (const [key, object] of listed) {
    const before = known.get(key);
    if (
      before?.metadata.resourceVersion &&
      before.metadata.resourceVersion === object.metadata.resourceVersion
    )
      continue;
    known.set(key, object);
    yield { type: before ? "modified" : "added", object };
  }
}

/** One line of a watch. */
interface RawWatchEvent {
  type: "ADDED" | "MODIFIED" | "DELETED" | "BOOKMARK";
  object: LiveObject;
}

/** One watch request, of a second if `brief`. It returns when the server ends it, and throws on any failure. */
async function* streamChanges(
  client: ClientContext,
  selector: ObjectSelector,
  options: WatchOptions & { idleTimeout: number; brief: boolean },
): AsyncGenerator<RawWatchEvent> {
  const { resourceVersion, idleTimeout, signal, onEvent, exactIntegers } = options;
  const address = await collectionOf(client, selector, options);
  // The server ends a healthy watch before the idle timeout, even for kinds that get no bookmarks.
  const span = (Math.min(idleTimeout, 600_000) / 1000) * (0.6 + 0.2 * Math.random());
  const timeoutSeconds = options.brief ? 1 : Math.max(1, Math.floor(span));
  const query = {
    ...selectorQuery(selector),
    watch: true,
    allowWatchBookmarks: true,
    resourceVersion,
    timeoutSeconds,
  };
  const accept = options.metadataOnly ? metadataAs("PartialObjectMetadata") : undefined;
  const call: ApiRequest = {
    method: "GET",
    ...locate(address, "watch", query),
    accept,
    idleTimeout,
    noRetry: true,
    signal,
    onEvent,
    exactIntegers,
  };
  const { stream } = await sendTo(client, address, call);
  try {
    for await (const line of linesOf(stream)) {
      const { type, object } = parseJson(call, line) as { type: string; object: LiveObject };
      if (type === "ERROR")
        throw statusError(call, {
          status: Number(object.code ?? 500),
          headers: {},
          text: JSON.stringify(object),
        });
      yield { type, object: withKind(object, address) } as RawWatchEvent;
    }
  } catch (error) {
    throwIfAborted(signal);
    throw isLongshoreError(error) ? error : connectionError(call, client.api.server, error, true);
  } finally {
    stream?.destroy();
  }
}

/** Whole lines only: what a cut connection leaves of the last one is sent again after the resumption. */
async function* linesOf(stream: Readable | undefined): AsyncGenerator<string> {
  let parts: Buffer[] = [];
  for await (const chunk of (stream ?? []) as AsyncIterable<Buffer>) {
    let start = 0;
    for (let end = chunk.indexOf("\n"); end !== -1; end = chunk.indexOf("\n", start)) {
      const tail = chunk.subarray(start, end);
      const line = (parts.length > 0 ? Buffer.concat([...parts, tail]) : tail).toString();
      parts = [];
      start = end + 1;
      if (line.trim() !== "") yield line;
    }
    if (start < chunk.length) parts.push(chunk.subarray(start));
  }
}
