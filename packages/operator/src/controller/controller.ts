import { isLongshoreError, messageOf } from "@longshore/core";
import { type KindRef, kindKey, type Lease, type LiveObject, namespacedName } from "@longshore/kube";
import { type Backoff, backoffDelay } from "@longshore/waiter";
import { type ChildWatch, objectRef, parseKey } from "../config/kind.js";
import {
  CHILD_OF,
  childVersion,
  isDeleting,
  metadataVersion,
  servedLabel,
  servedValue,
  specVersion,
} from "../config/metadata.js";
import { warn } from "../config/options.js";
import { causesOf } from "../config/terminal.js";
import { isMissingDependency } from "../reconcile/context.js";
import { heldBy, isEnrolled } from "../reconcile/finalizer.js";
import type { Worker } from "../reconcile/progress.js";
import { createReconciler, type ReconcilerConfig } from "../reconcile/reconcile.js";
import { statusOf } from "../status/status.js";
import { trackDependencies } from "./dependencies.js";
import type { EventHandler, Watches, WatchSelector } from "./watches.js";
import { createWorkQueue, type Next, type QueueMetrics, type WorkQueue } from "./work-queue.js";

/** All that there is to know about one kind. */
export interface ControllerConfig extends ReconcilerConfig {
  watches: readonly ChildWatch[];
  queue: { concurrency: number; backoff: Backoff };
  installCrd: boolean;
}

export interface ControllerMetrics extends QueueMetrics {
  finished(result: "success" | "error" | "terminal" | "requeue", milliseconds: number): void;
}

/** What a leader gives to each of its controllers. */
export interface LeaderContext {
  lease: Lease;
  watches: Watches;
  metrics: ControllerMetrics | undefined;
  signal: AbortSignal;
  /** Called when a watch that the operator cannot do without has failed for good. */
  fail: (error: unknown) => void;
}

/** Turns changes in the cluster into runs. `synced` resolves once every watch has its first list. */
export function startController(
  config: ControllerConfig,
  { lease, watches, metrics, signal, fail }: LeaderContext,
): { queue: WorkQueue; synced: Promise<unknown> } {
  const { cluster, clock, emit } = config.env;
  const { kind, name, labels, namespaces, shard } = config.selection;
  const { resync } = config.program;
  const reconcile = createReconciler(config);
  const served = new Map<string, LiveObject>();
  const keyByUid = new Map<string, string>();
  const queue = createWorkQueue({ ...config.queue, run, clock, metrics });
  const dependencies = trackDependencies({
    watches,
    clock,
    clusterWide: !namespaces,
    enqueue: enqueueServed,
  });
  const watchedByLabel = new Set(config.watches.filter(({ owners }) => !owners).map(kindKey));
  // Objects that were created together must not resync together.
  const resyncDelay = () => backoffDelay(1, { initial: resync, max: resync, jitter: 0.1 });

  function enqueueServed(...[key, trigger, reason]: Parameters<WorkQueue["add"]>): void {
    if (served.has(key)) queue.add(key, trigger, reason);
  }

  async function run(key: string, runSignal: AbortSignal, worker: Worker): Promise<Next> {
    const started = clock.now();
    const ref = objectRef(kind, parseKey(key));
    const tracker = dependencies.beginRun(key, ref);
    const cached = served.get(key);
    // A destroy reads nothing, and deletes the children itself.
    const mayPreempt = cached !== undefined && !isDeleting(cached);
    try {
      const result = await reconcile(ref, {
        cached,
        lease,
        signal: runSignal,
        keepPluginsOpen: true,
        worker: {
          release() {
            worker.release();
            tracker.setWaiting(mayPreempt);
          },
          acquire(priority) {
            tracker.setWaiting(false);
            return worker.acquire(priority);
          },
        },
        tracker,
        isWatched: ({ metadata, ...child }) =>
          watchedByLabel.has(kindKey(child)) &&
          metadata.labels?.[CHILD_OF] !== undefined &&
          namespaces?.includes(metadata.namespace ?? "") !== false,
      });
      metrics?.finished("success", clock.now() - started);
      tracker.end();
      if (result.outcome === "reconciled") {
        dependencies.publish(ref, result.outputs);
        return { after: result.requeueAfter < resync ? result.requeueAfter : resyncDelay() };
      }
      dependencies.forget(key);
      if (result.outcome === "destroyed") dependencies.publish(ref, undefined);
      // The shard that holds it may die without releasing it.
      return result.outcome === "held" ? { after: config.election.duration / 2 } : {};
    } catch (error) {
      const isTerminal = isLongshoreError(error, "OPERATOR_TERMINAL");
      metrics?.finished(
        runSignal.aborted ? "requeue" : isTerminal ? "terminal" : "error",
        clock.now() - started,
      );
      const allWatched = tracker.end();
      if (isTerminal) return { failed: "halt", after: allWatched ? Infinity : resyncDelay() };
      const onlyWaits = allWatched && causesOf(error).every(isMissingDependency);
      return onlyWaits ? { failed: "wait", after: resyncDelay() } : { failed: "retry" };
    }
  }

  function onObject(object: LiveObject, type: string): void {
    const key = namespacedName(object.metadata);
    const before = served.get(key);
    if (type === "deleted") {
      served.delete(key);
      keyByUid.delete(object.metadata.uid);
      dependencies.forget(key);
      queue.remove(key);
      // It may only have left the selector: in the middle of its deletion, or for another shard, which now waits.
      if (labels !== undefined)
        queue.add(key, shard === undefined || isDeleting(object) ? "metadata" : "spec");
      return;
    }
    served.set(key, object);
    keyByUid.set(object.metadata.uid, key);
    if (!before) queue.add(key, wasReconciled(object) ? "resync" : "spec");
    else if (specVersion(before) !== specVersion(object)) queue.add(key, "spec");
    else if (needsRun(before, object)) queue.add(key, "metadata");
  }

  /** After a restart, the objects that have not changed must not delay those that have. */
  const wasReconciled = (object: LiveObject) =>
    !isDeleting(object) &&
    isEnrolled(config.selection, object) &&
    object.metadata.generation !== undefined &&
    statusOf(object).observedGeneration === object.metadata.generation;

  function needsRun(before: LiveObject, now: LiveObject): boolean {
    const label = servedLabel(name);
    if (metadataVersion(before, label) !== metadataVersion(now, label)) return true;
    const holder = heldBy(name, before);
    if (holder !== undefined && holder !== shard && heldBy(name, now) === undefined) return true;
    // `kubectl replace` drops the finalizer, and a deletion would then orphan everything.
    return !isDeleting(now) && isEnrolled(config.selection, before) && !isEnrolled(config.selection, now);
  }

  /** An object that has left the selector is still destroyed, or released for another shard. */
  function onFormerObject(object: LiveObject, type: string): void {
    const key = namespacedName(object.metadata);
    if (type === "deleted" || served.has(key)) return;
    if (isDeleting(object) || heldBy(name, object) !== undefined) queue.add(key, "child");
  }

  /** A child that changes hands concerns its former owner as well as its new one. */
  function watchChildren(child: ChildWatch): Promise<void> {
    const { owners, labels: selected } = child;
    if (!owners)
      return watchServed("share", child, { labels: CHILD_OF, metadataOnly: true }, onLabelledChild);

    const ownerKeys = (object: LiveObject): string[] => {
      try {
        return Array.from(owners(object), ({ name: owner, namespace = object.metadata.namespace }) =>
          // The keys of a cluster-scoped kind are bare names.
          served.has(owner) ? owner : namespacedName({ name: owner, namespace }),
        );
      } catch (error) {
        warn(emit, name, `The \`owners\` of the ${child.kind} watch threw: ${messageOf(error)}`);
        return [];
      }
    };
    return watchServed("share", child, { labels: selected }, (object, _type, previous) => {
      const keys = (previous ? [previous, object] : [object]).flatMap(ownerKeys);
      for (const key of new Set(keys)) enqueueServed(key, "child");
    });
  }

  function onLabelledChild(...[child, type, previous = child]: Parameters<EventHandler["change"]>): void {
    dependencies.observeChild(child, type);
    if (type !== "deleted" && childVersion(previous) === childVersion(child)) return;
    const uids = [previous, child].map(({ metadata }) => metadata.labels?.[CHILD_OF] ?? "");
    for (const uid of new Set(uids)) enqueueServed(keyByUid.get(uid) ?? "", "child");
  }

  /** Watches a kind in each namespace that is served. */
  async function watchServed(
    method: "open" | "share",
    { apiVersion, kind: watched }: KindRef,
    options: Pick<WatchSelector, "labels" | "metadataOnly">,
    change: EventHandler["change"],
  ): Promise<void> {
    const selector = { apiVersion, kind: watched, ...options };
    const namespaced = namespaces && (await cluster.discover(selector, { signal }))?.namespaced;
    const scopes = (namespaced && namespaces) || [undefined];
    await Promise.all(
      scopes.map((namespace) => watches[method]({ ...selector, namespace }, { change, end: fail })),
    );
  }

  async function start(): Promise<void> {
    // Children first, so that no edit falls between an object's first run and their watch.
    await Promise.all(config.watches.map(watchChildren));
    await watchServed("open", kind, { labels }, onObject);
    if (labels === undefined) return;
    const former = `${servedLabel(name)} in (${servedValue(undefined)},${servedValue(shard)})`;
    await watchServed("open", kind, { labels: former, metadataOnly: true }, onFormerObject);
  }

  return { queue, synced: start() };
}
