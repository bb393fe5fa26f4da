import { type Duration, formatDuration, parseDuration } from "@longshore/core";
import { type LinkedAbort, linkAbort } from "@longshore/core/internal";
import { ready, type Verdict } from "@longshore/readiness";
import { at, listAt } from "@longshore/readiness/internal";
import { type Clock, systemClock } from "@longshore/waiter";
import type { Cluster, LiveObject } from "../cluster.js";
import { findUnstableContainers, hasRunningPods, type UnstableContainer } from "../diagnosis/stability.js";
import { STOPPED } from "../informer/shared-informer.js";
import { isSameRevision, type StatusTracker, type TrackedObject } from "./status-tracker.js";

const DEFAULT_STABLE_FOR = "5s";
/** How soon pods are read again while their workload's status has yet to show that one is down, or after a failed list. In real time. */
const RECHECK = 500;

/** Of objects that are ready by their own status, those that a wait would hold back for `stableFor`. */
export async function notYetStable(
  cluster: Cluster,
  objects: readonly LiveObject[],
  options: { stableFor?: Duration; signal?: AbortSignal },
): Promise<LiveObject[]> {
  const stableFor = parseDuration(options.stableFor ?? DEFAULT_STABLE_FOR);
  if (stableFor === 0) return [];
  const found = await findUnstableContainers(cluster, objects.filter(hasRunningPods), {
    ...options,
    stableFor,
  });
  return objects.filter((object) => found.get(object)?.length);
}

interface StabilityContext {
  cluster: Cluster;
  clock: Clock;
  signal: AbortSignal;
  fail: (error: unknown) => void;
}

/** A `ready` verdict that is held back. */
interface Hold {
  verdict: Verdict;
  object: LiveObject;
  cancel: LinkedAbort;
  /** What is reported meanwhile, once the pods have been read. */
  shown?: Verdict;
}

/**
 * Holds a workload's `ready` verdict back until its containers have stayed up for `stableFor`. Meanwhile the grace
 * period of an earlier crash runs on, but cannot end the wait.
 */
export function withStabilityWindow(
  tracker: StatusTracker,
  given: Duration | undefined,
  { cluster, clock, signal, fail }: StabilityContext,
): StatusTracker {
  const stableFor = parseDuration(given ?? DEFAULT_STABLE_FOR);
  if (stableFor === 0) return tracker;
  const holds = new Map<TrackedObject, Hold>();
  let batch: { objects: LiveObject[]; found: ReturnType<typeof findUnstableContainers> } | undefined;

  /** Workloads that are inspected in one turn of the event loop share their requests. */
  async function inspect(object: LiveObject): Promise<UnstableContainer[] | undefined> {
    if (!batch) {
      const objects: LiveObject[] = [];
      const found = new Promise(setImmediate).then(() => {
        batch = undefined;
        return findUnstableContainers(cluster, objects, { stableFor, signal });
      });
      batch = { objects, found };
    }
    batch.objects.push(object);
    return (await batch.found).get(object);
  }

  async function verify(entry: TrackedObject, hold: Hold, wasPending: boolean): Promise<void> {
    const { signal } = hold.cancel;
    const proven = new Set<string | undefined>();
    for (;;) {
      const found =
        (await inspect(hold.object)) ?? (wasPending ? assumeUnstable(hold.object, stableFor) : []);
      if (signal.aborted) return;
      const unstable = found.filter(({ run }) => !proven.has(run)).sort((a, b) => b.remaining - a.remaining);
      const [slowest] = unstable;
      if (!slowest) break;
      hold.shown = { status: "pending", reason: "Stabilizing", message: slowest.message };
      // The timer starts before the event, whose listener may advance the clock.
      const elapsed = slowest.run
        ? clock.sleep(slowest.remaining, { signal })
        : systemClock.sleep(RECHECK, { signal });
      tracker.setVerdict(entry, hold.shown, hold.object);
      await elapsed;
      for (const { run } of unstable) if (run) proven.add(run);
    }
    release(entry);
    tracker.setVerdict(entry, hold.verdict, hold.object);
  }

  function release(entry: TrackedObject): void {
    const { cancel } = holds.get(entry) ?? {};
    cancel?.abort(STOPPED);
    cancel?.release();
    holds.delete(entry);
  }

  return {
    ...tracker,
    get overdue() {
      return holds.size === 0
        ? tracker.overdue
        : new Set([...tracker.overdue].filter((entry) => !holds.has(entry)));
    },
    setVerdict(entry, verdict, object, gone) {
      const atRisk =
        verdict.status === "ready" &&
        entry.target.predicate === ready &&
        !gone &&
        object &&
        hasRunningPods(object);
      const held = holds.get(entry);
      if (atRisk && held && isSameRevision(held.object, object)) {
        Object.assign(held, { verdict, object });
        if (held.shown) tracker.setVerdict(entry, held.shown, object);
        return;
      }
      release(entry);
      const wasReady = entry.verdict.status === "ready";
      if (!atRisk || (wasReady && isSameRevision(entry.object, object)))
        return tracker.setVerdict(entry, verdict, object, gone);

      const hold: Hold = { verdict, object, cancel: linkAbort(signal) };
      holds.set(entry, hold);
      const wasPending = !tracker.unchecked.has(entry) && !wasReady;
      if (wasReady)
        tracker.setVerdict(
          entry,
          { status: "pending", reason: "Stabilizing", message: "has a new spec" },
          object,
        );
      verify(entry, hold, wasPending).catch((error: unknown) => hold.cancel.signal.aborted || fail(error));
    },
    setDiagnosis(entry, diagnosis) {
      if (!holds.has(entry)) tracker.setDiagnosis(entry, diagnosis);
    },
    remove(entry) {
      release(entry);
      tracker.remove(entry);
    },
  };
}

/** Without its pods, a workload that has just become ready is timed by its own status. */
function assumeUnstable(workload: LiveObject, stableFor: number): UnstableContainer[] {
  if (listAt(workload, "spec.template.spec.containers").every((container) => at(container, "readinessProbe")))
    return [];
  const message = `has a container with no readiness probe, so it must stay available for ${formatDuration(stableFor)}`;
  return [{ run: "unknown", remaining: stableFor, message }];
}
