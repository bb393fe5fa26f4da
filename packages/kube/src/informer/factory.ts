// client-go's SharedInformerFactory, which here also chooses how wide each watch is.
import { isLongshoreError, LongshoreError } from "@longshore/core";
import { groupBy, linkAbort } from "@longshore/core/internal";
import type { Cluster, KindRef, ObjectSelector } from "../cluster.js";
import { WATCH_PAGE_SIZE } from "./reflector.js";
import {
  type SharedInformer,
  type Listener,
  type EventHandler,
  startInformer,
  type Scope,
  scopeKey,
  STOPPED,
} from "./shared-informer.js";

/** Handlers with the same kind and selectors can share an informer. */
export interface InformerKey extends KindRef {
  labels: string;
  fields: string;
}

interface Subscriber extends Listener {
  informer?: SharedInformer;
  /** The length of the widest scope that RBAC has not forbidden to it. */
  widest: number;
  /** It must not join an informer that has already started. */
  needsOwn?: boolean;
}

/** Beyond this many namespaces, and then names, one wider watch serves them all. */
const MAX_SEPARATE_WATCHES = [8, 3];

const clusters = new WeakMap<Cluster, Map<string, ReturnType<typeof createInformerGroup>>>();

/**
 * Registers a handler for the objects in a scope, and returns the function that removes it. Its first list is
 * never older than this call, even on an informer that was started long ago.
 */
export function addEventHandler(
  cluster: Cluster,
  resource: InformerKey,
  scope: Scope,
  handler: EventHandler,
): () => void {
  const groups = clusters.get(cluster) ?? new Map<string, ReturnType<typeof createInformerGroup>>();
  clusters.set(cluster, groups);
  const key = `${resource.apiVersion}\n${resource.kind}\n${resource.labels}\n${resource.fields}`;
  const subscribe = groups.get(key) ?? createInformerGroup(cluster, resource, () => groups.delete(key));
  groups.set(key, subscribe);
  return subscribe({ scope, handler, widest: 0 });
}

function createInformerGroup(
  cluster: Cluster,
  resource: InformerKey,
  onIdle: () => void,
): (subscriber: Subscriber) => () => void {
  const informers = new Map<string, SharedInformer>();
  const active = new Set<Subscriber>();
  const queued = new Set<Subscriber>();
  const idle = linkAbort();

  // Handlers that are added in one turn of the event loop are placed together.
  function enqueue(subscriber: Subscriber): void {
    subscriber.informer = undefined;
    if (queued.size === 0) setImmediate(flush);
    queued.add(subscriber);
  }

  function flush(): void {
    const waiting = [...queued].filter((subscriber) => active.has(subscriber));
    queued.clear();
    place(waiting, []);
  }

  function place(subscribers: Subscriber[], scope: Scope): void {
    const depth = scope.length;
    const allowed = subscribers.filter(({ widest }) => widest <= depth);
    const here = allowed.length > 0 && (informers.has(scopeKey(scope)) || needsWideWatch(allowed, scope));
    if (here) attach(allowed, scope);

    const rest = here ? subscribers.filter(({ widest }) => widest > depth) : subscribers;
    for (const [part, group] of groupBy(rest, (subscriber) => subscriber.scope[depth] ?? ""))
      place(group, [...scope, part]);
  }

  function needsWideWatch(subscribers: Subscriber[], scope: Scope): boolean {
    const parts = new Set(subscribers.map((subscriber) => subscriber.scope[scope.length]));
    if (parts.has(undefined)) return true;
    for (const [key, informer] of informers)
      if (key.startsWith(scopeKey(scope))) parts.add(informer.scope[scope.length]);
    return parts.size > (MAX_SEPARATE_WATCHES[scope.length] ?? 0);
  }

  function attach(subscribers: Subscriber[], scope: Scope): void {
    const running = subscribers.some(({ needsOwn }) => needsOwn) ? undefined : informers.get(scopeKey(scope));
    const informer = running ?? open(scope);
    for (const subscriber of subscribers) {
      subscriber.informer = informer;
      informer.add(subscriber, running ? "late" : "first");
    }
    if (running) void catchUp(running, subscribers);
  }

  function open(scope: Scope): SharedInformer {
    const key = scopeKey(scope);
    const informer = startInformer(cluster, selectorOf(resource, scope), scope, (listeners, error) => {
      if (informers.get(key) === informer) informers.delete(key);
      for (const subscriber of listeners as Subscriber[]) {
        subscriber.informer = undefined;
        // The wide watch was only an optimisation, and RBAC may allow the narrow one.
        if (isLongshoreError(error, "KUBE_FORBIDDEN") && subscriber.scope.length > scope.length) {
          subscriber.widest = scope.length + 1;
          enqueue(subscriber);
        } else subscriber.handler.fail(error ?? closedError(cluster));
      }
    });
    informers.set(key, informer);
    return informer;
  }

  // A watch lags the server, so it may still show as ready what the caller has just changed.
  async function catchUp(informer: SharedInformer, subscribers: Subscriber[]): Promise<void> {
    const [first] = subscribers;
    const scope = first && subscribers.length === 1 ? first.scope : informer.scope;
    const options = { signal: idle.signal, pageSize: WATCH_PAGE_SIZE };
    const snapshot = await cluster.snapshot(selectorOf(resource, scope), options).catch(() => undefined);
    const remaining = subscribers.filter((subscriber) => subscriber.informer === informer);
    if (snapshot && informer.catchUp(remaining, snapshot)) return;
    for (const subscriber of remaining) {
      informer.remove(subscriber);
      subscriber.needsOwn = true;
      enqueue(subscriber);
    }
  }

  return (subscriber) => {
    active.add(subscriber);
    enqueue(subscriber);
    return () => {
      if (!active.delete(subscriber)) return;
      subscriber.informer?.remove(subscriber);
      subscriber.informer = undefined;
      if (active.size > 0) return;
      idle.abort(STOPPED);
      onIdle();
    };
  };
}

// A scope with a name never has a field selector.
function selectorOf(
  { apiVersion, kind, labels, fields }: InformerKey,
  [namespace, name]: Scope,
): ObjectSelector {
  return {
    apiVersion,
    kind,
    namespace,
    labels,
    fields: name === undefined ? fields : { "metadata.name": name },
  };
}

const closedError = ({ server }: Cluster) =>
  new LongshoreError(
    "KUBE_CLOSED",
    `The connection to ${server} was closed during a wait. Close it only afterwards.`,
    { subject: server },
  );
