import { LongshoreError } from "@longshore/core";
import type { Cluster, ClusterEvent, LiveObject, ObjectSelector, Snapshot, WatchEvent } from "../cluster.js";

/** The abort reason for timers and requests that are no longer needed. It spares each the cost of a DOMException. */
export const STOPPED = /* @__PURE__ */ new LongshoreError("ABORTED", "The wait is over.");

/** `[]` is every namespace, `[namespace]` one, and `[namespace, name]` one object. Without namespaces, it is `""`. */
export type Scope = readonly string[];

/** Receives an informer's notifications. None of these may throw. */
export interface EventHandler {
  /** These are all the matches. It comes first, and again after each relist. */
  reset(objects: LiveObject[]): void;
  change(object: LiveObject, deleted: boolean): void;
  /** The watch has broken, resumed or turned to polling. */
  event(event: ClusterEvent): void;
  /** Nothing more will come. */
  fail(error: unknown): void;
}

/** A handler's registration with an informer. */
export interface Listener {
  scope: Scope;
  handler: EventHandler;
  /** `first` waits for the informer's first list, and `late` for a list of its own. */
  state?: "first" | "late" | "live";
  /** It has seen this version, which the informer has yet to reach. */
  ahead?: bigint;
}

/** One watch and its cache, shared by any number of event handlers. */
export interface SharedInformer {
  readonly scope: Scope;
  add(listener: Listener, state: "first" | "late"): void;
  /** Starts a late listener from a list of its own. False if the list cannot be ordered against the informer. */
  catchUp(listeners: readonly Listener[], snapshot: Snapshot): boolean;
  /** The watch ends with its last listener. */
  remove(listener: Listener): void;
}

/** A scope as a map key. */
export const scopeKey = (scope: Scope): string => scope.map((part) => `${part}/`).join("");

// Versions are opaque in general, but those of the API server itself are increasing numbers.
const ordinal = (version = "") => (/^\d+$/.test(version) ? BigInt(version) : undefined);

type Store = Map<string, Map<string, LiveObject>>;

function put(store: Store, object: LiveObject): void {
  const { namespace = "", name } = object.metadata;
  store.set(namespace, (store.get(namespace) ?? new Map<string, LiveObject>()).set(name, object));
}

function within(store: Store, [namespace, name]: Scope): LiveObject[] {
  if (namespace === undefined) return [...store.values()].flatMap((objects) => [...objects.values()]);
  if (name === undefined) return [...(store.get(namespace)?.values() ?? [])];
  const object = store.get(namespace)?.get(name);
  return object ? [object] : [];
}

/** Starts the watch. `onEnd` gets the listeners that were left, and the error unless the cluster was closed. */
export function startInformer(
  cluster: Cluster,
  selector: ObjectSelector,
  scope: Scope,
  onEnd: (listeners: Listener[], error: unknown) => void,
): SharedInformer {
  const store: Store = new Map();
  const listeners = new Map<string, Set<Listener>>();
  const allListeners = () => [...listeners.values()].flatMap((group) => [...group]);
  const stop = new AbortController();
  let reached: string | undefined;
  let outage: ClusterEvent | undefined;

  function start(listener: Listener, from: Store, ahead?: bigint): void {
    listener.state = "live";
    listener.ahead = ahead;
    listener.handler.reset(within(from, listener.scope));
  }

  const hasSeen = ({ ahead }: Listener, version: string | undefined) =>
    ahead !== undefined && (ordinal(version) ?? ahead + 1n) <= ahead;

  function receive(event: WatchEvent): void {
    if (event.type === "synced") {
      reached = event.resourceVersion ?? "";
      for (const listener of allListeners())
        if (listener.state !== "late" && !hasSeen(listener, reached)) start(listener, store);
      return;
    }
    const { object } = event;
    const { namespace = "", name, resourceVersion } = object.metadata;
    if (event.type === "deleted") store.get(namespace)?.delete(name);
    else put(store, object);
    if (reached !== undefined) reached = resourceVersion;
    for (const key of ["", `${namespace}/`, `${namespace}/${name}/`]) {
      for (const listener of listeners.get(key) ?? []) {
        if (listener.state === "live" && !hasSeen(listener, resourceVersion))
          listener.handler.change(object, event.type === "deleted");
      }
    }
  }

  function onEvent(event: ClusterEvent): void {
    if (event.type === "kube.retry") outage = event;
    if (event.type === "kube.resumed") outage = undefined;
    for (const { handler } of allListeners()) handler.event(event);
  }

  function end(error?: unknown): void {
    if (stop.signal.aborted) return;
    stop.abort(STOPPED);
    onEnd(allListeners(), error);
  }

  async function run(): Promise<void> {
    for await (const event of cluster.watch(selector, { signal: stop.signal, onEvent })) {
      receive(event);
      // Waits decide in the next turn. If the list was all that they needed, no watch is opened.
      if (event.type === "synced") await new Promise(setImmediate);
      if (stop.signal.aborted) return;
    }
  }
  run().then(end, end);

  return {
    scope,
    add(listener, state) {
      listener.state = state;
      const key = scopeKey(listener.scope);
      listeners.set(key, (listeners.get(key) ?? new Set<Listener>()).add(listener));
      if (outage) listener.handler.event(outage);
    },
    catchUp(late, { items, resourceVersion }) {
      const version = ordinal(resourceVersion);
      if (version === undefined) return false;
      const listed: Store = new Map();
      for (const item of items) put(listed, item);
      const overtaken = (ordinal(reached) ?? -1n) >= version;
      for (const listener of late) {
        if (overtaken) start(listener, store);
        else start(listener, listed, version);
      }
      return true;
    },
    remove(listener) {
      const key = scopeKey(listener.scope);
      listeners.get(key)?.delete(listener);
      if (listeners.get(key)?.size === 0) listeners.delete(key);
      if (listeners.size === 0) end();
    },
  };
}
