import { LongshoreError } from "@longshore/core";
import type { Cluster, LiveObject, ObjectSelector } from "../cluster.js";
import { selectorQuery } from "../objects/selectors.js";
import { addEventHandler } from "./factory.js";

/** The lists that diagnosis reads, served from the caches of shared informers. */
export interface Listers {
  /** The same array for as long as nothing changes. */
  list: (selector: ObjectSelector) => Promise<readonly LiveObject[]>;
  /** Calls back when anything listed changes that belongs to this UID. */
  onChange(uid: string, listener: () => void): void;
  close(): void;
}

interface Lister {
  users: number;
  read(): Promise<readonly LiveObject[]>;
  stop(): void;
}

const clusters = new WeakMap<Cluster, { lists: Map<string, Lister>; owners: OwnerIndex }>();

/** Opens one wait's view of the lists. */
export function openListers(cluster: Cluster): Listers {
  const shared = clusters.get(cluster) ?? { lists: new Map<string, Lister>(), owners: createOwnerIndex() };
  clusters.set(cluster, shared);
  const { lists, owners } = shared;
  const used = new Map<string, Lister>();
  const stops: (() => void)[] = [];
  let closed = false;

  return {
    list(selector) {
      if (closed) return Promise.resolve([]);
      const key = JSON.stringify(selector);
      const list = lists.get(key) ?? startLister(cluster, selector, owners);
      lists.set(key, list);
      if (!used.has(key)) list.users++;
      used.set(key, list);
      return list.read();
    },
    onChange: (uid, listener) => void stops.push(owners.subscribe(uid, listener)),
    close() {
      closed = true;
      for (const stop of stops) stop();
      for (const [key, list] of used) {
        if (--list.users > 0) continue;
        list.stop();
        lists.delete(key);
      }
    },
  };
}

function startLister(cluster: Cluster, selector: ObjectSelector, owners: OwnerIndex): Lister {
  const { apiVersion, kind, namespace } = selector;
  const { labelSelector: labels, fieldSelector: fields } = selectorQuery(selector);
  const objects = new Map<string, LiveObject>();
  let array: LiveObject[] | undefined;
  let listed = false;
  let failure: unknown;
  let answer: () => void;
  const answered = new Promise<void>((resolve) => (answer = resolve));

  function change(object: LiveObject, deleted: boolean): void {
    if (deleted) objects.delete(object.metadata.uid);
    else objects.set(object.metadata.uid, object);
    array = undefined;
    owners.record(object, deleted);
  }

  function replace(items: readonly LiveObject[]): void {
    const kept = new Set(items);
    for (const object of objects.values()) if (!kept.has(object)) change(object, true);
    for (const item of items) if (!objects.has(item.metadata.uid)) change(item, false);
  }

  function fail(error: unknown): void {
    listed = false;
    failure = error;
    answer();
  }

  const stop = addEventHandler(cluster, { apiVersion, kind, labels, fields }, namespace ? [namespace] : [], {
    reset(items) {
      replace(items);
      listed = true;
      answer();
    },
    change,
    event({ type, message }) {
      // Diagnosis goes on without a list that does not come.
      if (type === "kube.retry" && !listed)
        fail(
          new LongshoreError("KUBE_UNAVAILABLE", message, {
            retryable: true,
            details: { status: 0, reason: "", causes: [] },
          }),
        );
    },
    fail,
  });

  return {
    users: 0,
    async read() {
      await answered;
      if (!listed) throw failure;
      return (array ??= [...objects.values()]);
    },
    stop() {
      stop();
      replace([]);
    },
  };
}

/** Maps a change to the owners that it concerns, so that only those are diagnosed again. */
interface OwnerIndex {
  record(object: LiveObject, deleted: boolean): void;
  /** Calls back on changes to what the object owns, however indirectly, and of Events about any of it. */
  subscribe(uid: string, listener: () => void): () => void;
}

/** From an Event to its Pod, that to its ReplicaSet, and that to its Deployment. Owners can form a cycle. */
const MAX_DEPTH = 3;

export function createOwnerIndex(): OwnerIndex {
  const parents = new Map<string, string[]>();
  const listeners = new Map<string, Set<() => void>>();

  function notify(uids: readonly string[], depth: number): void {
    for (const uid of uids) {
      for (const listener of listeners.get(uid) ?? []) listener();
      if (depth > 1) notify(parents.get(uid) ?? [], depth - 1);
    }
  }

  return {
    record({ metadata, involvedObject }, deleted) {
      const references = involvedObject ? [involvedObject as { uid: string }] : metadata.ownerReferences;
      const uids = references?.map(({ uid }) => uid) ?? [];
      if (deleted) parents.delete(metadata.uid);
      else parents.set(metadata.uid, uids);
      notify(uids, MAX_DEPTH);
    },
    subscribe(uid, listener) {
      const group = listeners.get(uid) ?? new Set();
      listeners.set(uid, group.add(listener));
      return () => {
        if (group.delete(listener) && group.size === 0) listeners.delete(uid);
      };
    },
  };
}
