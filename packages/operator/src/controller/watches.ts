import { abortable, isLongshoreError, LongshoreError, messageOf } from "@longshore/core";
import { linkAbort } from "@longshore/core/internal";
import {
  describeObject,
  type KindRef,
  type LiveObject,
  namespacedName,
  type ObjectSelector,
} from "@longshore/kube";
import { type Backoff, backoffDelay } from "@longshore/waiter";
import { type Environment, warn } from "../config/options.js";

/** What a watch calls. */
export interface EventHandler {
  /** A shared watch gives the `previous` state of an object that it has seen before. */
  change(object: LiveObject, type: "added" | "modified" | "deleted", previous?: LiveObject): void;
  /** The watch has failed for good. `namespace` is that of its selector. */
  end(error: unknown, namespace: string | undefined): void;
}

export type WatchSelector = ObjectSelector & { metadataOnly?: boolean };

/** The watches of one process. Each method resolves once the watch has its first list. */
export interface Watches {
  /** Opens a watch for this handler alone, which is therefore told of every object that exists. */
  open(selector: WatchSelector, handler: EventHandler): Promise<void>;
  /** Adds the handler to the one watch with this selector. It may be told only of later changes. */
  share(selector: WatchSelector, handler: EventHandler): Promise<void>;
  /**
   * As `share`, for a watch that the operator can do without. It tries the selectors in turn, and resolves to false,
   * with a warning, if RBAC forbids them all.
   */
  tryShare(selectors: readonly WatchSelector[], handler: EventHandler): Promise<boolean>;
  /** Resolves to true once the cluster serves a kind, and to false if that is no longer wanted. It never rejects. */
  awaitKind(kind: KindRef, isWanted: () => boolean): Promise<boolean>;
}

/** Discovery is polled because every account may read it, whereas a watch of CRDs needs a ClusterRole. */
const DISCOVERY_POLL: Backoff = { initial: 500, max: 10_000 };

/** How long a watch that was forbidden is not tried again. */
const FORBIDDEN_FOR = 60_000;

/** All watches end when the signal fires. */
export function createWatches({ cluster, clock, emit }: Environment, signal: AbortSignal): Watches {
  const shared = new Map<string, { handlers: Set<EventHandler>; synced: Promise<void> }>();
  const forbidden = new Map<string, { at: number; error: unknown; reported?: boolean }>();

  function open({ metadataOnly, ...selector }: WatchSelector, handler: EventHandler, optional = false) {
    const stop = linkAbort(signal);
    const synced = new Promise<void>((resolve, reject) => {
      async function follow(): Promise<never> {
        const events = cluster.watch(selector, {
          metadataOnly,
          signal: stop.signal,
          onEvent({ type, message }) {
            // Listing a whole kind every second is too much for a watch that nobody asked for.
            if (optional && type === "kube.polling")
              stop.abort(
                new LongshoreError("KUBE_FORBIDDEN", message.replace(/^Polling .*?\. /, ""), {
                  details: { status: 403, reason: "Forbidden", causes: [] },
                }),
              );
          },
        });
        for await (const event of events) {
          if (event.type === "synced") resolve();
          else handler.change(event.object, event.type);
        }
        throw stop.signal.aborted
          ? stop.signal.reason
          : new Error("The connection to the cluster was closed.");
      }
      const following = follow().finally(stop.release);
      following.catch((error: unknown) => signal.aborted || handler.end(error, selector.namespace));
      following.catch(reject);
    });
    return abortable(synced, signal);
  }

  function share(selector: WatchSelector, handler: EventHandler, optional = false): Promise<void> {
    const id = watchId(selector, optional);
    const running = shared.get(id);
    running?.handlers.add(handler);
    if (running) return running.synced;

    const handlers = new Set([handler]);
    const known = new Map<string, LiveObject>();
    let hasSynced = false;
    const all: EventHandler = {
      change(object, type) {
        const key = namespacedName(object.metadata);
        const previous = known.get(key);
        if (type === "deleted") known.delete(key);
        else known.set(key, object);
        for (const each of handlers) each.change(object, type, previous);
      },
      end(error) {
        shared.delete(id);
        if (isLongshoreError(error, "KUBE_FORBIDDEN"))
          forbidden.set(id, { ...forbidden.get(id), at: clock.now(), error });
        if (hasSynced) for (const each of handlers) each.end(error, selector.namespace);
      },
    };
    const synced = open(selector, all, optional).then(() => void (hasSynced = true));
    shared.set(id, { handlers, synced });
    return synced;
  }

  async function tryShare(
    [selector, ...narrower]: readonly WatchSelector[],
    handler: EventHandler,
  ): Promise<boolean> {
    if (!selector) return false;
    const id = watchId(selector, true);
    // While a narrower watch serves, there is no reason to try the wide one again.
    const retryAt = (forbidden.get(id)?.at ?? 0) + (narrower.length > 0 ? Infinity : FORBIDDEN_FOR);
    if (!forbidden.has(id) || clock.now() >= retryAt) {
      try {
        await share(selector, handler, true);
        return true;
      } catch {
        // The read that follows meets any other failure itself, such as an unknown kind.
      }
    }
    const refusal = forbidden.get(id);
    if (narrower.length > 0) return tryShare(narrower, handler);
    if (refusal && !refusal.reported) {
      refusal.reported = true;
      const subject = describeObject(selector);
      warn(
        emit,
        subject,
        `Cannot watch ${subject}, so their changes are noticed only at each resync. Grant list and watch on them. ${messageOf(refusal.error)}`,
      );
    }
    return false;
  }

  async function awaitKind(kind: KindRef, isWanted: () => boolean): Promise<boolean> {
    for (let attempt = 1; !signal.aborted && isWanted(); attempt++) {
      try {
        await clock.sleep(backoffDelay(attempt, DISCOVERY_POLL), { signal });
        if (await cluster.discover(kind, { signal })) return true;
      } catch {
        // The next poll tries again.
      }
    }
    return false;
  }

  return { open, share, tryShare, awaitKind };
}

const watchId = ({ apiVersion, kind, namespace, labels, metadataOnly }: WatchSelector, optional: boolean) =>
  JSON.stringify([apiVersion, kind, namespace, labels, metadataOnly, optional]);
