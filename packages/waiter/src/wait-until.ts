import {
  abortable,
  type Duration,
  formatDuration,
  invalidInput,
  is,
  LongshoreError,
  messageOf,
  parseDuration,
} from "@longshore/core";
import { throwIfAborted } from "@longshore/core/internal";
import { type Clock, systemClock } from "./clock.js";
import { createDeadline } from "./deadline.js";
import { isTransient } from "./retry.js";

/** What {@link waitUntil} waits for, and how long. */
export interface WaitUntilOptions<T> {
  /** Whether a value ends the wait. Default: any truthy value. */
  until?: (value: T) => boolean;
  /** Default: 2 minutes. 0 means one check, which only `signal` cuts short. */
  timeout?: Duration;
  /** The pause between checks. Default: 250 ms. */
  interval?: Duration;
  /** What is waited for, for the error's message. */
  subject?: string;
  /** Whether to keep polling after an error. Default: all but a `LongshoreError` that is not `retryable`. */
  retryIf?: (error: unknown) => boolean;
  signal?: AbortSignal;
  clock?: Clock;
}

const validOptions = is.object({
  until: is.func,
  timeout: is.duration,
  interval: is.duration,
  subject: is.nonEmptyString,
  retryIf: is.func,
  signal: is.signal,
  clock: is.clock,
} satisfies is.Validators<WaitUntilOptions<unknown>>);

/** The value that ended a wait, with the time and the attempts that it took. A timeout's `details` have the same shape, with the last value. */
export interface Waited<T> {
  value: T;
  /** Milliseconds. */
  elapsed: number;
  attempts: number;
}

/**
 * Checks at once, and then at intervals, until a value passes. It rejects with `TIMEOUT` on time, even in
 * the middle of a check, whose signal then fires. If the last check threw, that error is the `cause`.
 */
export function waitUntil<T>(
  check: (signal: AbortSignal) => T | Promise<T>,
  options: WaitUntilOptions<T> & { until: (value: T) => boolean },
): Promise<Waited<T>>;
export function waitUntil<T>(
  check: (signal: AbortSignal) => T | Promise<T>,
  options?: WaitUntilOptions<T>,
): Promise<Waited<NonNullable<T>>>;
export async function waitUntil<T>(
  check: (signal: AbortSignal) => T | Promise<T>,
  options: WaitUntilOptions<T> = {},
): Promise<Waited<T>> {
  is.throwIfInvalid("waitUntil", [...is.func(check, "check"), ...validOptions(options, "")]);
  const { clock = systemClock, until = Boolean, retryIf = isTransient, subject } = options;
  const timeout = parseDuration(options.timeout ?? "2m");
  const interval = parseDuration(options.interval ?? 250);
  const deadline = createDeadline(timeout || Infinity, { clock, signal: options.signal });
  const { signal } = deadline;
  const expired = () => signal.aborted;
  let value: T | undefined;
  let cause: unknown;
  let attempts = 0;

  async function look(): Promise<{ value: T } | undefined> {
    attempts++;
    try {
      value = await abortable(Promise.resolve(check(signal)), signal);
      cause = undefined;
      return { value };
    } catch (error) {
      if (expired()) return undefined;
      if (!retryIf(error)) throw error;
      cause = error;
      return undefined;
    }
  }

  try {
    while (!expired()) {
      const seen = await look();
      if (seen && passes(until, seen.value))
        return { value: seen.value, elapsed: deadline.elapsed(), attempts };
      if (timeout === 0) break;
      await clock.sleep(interval, { signal }).catch(() => undefined);
    }
  } finally {
    deadline.close();
  }

  throwIfAborted(options.signal);
  const advice =
    cause === undefined
      ? "Raise the timeout if it needs longer."
      : `The last check failed: ${messageOf(cause)}`;
  throw new LongshoreError(
    "TIMEOUT",
    `Timed out after ${formatDuration(timeout)} waiting for ${subject ?? "a condition"}. ${advice}`,
    { subject, retryable: true, cause, details: { value, elapsed: deadline.elapsed(), attempts } },
  );
}

/** A promise is truthy, so an async `until` would pass every value. */
function passes<T>(until: (value: T) => unknown, value: T): boolean {
  const verdict = until(value);
  if (!(verdict instanceof Promise)) return Boolean(verdict);
  verdict.catch(() => undefined);
  throw invalidInput("waitUntil", [
    { path: "until", message: "returned a promise; await in the check instead" },
  ]);
}
