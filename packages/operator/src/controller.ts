import { abortable, isLongshoreError, messageOf } from "@longshore/core";
import type { KindRef, Lease, ObjectSelector, WatchEvent, WatchOptions } from "@longshore/kube";
import { backoffDelay } from "@longshore/waiter";
import { type ChildWatch, editsOfChildren } from "./children.js";
import { trackDependencies } from "./dependencies.js";
import { isClaimed } from "./finalizer.js";
import { keyOf, parseKey } from "./kind.js";
import { CHILD_OF, isDeleting, servedLabel } from "./marks.js";
import type { Metrics } from "./metrics.js";
import { reconcile } from "./reconcile.js";
import { marksOf, revisionOf } from "./revision.js";
import type { Settings } from "./settings.js";
import { createWorkQueue, type Next, type WorkQueue } from "./work-queue.js";

/** What a leader lends to its controller. */
export interface Term {
  lease: Lease;
  metrics: Metrics | undefined;
  /** Ends the watches. */
  signal: AbortSignal;
  /** Called when a watch that the operator cannot do without has broken for good. */
  fail: (error: unknown) => void;
}

/** Turns changes in the cluster into runs. `synced` resolves once every watch has its first list. */
export function startController(
  settings: Settings,
  term: Term,
): { queue: WorkQueue; synced: Promise<unknown> } {
  const { cluster, kind, name, labels, concurrency, backoff, clock, emit } = settings;
  const { lease, metrics, signal, fail } = term;
  const served = new Map<string, { revision: string; marks: string; claimed: boolean }>();
  const keyByUid = new Map<string, string>();
  const queue = createWorkQueue({ run, concurrency, backoff, clock, observer: metrics });
  const dependencies = trackDependencies(settings, { wake: (key) => queue.add(key, "prompt"), watch });

  async function run(key: string, runSignal: AbortSignal): Promise<Next> {
    const started = clock.now();
    const finished = (result: Parameters<Metrics["finished"]>[0]) =>
      metrics?.finished(result, clock.now() - started);
    dependencies.forget(key);
    try {
      const result = await reconcile(settings, parseKey(key), {
        lease,
        signal: runSignal,
        keepPluginsOpen: true,
        outputsOf: (source, readSignal) => dependencies.read(key, source, readSignal),
      });
      finished("success");
      if (result.outcome === "destroyed") dependencies.publish(kind, parseKey(key), undefined);
      if (result.outcome !== "reconciled") return {};
      dependencies.publish(kind, parseKey(key), result.outputs);
      // Objects that were made together must not stay in step, but a time that a program asked for is kept.
      const { requeueAfter: after } = result;
      return {
        after: after < settings.resync ? after : backoffDelay(1, { initial: after, max: after, jitter: 0.1 }),
      };
    } catch (error) {
      const halt = isLongshoreError(error, "OPERATOR_TERMINAL");
      finished(runSignal.aborted ? "requeue" : halt ? "terminal" : "error");
      return { failed: halt ? "halt" : "retry" };
    }
  }

  function watch(
    selector: ObjectSelector,
    onEvent: (event: WatchEvent) => void,
    onEnd: (error: unknown) => void,
    options?: WatchOptions,
  ): Promise<void> {
    const synced = new Promise<void>((resolve, reject) => {
      const follow = async () => {
        for await (const event of cluster.watch(selector, { ...options, signal })) {
          if (event.type === "synced") resolve();
          onEvent(event);
        }
        throw new Error("The connection to the cluster was closed.");
      };
      const following = follow();
      following.catch((error: unknown) => signal.aborted || onEnd(error));
      following.catch(reject);
    });
    return abortable(synced, signal);
  }

  async function watchServed(
    watched: KindRef,
    only: ObjectSelector["labels"],
    onEvent: (event: WatchEvent) => void,
    options?: WatchOptions,
  ) {
    const selector = { apiVersion: watched.apiVersion, kind: watched.kind, labels: only };
    const namespaced = settings.namespaces && (await cluster.discover(watched, { signal }))?.namespaced;
    const namespaces = (namespaced && settings.namespaces) || [undefined];
    await Promise.all(
      namespaces.map((namespace) => watch({ ...selector, namespace }, onEvent, fail, options)),
    );
  }

  function onObject(event: WatchEvent): void {
    if (event.type === "synced") return;
    const { object } = event;
    const key = keyOf(object.metadata);
    const before = served.get(key);
    if (event.type === "deleted") {
      served.delete(key);
      keyByUid.delete(object.metadata.uid);
      dependencies.forget(key);
      queue.remove(key);
      // It may only have left the selector, in the middle of its deletion.
      if (labels !== undefined) queue.add(key, "prompt");
      return;
    }
    const now = {
      revision: revisionOf(object),
      marks: marksOf(object, servedLabel(name)),
      claimed: isClaimed(settings, object),
    };
    served.set(key, now);
    keyByUid.set(object.metadata.uid, key);
    if (before?.revision !== now.revision) queue.add(key, "superseding");
    else if (before.marks !== now.marks) queue.add(key, "prompt");
    // `kubectl replace` drops the finalizer, and a deletion would then orphan everything.
    else if (before.claimed && !now.claimed && !isDeleting(object)) queue.add(key, "prompt");
  }

  function onFormerObject(event: WatchEvent): void {
    if (event.type === "synced" || event.type === "deleted" || !isDeleting(event.object)) return;
    const key = keyOf(event.object.metadata);
    if (!served.has(key)) queue.add(key, "routine");
  }

  function watchChildren(child: ChildWatch): Promise<void> {
    const { owners } = child;
    const changed = (key: string | undefined) =>
      key !== undefined && served.has(key) && queue.add(key, "routine");
    if (!owners)
      return watchServed(
        child,
        CHILD_OF,
        editsOfChildren((uid) => changed(keyByUid.get(uid))),
        { metadataOnly: true },
      );
    return watchServed(child, child.labels, (event) => {
      if (event.type === "synced") return;
      try {
        for (const { name: owner, namespace = event.object.metadata.namespace } of owners(event.object)) {
          // The keys of a cluster-scoped kind are bare names.
          changed(served.has(owner) ? owner : keyOf({ name: owner, namespace }));
        }
      } catch (error) {
        emit({
          type: "operator.warning",
          level: "warning",
          subject: name,
          message: `The \`owners\` of the ${child.kind} watch threw: ${messageOf(error)}`,
        });
      }
    });
  }

  // Children first, so that no edit falls between an object's first run and their watch.
  const synced = Promise.all(settings.watches.map(watchChildren)).then(() =>
    Promise.all([
      watchServed(kind, labels, onObject),
      labels !== undefined && watchServed(kind, servedLabel(name), onFormerObject, { metadataOnly: true }),
    ]),
  );
  return { queue, synced };
}
