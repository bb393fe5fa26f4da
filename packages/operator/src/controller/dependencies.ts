import { abortable } from "@longshore/core";
import {
  describeObject,
  keyOf,
  type KindRef,
  kindKey,
  type LiveObject,
  type ObjectRef,
  refOf,
} from "@longshore/kube";
import type { Clock } from "@longshore/waiter";
import { kindId } from "../config/kind.js";
import { appliedVersion, childVersion, fingerprint, isDeleting } from "../config/metadata.js";
import type { Interest, Tracker } from "../reconcile/context.js";
import { statusOf } from "../status/status.js";
import { createPreemption, type Preemption } from "./preemption.js";
import type { EventHandler, Watches } from "./watches.js";
import type { Trigger } from "./work-queue.js";

/** What each object's last run read or wrote, so that it runs again when any of that changes. */
export interface Dependencies {
  /** Replaces the dependencies of an object with those of the run that begins now. */
  beginRun(
    key: string,
    self: ObjectRef,
  ): Tracker & {
    /** While the run only waits, a change of what it depends on cancels it. */
    setWaiting(waiting: boolean): void;
    /** Returns whether all that the run read is watched. */
    end(): boolean;
  };
  /** Reports the outputs that an object of this controller has in its state now. */
  publish(ref: ObjectRef, outputs: unknown): void;
  /** Reports a change that one of the operator's `watches` has seen. */
  observeChild(child: LiveObject, type: string): void;
  forget(key: string): void;
}

/** One state of what is depended on. `order` is its resourceVersion. */
interface Version {
  value: string;
  order: number;
  /** Of a child that exists. Only a run that waits needs it, to tell an edit from what a controller adds. */
  child?: Pick<LiveObject, "metadata">;
}

interface Dependency {
  id: string;
  interest: Interest | "state" | "kind";
  ref: ObjectRef;
  reader: Reader;
  /** One of the operator's `watches` reports its changes, and starts the runs for them. */
  isWatched?: boolean;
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
  /** The keys of the objects that the run writes: its own object, its children and those of its releases. */
  written: Set<string>;
  preemption: Preemption;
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
  ...(interest === "child" && { child: { metadata: object.metadata } }),
});

const reportedVersion = (interest: Interest, object: LiveObject, type: string): Version =>
  type === "deleted" ? { value: ABSENT, order: Infinity } : versionFor(interest, object);

/** A watch lags the server, so it may still report what is older than the run's own read or write. */
const isStale = ({ seen, latest }: Dependency) =>
  latest !== undefined && latest.value !== seen?.value && !(seen && latest.order <= seen.order);

/** Whether a change is worth cancelling the run for. Any other still starts a new run when this one has ended. */
function outdatesRun(dependency: Dependency): boolean {
  const { interest, ref, reader, seen, latest } = dependency;
  if (!seen || !latest || !isStale(dependency)) return false;
  if (interest !== "child") return !reader.written.has(keyOf(ref));
  // The run may itself be deleting the child, and a new run could not create it again before it is gone.
  if (latest.child && isDeleting(latest.child)) return false;
  const [before, now] = [seen, latest].map(({ child }) => child && appliedVersion(child));
  return before !== now;
}

export function trackDependencies(options: {
  watches: Watches;
  clock: Clock;
  /** Whether one watch of all namespaces is tried first. */
  clusterWide: boolean;
  enqueue: (key: string, trigger: Trigger, reason?: string) => void;
}): Dependencies {
  const { watches, clock, clusterWide, enqueue } = options;
  const readers = new Map<string, Reader>();
  const index = new Map<string, Set<Dependency>>();
  const handlers = new Map<string, EventHandler>();
  const awaitedKinds = new Set<string>();

  function wake({ reader, interest, isWatched }: Dependency): void {
    if (!isWatched) enqueue(reader.key, interest === "child" ? "child" : "dependency");
  }

  function report(id: string, version: () => Version): void {
    for (const dependency of index.get(id) ?? []) {
      dependency.latest = version();
      // A run may yet write the child itself, so its dependencies are compared when it waits or ends.
      if (dependency.reader.running) dependency.reader.preemption.check();
      else if (isStale(dependency)) wake(dependency);
    }
  }

  /** Outputs are in the status, and the other interests need only metadata. */
  function handlerFor(ref: ObjectRef, metadataOnly: boolean): EventHandler {
    const id = `${ref.apiVersion} ${ref.kind} ${metadataOnly}`;
    const interests: Interest[] = metadataOnly ? ["object", "child"] : ["outputs"];
    const handler = handlers.get(id) ?? {
      change(object, type) {
        const key = keyOf(refOf(object));
        for (const interest of interests)
          report(`${interest} ${key}`, () => reportedVersion(interest, object, type));
      },
      // Those who relied on the watch run again, and so get a narrower one or a warning.
      end(_error, namespace) {
        for (const dependencies of index.values()) {
          for (const dependency of dependencies)
            if (
              dependency.handler === handler &&
              (namespace ?? dependency.ref.namespace) === dependency.ref.namespace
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

  /** One wait serves all who read a kind that the cluster lacks. */
  async function awaitKind(kind: KindRef): Promise<void> {
    const id = kindId(kind);
    if (awaitedKinds.has(id)) return;
    awaitedKinds.add(id);
    const isWanted = () => {
      if (!index.has(id)) awaitedKinds.delete(id);
      return index.has(id);
    };
    if (!(await watches.awaitKind(kind, isWanted))) return;
    awaitedKinds.delete(id);
    report(id, () => ({ value: "served", order: Infinity }));
  }

  function add(reader: Reader, interest: Dependency["interest"], ref: ObjectRef): Dependency {
    const id = interest === "kind" ? kindId(ref) : `${interest} ${keyOf(ref)}`;
    const dependency = reader.dependencies.get(id) ?? { id, interest, ref, reader };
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
    readers.get(key)?.preemption.stop();
    readers.delete(key);
  }

  return {
    forget,
    publish: (ref, outputs) =>
      report(`state ${keyOf(ref)}`, () => ({ value: fingerprint(outputs), order: Infinity })),
    observeChild: (child, type) =>
      report(`child ${keyOf(refOf(child))}`, () => reportedVersion("child", child, type)),

    beginRun(key, self) {
      const dependencies = new Map<string, Dependency>();
      const preemption = createPreemption({
        clock,
        counts: readers.get(key)?.preemption.counts(),
        changed: () => [...dependencies.values()].filter(outdatesRun).map(({ ref }) => describeObject(ref)),
        cancel: (reason) => enqueue(key, "spec", reason),
      });
      forget(key);
      const reader: Reader = {
        key,
        running: true,
        dependencies,
        written: new Set([keyOf(self)]),
        preemption,
      };
      readers.set(key, reader);
      let allWatched = true;

      return {
        setWaiting: (waiting) => preemption.setWaiting(waiting),
        wrote: (ref) => void reader.written.add(keyOf(ref)),
        async track(interest, ref, request, { signal, isWatched }) {
          // The watch comes first, so that no change can fall between the request and the watch.
          const dependency = add(reader, interest, ref);
          dependency.isWatched = isWatched;
          if (interest === "child") reader.written.add(keyOf(ref));
          if (!isWatched && !dependency.handler && !(await abortable(watch(ref, dependency), signal)))
            allWatched = false;
          const object = await request();
          const version = object ? versionFor(interest, object) : { value: ABSENT, order: 0 };
          // The program may have used the first read of an object, whereas a child is as it was last written.
          if (interest === "child" || !dependency.seen) dependency.seen = version;
          if (isStale(dependency)) preemption.check();
          return object;
        },
        async trackState(ref, read) {
          const dependency = add(reader, "state", ref);
          const outputs = await read();
          dependency.seen ??= { value: fingerprint(outputs), order: 0 };
          if (isStale(dependency)) preemption.check();
          return outputs;
        },
        trackKind(ref) {
          add(reader, "kind", ref).seen = { value: ABSENT, order: 0 };
          void awaitKind(ref);
        },
        end() {
          reader.running = false;
          preemption.stop();
          for (const dependency of reader.dependencies.values()) {
            // The watch's cache holds on to the latest anyway.
            if (dependency.seen) dependency.seen.child = undefined;
            if (isStale(dependency)) wake(dependency);
          }
          return allWatched;
        },
      };
    },
  };
}
