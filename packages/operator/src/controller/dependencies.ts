import { abortable } from "@longshore/core";
import { keyOf, kindKey, type LiveObject, type ObjectRef, refOf } from "@longshore/kube";
import { childVersion, fingerprint } from "../config/metadata.js";
import type { Interest, Tracker } from "../reconcile/context.js";
import { statusOf } from "../status/status.js";
import type { EventHandler, Watches } from "./watches.js";
import type { Trigger } from "./work-queue.js";

/** What each object's last run read or wrote, so that it runs again when any of that changes. */
export interface Dependencies {
  /** Replaces the dependencies of an object with those of the run that begins now. */
  beginRun(key: string): Tracker & {
    /** Returns whether all that the run read is watched. */
    end(): boolean;
  };
  /** Reports the outputs that an object of this controller has in its state now. */
  publish(ref: ObjectRef, outputs: unknown): void;
  forget(key: string): void;
}

/** One state of what is depended on. `order` is its resourceVersion. */
interface Version {
  value: string;
  order: number;
}

interface Dependency {
  id: string;
  interest: Interest | "state";
  namespace: string | undefined;
  reader: Reader;
  /** The handler of its watch. */
  handler?: EventHandler;
  /** What the run saw, and what the watch has reported since just before that. */
  seen?: Version;
  latest?: Version;
}

interface Reader {
  key: string;
  running: boolean;
  dependencies: Map<string, Dependency>;
}

const VERSIONS: Record<Interest, (object: LiveObject) => string> = {
  object: ({ metadata }) => metadata.resourceVersion,
  child: childVersion,
  outputs: (object) => fingerprint(statusOf(object).outputs),
};

const ABSENT = fingerprint(undefined);

const versionFor = (interest: Interest, object: LiveObject): Version => ({
  value: VERSIONS[interest](object),
  order: Number(object.metadata.resourceVersion),
});

/** A watch lags the server, so it may still report what is older than the run's own read or write. */
const isStale = ({ seen, latest }: Dependency) =>
  latest !== undefined && latest.value !== seen?.value && !(seen && latest.order <= seen.order);

export function trackDependencies(options: {
  watches: Watches;
  /** Whether one watch of all namespaces is tried first. */
  clusterWide: boolean;
  enqueue: (key: string, trigger: Trigger) => void;
}): Dependencies {
  const { watches, clusterWide, enqueue } = options;
  const readers = new Map<string, Reader>();
  const index = new Map<string, Set<Dependency>>();
  const handlers = new Map<string, EventHandler>();

  const wake = ({ reader, interest }: Dependency) =>
    enqueue(reader.key, interest === "child" ? "child" : "dependency");

  function report(id: string, version: () => Version): void {
    for (const dependency of index.get(id) ?? []) {
      dependency.latest = version();
      // A run may yet write the child itself, so its dependencies are compared when it ends.
      if (!dependency.reader.running && isStale(dependency)) wake(dependency);
    }
  }

  /** Outputs are in the status, and the other interests need only metadata. */
  function handlerFor(ref: ObjectRef, metadataOnly: boolean): EventHandler {
    const id = `${ref.apiVersion} ${ref.kind} ${metadataOnly}`;
    const interests: Interest[] = metadataOnly ? ["object", "child"] : ["outputs"];
    const handler = handlers.get(id) ?? {
      change(object, type) {
        const key = keyOf(refOf(object));
        for (const interest of interests) {
          report(`${interest} ${key}`, () =>
            type === "deleted" ? { value: ABSENT, order: Infinity } : versionFor(interest, object),
          );
        }
      },
      // Those who relied on the watch run again, and so get a narrower one or a warning.
      end(_error, namespace) {
        for (const dependencies of index.values()) {
          for (const dependency of dependencies)
            if (
              dependency.handler === handler &&
              (namespace ?? dependency.namespace) === dependency.namespace
            )
              wake(dependency);
        }
      },
    };
    handlers.set(id, handler);
    return handler;
  }

  async function watch(ref: ObjectRef, dependency: Dependency): Promise<boolean> {
    const metadataOnly = dependency.interest !== "outputs";
    // Every run writes its state, which is of no interest to anyone.
    const labels = kindKey(ref) === "Secret" ? "!longshore.dev/state" : undefined;
    const all = { apiVersion: ref.apiVersion, kind: ref.kind, labels, metadataOnly };
    const narrow = { ...all, namespace: ref.namespace };
    const handler = handlerFor(ref, metadataOnly);
    const watched = await watches.tryShare(clusterWide && ref.namespace ? [all, narrow] : [narrow], handler);
    if (watched) dependency.handler = handler;
    return watched;
  }

  function add(reader: Reader, interest: Dependency["interest"], ref: ObjectRef): Dependency {
    const id = `${interest} ${keyOf(ref)}`;
    const dependency = reader.dependencies.get(id) ?? { id, interest, namespace: ref.namespace, reader };
    reader.dependencies.set(id, dependency);
    // A program that ignores its signal may go on reading after it was replaced.
    if (readers.get(reader.key) === reader)
      index.set(id, (index.get(id) ?? new Set<Dependency>()).add(dependency));
    return dependency;
  }

  function forget(key: string): void {
    for (const [id, dependency] of readers.get(key)?.dependencies ?? []) {
      const others = index.get(id);
      if (others?.delete(dependency) && others.size === 0) index.delete(id);
    }
    readers.delete(key);
  }

  return {
    forget,
    publish: (ref, outputs) =>
      report(`state ${keyOf(ref)}`, () => ({ value: fingerprint(outputs), order: Infinity })),

    beginRun(key) {
      forget(key);
      const reader: Reader = { key, running: true, dependencies: new Map() };
      readers.set(key, reader);
      let allWatched = true;

      return {
        async track(interest, ref, request, signal) {
          // The watch comes first, so that no change can fall between the request and the watch.
          const dependency = add(reader, interest, ref);
          if (!dependency.handler && !(await abortable(watch(ref, dependency), signal))) allWatched = false;
          const object = await request();
          const version = object ? versionFor(interest, object) : { value: ABSENT, order: 0 };
          // The program may have used the first read of an object, whereas a child is as it was last written.
          if (interest === "child" || !dependency.seen) dependency.seen = version;
          return object;
        },
        async trackState(ref, read) {
          const dependency = add(reader, "state", ref);
          const outputs = await read();
          dependency.seen ??= { value: fingerprint(outputs), order: 0 };
          return outputs;
        },
        end() {
          reader.running = false;
          for (const dependency of reader.dependencies.values()) if (isStale(dependency)) wake(dependency);
          return allWatched;
        },
      };
    },
  };
}
