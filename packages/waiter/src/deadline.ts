import { abortable, type Duration, formatDuration, is, LongshoreError, parseDuration } from "@longshore/core";
import { isRecord, linkAbort, stateTooNew, throwIfAborted } from "@longshore/core/internal";
import { type Clock, startTimer, systemClock } from "./clock.js";

/** A deadline as JSON, to be resumed after a restart. */
export interface StoredDeadline {
  version: 1;
  /** Milliseconds since the epoch. */
  startedAt: number;
  checkpoint?: string;
}

/** How {@link createDeadline} counts. */
export interface DeadlineOptions {
  /** What is being timed, for the error's message. */
  subject?: string;
  /** Counts from the start of an earlier deadline, and not from now. */
  resume?: StoredDeadline;
  /** When this fires, so does the deadline's signal. */
  signal?: AbortSignal;
  clock?: Clock;
}

/** One time limit for several steps. */
export interface Deadline {
  /** Fires when time runs out, with a `TIMEOUT` error that names the checkpoint. Hand it to work in flight. */
  readonly signal: AbortSignal;
  /** Milliseconds left, never below 0. */
  remaining(): number;
  /** Milliseconds since the start, an earlier run's included. */
  elapsed(): number;
  /** Names the step that begins, and returns the time left. Throws if there is none, or the signal has fired. */
  checkpoint(name: string): number;
  /** Runs a step under a checkpoint. It rejects on time even if the step ignores its signal. */
  run<T>(name: string, step: (signal: AbortSignal) => T | Promise<T>): Promise<T>;
  toJSON(): StoredDeadline;
  /** Stops the timer, which otherwise keeps the process alive. */
  close(): void;
}

const validOptions = is.object({
  subject: is.nonEmptyString,
  resume: is.anything,
  signal: is.signal,
  clock: is.clock,
} satisfies is.Validators<DeadlineOptions>);

/** Starts a deadline. Close it when the work is over. */
export function createDeadline(timeout: Duration, options: DeadlineOptions = {}): Deadline {
  is.assert("createDeadline", options, validOptions);
  const { clock = systemClock, subject, resume } = options;
  const limit = parseDuration(timeout);
  if (resume !== undefined) checkStored(resume);
  // Another machine's clock may be ahead of ours, which must not buy extra time.
  const startedAt = Math.min(resume?.startedAt ?? Infinity, clock.now());
  let checkpoint = resume?.checkpoint;

  const { signal, abort, release } = linkAbort(options.signal);
  const elapsed = () => clock.now() - startedAt;
  const remaining = () => Math.max(0, limit - elapsed());

  function expire(): void {
    const what = subject === undefined ? "Timed out" : `${subject} timed out`;
    const where = checkpoint === undefined ? "" : ` at "${checkpoint}"`;
    const message = `${what} after ${formatDuration(limit)}${where}. Raise the timeout if it needs longer.`;
    const details = { checkpoint, elapsed: elapsed(), timeout: limit };
    abort(new LongshoreError("TIMEOUT", message, { subject, retryable: true, details }));
  }

  function reach(name: string): number {
    // Time that has run out was spent in the step before, so that step keeps the blame.
    if (remaining() > 0 || checkpoint === undefined) checkpoint = name;
    if (remaining() === 0) expire();
    throwIfAborted(signal);
    return remaining();
  }

  const cancelTimer = limit === Infinity ? undefined : startTimer(clock, remaining(), expire, signal);

  return {
    signal,
    remaining,
    elapsed,
    checkpoint: reach,
    async run(name, step) {
      reach(name);
      return abortable(Promise.resolve(step(signal)), signal);
    },
    toJSON: () => ({ version: 1, startedAt, ...(checkpoint === undefined ? {} : { checkpoint }) }),
    close() {
      cancelTimer?.();
      release();
    },
  };
}

function checkStored(stored: unknown): void {
  if (isRecord(stored) && typeof stored.version === "number" && stored.version > 1)
    throw stateTooNew("the deadline", stored.version);
  if (!isRecord(stored) || stored.version !== 1 || !Number.isFinite(stored.startedAt)) {
    throw new LongshoreError(
      "STATE_CORRUPT",
      "The stored deadline is not what a deadline's toJSON() returns. Start a new one.",
    );
  }
}
