// A run can wait for many minutes, perhaps for a rollout that a corrected input would fix. This cancels a run that
// only waits once something that it relied on has changed, so that the next one starts from the current state.
import type { Clock } from "@longshore/waiter";
import { startTimer } from "@longshore/waiter/internal";

/** How long a change must stand. A run's own write shows in a watch before the run has recorded it. */
const SETTLE_TIME = 1000;

/**
 * The least age at which a run is cancelled. It doubles for an object each time that it cancels a run, until a run
 * ends by itself. So an object that changes constantly lets a run finish in the end, and delays no other's change.
 */
const MIN_RUN_TIME = 1000;

/** Decides when one run is cancelled. */
export interface Preemption {
  /** Whether all that the run has in flight is waiting. Work is never interrupted. */
  setWaiting(waiting: boolean): void;
  /** What the run depends on may have changed. */
  check(): void;
  stop(): void;
  /** For the next run of the same object: how many runs in a row each object has cancelled. */
  counts(): ReadonlyMap<string, number> | undefined;
}

export function createPreemption(options: {
  clock: Clock;
  counts: ReadonlyMap<string, number> | undefined;
  /** Describes each object that has changed since the run relied on it. */
  changed: () => string[];
  cancel: (reason: string) => void;
}): Preemption {
  const { clock, counts, changed, cancel } = options;
  const started = clock.now();
  let dueAt = new Map<string, number>();
  let cancelTimer: (() => void) | undefined;
  let cause: string | undefined;
  let waiting = false;
  let stopped = false;

  const countOf = (subject: string) => counts?.get(subject) ?? 0;

  function check(): void {
    if (stopped || !waiting) return;
    cancelTimer?.();
    const now = clock.now();
    const earliest = (subject: string) =>
      dueAt.get(subject) ?? Math.max(now + SETTLE_TIME, started + MIN_RUN_TIME * 2 ** countOf(subject));
    dueAt = new Map(changed().map((subject) => [subject, earliest(subject)]));
    const [first] = [...dueAt].sort(([, a], [, b]) => a - b);
    if (!first) return;
    const [subject, at] = first;
    if (at > now) return void (cancelTimer = startTimer(clock, at - now, check));
    stopped = true;
    cause = subject;
    cancel(`${subject} has changed`);
  }

  return {
    check,
    setWaiting(value) {
      if (waiting === value) return;
      waiting = value;
      check();
    },
    stop() {
      stopped = true;
      cancelTimer?.();
    },
    counts: () => (cause === undefined ? undefined : new Map(counts).set(cause, countOf(cause) + 1)),
  };
}
