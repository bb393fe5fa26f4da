import { isLongshoreError, messageOf, parseDuration } from "@longshore/core";
import { isRecord, linkAbort, throwIfAborted } from "@longshore/core/internal";
import { backoffDelay, systemClock } from "@longshore/waiter";
import type { LiveObject, ObjectSelector, Snapshot, WatchEvent, WatchOptions } from "../cluster.js";
import type { ConnectOptions } from "../connect-options.js";
import { detailsOf } from "../http/failures.js";
import { describeObject } from "./address.js";
import { getObject, listObjects } from "./read.js";
import type { Session } from "./session.js";
import { streamChanges } from "./watch-stream.js";

/** A watch holds every match anyway, so small pages would only add requests. */
export const WATCH_PAGE_SIZE = 10_000;
/** A watch that ends sooner with nothing to say counts as a failure, or it would be reopened without pause. */
const HEALTHY_AFTER = 900;
/** How long polling goes on before a watch is tried again. */
const POLLING_SPELL = 60_000;
/** An API server that has just started refuses everyone until it has read its roles. */
const REFUSALS_RIDDEN_OUT = 6;

/** What tells an object from the others of its kind. */
export const keyOf = ({ namespace = "", name }: { namespace?: string; name: string }): string =>
  `${namespace}/${name}`;

/** `Cluster.watch`. It reads from the server only as fast as its consumer takes events. */
export async function* watchObjects(
  session: Session,
  selector: ObjectSelector,
  options: WatchOptions,
  settings: ConnectOptions,
): AsyncGenerator<WatchEvent> {
  const { clock = systemClock, pollInterval = "1s", watchTimeout = "45s" } = settings;
  const { signal, release } = linkAbort(options.signal, session.api.closed);
  const request = { ...options, signal };
  const subject = describeObject({ kind: selector.kind, namespace: selector.namespace });
  const known = new Map<string, LiveObject>();
  let version = options.resourceVersion;
  let pollUntil = -Infinity;
  let failures = 0;
  let refusals = Infinity;
  let broken = false;

  function working(): void {
    refusals = 0;
    if (!broken) return;
    broken = false;
    session.api.emit(options, {
      type: "kube.resumed",
      level: "debug",
      subject,
      message: `Following ${subject} again.`,
    });
  }

  async function* relist(): AsyncGenerator<WatchEvent> {
    const { items, resourceVersion } = await readAll(session, selector, request);
    yield* differences(known, items);
    yield { type: "synced", resourceVersion };
    working();
    // An API that gives no version cannot be watched from one.
    version = resourceVersion && clock.now() >= pollUntil ? resourceVersion : undefined;
    if (version !== undefined) return;
    failures = 0;
    await clock.sleep(pollInterval, { signal });
  }

  async function* follow(): AsyncGenerator<WatchEvent> {
    const [started, from] = [clock.now(), version];
    // A watch that the server has accepted may yet replay what was missed, or say that it cannot. So the first
    // one after a break is brief, and only its orderly end shows that we are up to date.
    const resume = {
      ...request,
      resourceVersion: version,
      silence: parseDuration(watchTimeout),
      brief: broken,
    };
    try {
      for await (const { type, object } of streamChanges(session, selector, resume)) {
        version = object.metadata.resourceVersion;
        if (type === "BOOKMARK") continue;
        if (type === "DELETED") known.delete(keyOf(object.metadata));
        else known.set(keyOf(object.metadata), object);
        yield { type: type === "ADDED" ? "added" : type === "DELETED" ? "deleted" : "modified", object };
      }
    } catch (error) {
      const { status } = detailsOf(error);
      if (status !== 403 && status !== 405) throw error;
      const message = `Polling ${subject}. ${messageOf(error)}`;
      if (pollUntil === -Infinity) session.api.emit(options, { type: "kube.polling", subject, message });
      pollUntil = clock.now() + POLLING_SPELL;
      version = undefined;
      return;
    } finally {
      if (version !== from || clock.now() - started >= HEALTHY_AFTER) failures = -1;
    }
    working();
    if (++failures > 0) await clock.sleep(pause(), { signal });
  }

  const pause = () => backoffDelay(Math.max(1, failures), { max: "5s", ...settings.retry?.backoff });

  async function recover(error: unknown): Promise<void> {
    throwIfAborted(signal);
    if (!isLongshoreError(error)) throw error;
    const { status, causes = [], retryAfter = 0 } = detailsOf(error);
    // A server that was restored from a backup has never heard of our version.
    const lost = status === 410 || causes.some(({ reason }) => reason === "ResourceVersionTooLarge");
    const refused = status === 401 || status === 403 || error.code === "KUBE_CREDENTIALS";
    if (!lost && !error.retryable && !(refused && refusals++ < REFUSALS_RIDDEN_OUT)) throw error;
    if (lost) version = undefined;
    broken = true;
    const delay = Math.max(++failures > 0 ? pause() : 0, retryAfter);
    session.api.emit(options, { type: "kube.retry", level: "debug", subject, message: error.message, delay });
    if (delay > 0) await clock.sleep(delay, { signal });
  }

  try {
    while (true) {
      try {
        yield* version === undefined ? relist() : follow();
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
async function readAll(session: Session, selector: ObjectSelector, options: WatchOptions): Promise<Snapshot> {
  try {
    return await listObjects(session, selector, { pageSize: WATCH_PAGE_SIZE, ...options, noRetry: true });
  } catch (error) {
    const { labels, fields, namespace } = selector;
    const name = isRecord(fields) && Object.keys(fields).length === 1 ? fields["metadata.name"] : undefined;
    if (!isLongshoreError(error, "KUBE_FORBIDDEN") || name === undefined || labels) throw error;
    if (!namespace && (await session.discovery.require(selector, options)).namespaced) throw error;
    const object = await getObject(session, { ...selector, name }, options);
    return { items: object ? [object] : [], resourceVersion: "" };
  }
}

/** Brings `known` up to a new list, and reports what a watch would have. */
function* differences(known: Map<string, LiveObject>, items: readonly LiveObject[]): Generator<WatchEvent> {
  const listed = new Map(items.map((item) => [keyOf(item.metadata), item]));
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
