import { isLongshoreError } from "@longshore/core";
import { onAbort, plural } from "@longshore/core/internal";
import { absent, type AssessOptions, type Verdict } from "@longshore/readiness";
import { conditionsOf } from "@longshore/readiness/internal";
import type { Clock } from "@longshore/waiter";
import type { ApiResource, Cluster, ClusterEvent, KindRef, LiveObject } from "../cluster.js";
import { addEventHandler } from "../informer/factory.js";
import type { EventHandler } from "../informer/shared-informer.js";
import { isKindAlias } from "../objects/discovery.js";
import { groupOf, namespacedName } from "../objects/identity.js";
import type { StatusTracker, TrackedObject } from "./status-tracker.js";
import type { ResolvedTarget } from "./targets.js";

/** What watching a kind needs of its wait. */
interface WatchContext extends WaitContext {
  clock: Clock;
  rules: AssessOptions["rules"];
  emit: (event: ClusterEvent) => void;
  /** Says why an entry cannot be read at present, or that it can again. */
  setOutage: (entry: TrackedObject, message: string | undefined) => void;
}

const REDISCOVER = 1000;

/** Keeps the entries of one kind current until the wait ends, also while the kind comes and goes. */
export async function watchKind(
  kind: KindRef,
  entries: readonly TrackedObject[],
  context: WatchContext,
): Promise<void> {
  const { cluster, tracker, clock, signal, setOutage } = context;
  const handlers = new Map<TrackedObject, TargetHandler>();
  let served = true;

  async function unserved(): Promise<void> {
    if (!served) return;
    const meant = likelyMeant(kind, await cluster.resources({ signal, refresh: true }));
    served = false;
    const advice = meant
      ? `did you mean ${meant.kind} (${meant.apiVersion})?`
      : "check the apiVersion and kind, or install its CustomResourceDefinition";
    const message = `the cluster does not serve ${kind.kind} (${kind.apiVersion}); ${advice}`;
    for (const entry of entries) {
      handlers.get(entry)?.reset([]);
      const { acceptsAbsence, name, minCount } = entry.target;
      // Under its right name the object may well exist.
      const gone = !meant && acceptsAbsence && (name !== undefined || minCount === 0);
      if (!tracker.failed.has(entry))
        tracker.setVerdict(entry, { status: gone ? "ready" : "stuck", reason: "UnknownKind", message });
    }
    context.emit({
      type: "kube.warning",
      level: "warning",
      subject: kind.kind,
      message: `No such object can exist: ${message}`,
    });
  }

  function report(outage: string | undefined): void {
    for (const entry of entries) setOutage(entry, outage);
  }

  function onEvent(event: ClusterEvent): void {
    if (event.type === "kube.retry") report(event.message);
    context.emit(event);
  }

  while (true) {
    try {
      const resource = await cluster.discover(kind, { signal, onEvent });
      if (resource) {
        served = true;
        await watchAll(resource, entries, handlers, context);
      } else await unserved();
      report(undefined);
    } catch (error) {
      if (signal.aborted || !isLongshoreError(error)) throw error;
      if (!error.retryable && error.code !== "KUBE_UNKNOWN_KIND") throw error;
      report(error.message);
    }
    await clock.sleep(REDISCOVER, { signal });
  }
}

/** A kind that is served under nearly this name. Custom resources in different groups may legitimately share a name. */
function likelyMeant({ apiVersion, kind }: KindRef, served: readonly ApiResource[]): ApiResource | undefined {
  const group = groupOf({ apiVersion });
  const alike = served.filter(
    (other) => isKindAlias(other, kind) && !(other.apiVersion === apiVersion && other.kind === kind),
  );
  return alike.find((other) => other.group === group) ?? (group.includes(".") ? undefined : alike[0]);
}

/** Rejects when a watch fails for good, and resolves when the wait ends. */
async function watchAll(
  resource: ApiResource,
  entries: readonly TrackedObject[],
  handlers: Map<TrackedObject, TargetHandler>,
  context: WatchContext,
): Promise<void> {
  const { cluster, signal, rules, setOutage } = context;
  const stops: (() => void)[] = [];
  let lastEvent: ClusterEvent | undefined;

  const start = (entry: TrackedObject, fail: (error: unknown) => void) => {
    const { target } = entry;
    const { apiVersion, kind, name, labels, fields } = target;
    const fallback = name === undefined ? undefined : cluster.namespace;
    const namespace = resource.namespaced
      ? ((target.namespace === "" ? undefined : target.namespace) ?? fallback)
      : undefined;
    entry.subject = { apiVersion, kind, namespace, name };
    const options = { rules, hasStatus: target.hasStatus ?? resource.hasStatus };
    const handler =
      handlers.get(entry) ?? (name === undefined ? selectorHandler : objectHandler)(entry, options, context);
    handlers.set(entry, handler);

    const scope = [resource.namespaced ? namespace : "", name].filter((part) => part !== undefined);
    return addEventHandler(cluster, { apiVersion, kind, labels, fields }, scope, {
      reset(objects) {
        setOutage(entry, undefined);
        handler.reset(objects);
      },
      change: handler.change,
      event(event) {
        if (event.type === "kube.retry") setOutage(entry, event.message);
        if (event.type === "kube.resumed") setOutage(entry, undefined);
        // Every handler of an informer gets the same event.
        if (event !== lastEvent) context.emit(event);
        lastEvent = event;
      },
      fail,
    });
  };

  try {
    await new Promise<void>((resolve, reject) => {
      stops.push(onAbort(signal, resolve));
      for (const entry of entries) stops.push(start(entry, reject));
    });
  } finally {
    for (const stop of stops) stop();
  }
}

/** Turns what a watch sees of one target into verdicts on the tracker. */
type TargetHandler = Pick<EventHandler, "reset" | "change">;

/** What the parts of a wait share. */
export interface WaitContext {
  cluster: Cluster;
  tracker: StatusTracker;
  signal: AbortSignal;
  fail: (error: unknown) => void;
}

/** Tracks a target that has a name. */
function objectHandler(entry: TrackedObject, options: AssessOptions, context: WaitContext): TargetHandler {
  const { tracker } = context;
  const { target } = entry;
  const isOurs = ({ metadata }: LiveObject) => target.uid === undefined || metadata.uid === target.uid;
  const present = (object: LiveObject) =>
    tracker.setVerdict(entry, assessObject(target, object, options), object);
  const missing = (last: LiveObject | undefined) =>
    tracker.setVerdict(entry, assessAbsence(target, last, options), last, true);
  let replaying = false;

  return {
    reset([object]) {
      if (object && isOurs(object)) {
        if (object !== entry.object) present(object);
      } else if (
        entry.object ||
        target.acceptsAbsence ||
        !(isJob(target) && target.uid && target.resourceVersion)
      ) {
        missing(entry.object);
      } else if (!replaying) {
        replaying = true;
        lastKnownState(entry, context).then(missing).catch(context.fail);
      }
    },
    change(object, deleted) {
      if (isOurs(object)) (deleted ? missing : present)(object);
    },
  };
}

/** The last state of an object that is gone. The server can replay the last few minutes of changes. */
async function lastKnownState(
  { target, subject }: TrackedObject,
  { cluster, signal }: WaitContext,
): Promise<LiveObject | undefined> {
  const { apiVersion, kind, namespace, name = "" } = subject;
  const selector = { apiVersion, kind, namespace, fields: { "metadata.name": name } };
  for await (const event of cluster.watch(selector, { resourceVersion: target.resourceVersion, signal })) {
    if (event.type === "synced") break;
    if (event.type === "deleted") return event.object.metadata.uid === target.uid ? event.object : undefined;
  }
  return undefined;
}

/** Tracks a selector: one entry for each match, and `count` for there being enough of them. */
function selectorHandler(
  count: TrackedObject,
  options: AssessOptions,
  { tracker }: WaitContext,
): TargetHandler {
  const { target } = count;
  const matches = new Map<string, TrackedObject>();

  function present(object: LiveObject): void {
    const { namespace, name } = object.metadata;
    const key = namespacedName(object.metadata);
    const entry =
      matches.get(key) ??
      tracker.add(target, { apiVersion: target.apiVersion, kind: target.kind, namespace, name });
    matches.set(key, entry);
    if (object !== entry.object) tracker.setVerdict(entry, assessObject(target, object, options), object);
  }

  function missing(key: string, last: LiveObject | undefined): void {
    const entry = matches.get(key);
    if (!entry) return;
    if (last && isFinishedJob(last) && !target.acceptsAbsence) {
      tracker.setVerdict(entry, assessAbsence(target, last, options), last, true);
      return;
    }
    matches.delete(key);
    tracker.remove(entry);
  }

  function recount(): void {
    const verdict: Verdict =
      matches.size >= target.minCount
        ? { status: "ready", reason: "Matched", message: "enough objects match" }
        : {
            status: "pending",
            reason: "TooFew",
            message: `${plural(matches.size, "match", "matches")}, and at least ${target.minCount} wanted`,
          };
    tracker.setVerdict(count, verdict);
  }

  return {
    reset(objects) {
      const listed = new Set(objects.map(({ metadata }) => namespacedName(metadata)));
      for (const [key, entry] of matches) if (!listed.has(key)) missing(key, entry.object);
      objects.forEach(present);
      recount();
    },
    change(object, deleted) {
      if (deleted) missing(namespacedName(object.metadata), object);
      else present(object);
      recount();
    },
  };
}

/** Whether a kind is the batch Job, whose result still counts after it is deleted. */
export const isJob = ({ apiVersion, kind }: KindRef): boolean =>
  kind === "Job" && apiVersion.startsWith("batch/");

/** Whether an object is a Job that has completed or failed, which nothing can undo. */
function isFinishedJob(object: LiveObject): boolean {
  if (!isJob(object)) return false;
  const conditions = conditionsOf(object);
  return ["Complete", "Failed"].some((type) => conditions.get(type)?.status === "True");
}

/** The verdict on an object that exists. */
function assessObject(target: ResolvedTarget, object: LiveObject, options: AssessOptions): Verdict {
  const { generation = 0, predicate } = target;
  if ((object.metadata.generation ?? generation) < generation) {
    return {
      status: "pending",
      reason: "OldGeneration",
      message: `has not reached generation ${generation}`,
    };
  }
  // A Job's TTL may delete it in the same instant as it finishes.
  const outlived = predicate !== absent && isFinishedJob(object);
  return predicate.assess(
    outlived ? { ...object, metadata: { ...object.metadata, deletionTimestamp: undefined } } : object,
    options,
  );
}

/** The verdict on an object that does not exist, given its last state if we saw one. */
function assessAbsence(
  target: ResolvedTarget,
  last: LiveObject | undefined,
  options: AssessOptions,
): Verdict {
  const verdict = target.predicate.assess(undefined, options);
  if (target.acceptsAbsence) return verdict;
  const final = last && isFinishedJob(last) ? assessObject(target, last, options) : undefined;
  if (final && final.status !== "pending") return final;
  if (!last && target.uid === undefined) return verdict;

  const message =
    isJob(target) && !final ? "was deleted, and was never seen to finish" : "was deleted or replaced";
  // A target pinned by UID can never come back, so it fails. One given by name may be recreated.
  return { status: target.uid === undefined ? "pending" : "failed", reason: "Deleted", message };
}
