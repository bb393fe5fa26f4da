import { parseDuration } from "@longshore/core";
import { absent, assess, ready, type Verdict } from "@longshore/readiness";
import type { Clock } from "@longshore/waiter";
import { startTimer } from "@longshore/waiter/internal";
import type { LiveObject } from "../cluster.js";
import type { Cause, Diagnosis } from "../diagnosis/cause.js";
import { describeObject, groupOf } from "../objects/identity.js";
import type { ResolvedTarget } from "./targets.js";
import type { WaitEvent, WaitOptions, WaitSubject } from "./types.js";

/** One object of a wait, or the `minCount` of a selector. */
export interface TrackedObject {
  readonly target: ResolvedTarget;
  subject: WaitSubject;
  verdict: Verdict;
  /** The last state seen, which `gone` tells from a present one. */
  object?: LiveObject;
  gone?: boolean;
  diagnosis?: Diagnosis;
  /** The causes that have been reported. */
  reportedCauses?: Set<string>;
  /** A warning about its unreadable status is scheduled, or was given. */
  warned?: boolean;
  /** Its verdict has ended the wait, and stands. A diagnosis may still be added. */
  frozen?: boolean;
  /** Runs while it is stuck. */
  grace?: { period: number; cancel: () => void };
}

/** The status of every object of a wait. Each change costs the same however many there are. */
export interface StatusTracker {
  readonly entries: ReadonlySet<TrackedObject>;
  /** Those that have not been read yet. */
  readonly unchecked: ReadonlySet<TrackedObject>;
  readonly unready: ReadonlySet<TrackedObject>;
  readonly failed: ReadonlySet<TrackedObject>;
  /** Those that have been stuck for longer than their grace period. */
  readonly overdue: ReadonlySet<TrackedObject>;
  add(target: ResolvedTarget, subject: WaitSubject): TrackedObject;
  setVerdict(entry: TrackedObject, verdict: Verdict, object?: LiveObject, gone?: boolean): void;
  setDiagnosis(entry: TrackedObject, diagnosis: Diagnosis): void;
  remove(entry: TrackedObject): void;
}

/** What the tracker needs of its wait. The signal fires when the wait is over. */
export interface TrackerContext {
  clock: Clock;
  signal: AbortSignal;
  emit: ((event: WaitEvent) => void) | undefined;
  onChange: () => void;
}

const UNCHECKED: Verdict = { status: "pending", reason: "NotChecked", message: "has not been read yet" };
/** How long a status may be unreadable or missing before that is reported. */
const UNREADABLE_AFTER = 5000;
const LEVELS = { ready: "info", pending: "info", stuck: "warning", failed: "warning" } as const;

/** An entry as messages name it: `Deployment shop/web`, or `Pod objects in shop with app=web`. */
export function describeEntry({ subject, target }: TrackedObject): string {
  const terms = subject.name === undefined ? [target.labels, target.fields].filter(Boolean).join(",") : "";
  return describeObject(subject) + (terms && ` with ${terms}`);
}

export function createStatusTracker(
  options: WaitOptions,
  { clock, signal, emit, onChange }: TrackerContext,
): StatusTracker {
  const gracePeriod = parseDuration(options.gracePeriod ?? "60s");
  const schedulingGracePeriod = parseDuration(options.schedulingGracePeriod ?? Infinity);
  const sets = {
    entries: new Set<TrackedObject>(),
    unchecked: new Set<TrackedObject>(),
    unready: new Set<TrackedObject>(),
    failed: new Set<TrackedObject>(),
    overdue: new Set<TrackedObject>(),
  };

  /** A crashing pod is no reason to stop waiting for, say, an annotation, or for its Job to fail. */
  function blockingCauses({ target, object, verdict, diagnosis }: TrackedObject): Cause[] {
    const causes = diagnosis?.causes.filter(({ status }) => status !== "pending") ?? [];
    if (causes.length === 0 || target.predicate === ready) return causes;
    if (target.predicate === absent) return object?.metadata.deletionTimestamp ? causes : [];
    const own = assess(object, { rules: options.rules });
    return own.reason === verdict.reason && own.message === verdict.message ? causes : [];
  }

  function periodFor({ verdict }: TrackedObject, causes: Cause[]): number {
    if (causes.some(({ waitingForNode }) => !waitingForNode)) return gracePeriod;
    if (causes.length > 0) return schedulingGracePeriod;
    if (verdict.status !== "stuck") return Infinity;
    return verdict.reason === "Unschedulable" ? schedulingGracePeriod : gracePeriod;
  }

  function stopGrace(entry: TrackedObject): void {
    entry.grace?.cancel();
    entry.grace = undefined;
    sets.overdue.delete(entry);
  }

  function startGrace(entry: TrackedObject, period: number): void {
    const expire = () => {
      if (entry.frozen) return;
      sets.overdue.add(entry);
      onChange();
    };
    entry.grace = { period, cancel: startTimer(clock, period, expire, signal) };
  }

  /** Such an object would otherwise only show at the timeout. It stays pending, since its controller may just be slow. */
  function warnIfUnreadable(entry: TrackedObject): void {
    if (!emit || entry.warned || !isUnreadable(entry)) return;
    entry.warned = true;
    const warn = () => {
      entry.warned = isUnreadable(entry) && sets.entries.has(entry);
      const subject = describeEntry(entry);
      const advice =
        entry.verdict.reason === "NoStatus"
          ? '. If it never gets a status, use this check: until: "exists"'
          : "";
      const message = `${subject}: ${entry.verdict.message}${advice}`;
      if (entry.warned) emit({ type: "kube.warning", level: "warning", subject, message });
    };
    startTimer(clock, UNREADABLE_AFTER, warn, signal);
  }

  function reindex(entry: TrackedObject): void {
    if (entry.frozen) return;
    const causes = blockingCauses(entry);
    const { status } = entry.verdict;
    sets.unready[status === "ready" ? "delete" : "add"](entry);
    const final = status === "failed" || causes.some((cause) => cause.status === "failed");
    sets.failed[final ? "add" : "delete"](entry);
    const period = periodFor(entry, causes);
    if (period !== (entry.grace?.period ?? Infinity)) {
      stopGrace(entry);
      if (period !== Infinity) startGrace(entry, period);
    }
    onChange();
  }

  return {
    ...sets,
    add(target, subject) {
      const entry = { target, subject, verdict: UNCHECKED };
      for (const set of [sets.entries, sets.unchecked, sets.unready]) set.add(entry);
      return entry;
    },
    setVerdict(entry, verdict, object, gone = false) {
      if (entry.frozen) return;
      const before = entry.verdict;
      // A new spec is a new attempt, with a grace period of its own.
      if (verdict.status === "ready" || gone || !isSameRevision(entry.object, object)) {
        entry.diagnosis = undefined;
        stopGrace(entry);
      }
      entry.verdict = verdict;
      entry.object = object;
      entry.gone = gone;
      sets.unchecked.delete(entry);
      reindex(entry);
      warnIfUnreadable(entry);
      const same = before.status === verdict.status && before.message === verdict.message;
      if (!emit || same || isMetCount(entry)) return;
      const subject = describeEntry(entry);
      const message = `${subject}: ${verdict.message}`;
      emit({
        type: `kube.${verdict.status}`,
        level: LEVELS[verdict.status],
        subject,
        message,
        object: entry.subject,
        verdict,
      });
    },
    setDiagnosis(entry, diagnosis) {
      entry.diagnosis = diagnosis;
      reindex(entry);
      for (const cause of diagnosis.causes) {
        // A cause is reported again when it starts to block.
        const key = `${cause.status === "pending" ? "pending" : "blocking"} ${cause.id}`;
        if (entry.reportedCauses?.has(key)) continue;
        (entry.reportedCauses ??= new Set()).add(key);
        const subject = describeEntry(entry);
        emit?.({
          type: "kube.cause",
          level: LEVELS[cause.status],
          subject,
          message: `${subject}: ${cause.message}`,
          object: entry.subject,
          cause,
        });
      }
    },
    remove(entry) {
      if (entry.frozen) return;
      stopGrace(entry);
      for (const set of Object.values(sets)) set.delete(entry);
      onChange();
    },
  };
}

const isUnreadable = ({ verdict, target }: TrackedObject) =>
  verdict.reason === "UnknownStatus" || (verdict.reason === "NoStatus" && groupOf(target).includes("."));

/** Whether two states are of one object with one spec. */
export const isSameRevision = (a: LiveObject | undefined, b: LiveObject | undefined): boolean =>
  a?.metadata.uid === b?.metadata.uid && a?.metadata.generation === b?.metadata.generation;

/** A selector that has enough matches says nothing of their readiness, and is not shown. */
export const isMetCount = ({ subject, verdict }: TrackedObject): boolean =>
  subject.name === undefined && verdict.status === "ready";
