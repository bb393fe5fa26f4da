import { type LinkedAbort, linkAbort } from "@longshore/core/internal";
import { ready, type Verdict } from "@longshore/readiness";
import type { LiveObject } from "../cluster.js";
import {
  type StatusTracker,
  type TrackerContext,
  type TrackedObject,
  isSameRevision,
} from "./status-tracker.js";
import { isJob } from "./watch-targets.js";
import { STOPPED } from "../informer/shared-informer.js";

const PROBATION = 5000;

const ON_PROBATION: Verdict = {
  status: "pending",
  reason: "Probation",
  message: "is ready again after a crash, and must stay so for 5s",
};

/**
 * A container with no readiness probe is ready for a moment at each restart of its crash loop. So what this wait
 * has seen crash must stay ready for a while. Meanwhile its grace period runs on, but cannot end the wait.
 */
export function withStabilityWindow(
  tracker: StatusTracker,
  { clock, signal }: Pick<TrackerContext, "clock" | "signal">,
): StatusTracker {
  const crashed = new WeakMap<TrackedObject, LiveObject | undefined>();
  const holds = new Map<TrackedObject, LinkedAbort>();

  function release(entry: TrackedObject): void {
    holds.get(entry)?.abort(STOPPED);
    holds.get(entry)?.release();
    holds.delete(entry);
  }

  function hold(entry: TrackedObject, verdict: Verdict): void {
    const timer = linkAbort(signal);
    const pass = () => {
      if (timer.signal.aborted) return;
      release(entry);
      crashed.delete(entry);
      tracker.setVerdict(entry, verdict, entry.object);
    };
    holds.set(entry, timer);
    clock.sleep(PROBATION, { signal: timer.signal }).then(pass, () => undefined);
  }

  return {
    ...tracker,
    get overdue() {
      return holds.size === 0
        ? tracker.overdue
        : new Set([...tracker.overdue].filter((entry) => !holds.has(entry)));
    },
    setVerdict(entry, verdict, object, gone) {
      // A pod that has succeeded cannot crash again.
      const lasting = verdict.status === "ready" && verdict.reason !== "Succeeded";
      const doubted = lasting && crashed.has(entry) && isSameRevision(crashed.get(entry), object);
      if (!doubted) release(entry);
      else if (!holds.has(entry)) hold(entry, verdict);
      tracker.setVerdict(entry, doubted ? ON_PROBATION : verdict, object, gone);
    },
    setDiagnosis(entry, diagnosis) {
      if (holds.has(entry)) return;
      const atRisk = entry.target.predicate === ready && !isJob(entry.target);
      if (atRisk && diagnosis.causes.some(({ type }) => type === "crash")) crashed.set(entry, entry.object);
      tracker.setDiagnosis(entry, diagnosis);
    },
    remove(entry) {
      release(entry);
      tracker.remove(entry);
    },
  };
}
