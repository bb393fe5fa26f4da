import { type Duration, is, isLongshoreError, parseDuration } from "@longshore/core";
import { throwIfAborted } from "@longshore/core/internal";
import { type Backoff, backoffDelay, backoffValidator } from "./backoff.js";
import { type Clock, systemClock } from "./clock.js";

/** When and how often {@link retry} tries again. */
export interface RetryOptions {
  /** The total number of attempts. Default: 5, or no limit when there is a `timeout`. */
  attempts?: number;
  /** No attempt starts later than this after the first. */
  timeout?: Duration;
  backoff?: Backoff;
  /** Whether to retry after an error. Default: all but a `LongshoreError` that is not `retryable`. */
  retryIf?: (error: unknown) => boolean;
  /** Returns the minimum delay after an error, such as a server's `Retry-After`. */
  retryAfter?: (error: unknown) => Duration | undefined;
  /** Called before each pause. */
  onRetry?: (retry: { error: unknown; attempt: number; delay: number }) => void;
  signal?: AbortSignal;
  clock?: Clock;
}

const validOptions = is.object({
  attempts: is.rule((value) => typeof value === "number" && value >= 1, "a number of at least 1"),
  timeout: is.duration,
  backoff: backoffValidator,
  retryIf: is.func,
  retryAfter: is.func,
  onRetry: is.func,
  signal: is.signal,
  clock: is.clock,
} satisfies is.Validators<RetryOptions>);

/** An error is taken as transient unless it says that it is not. */
export const isTransient = (error: unknown): boolean => !isLongshoreError(error) || error.retryable;

/** Calls `task` until it succeeds, with exponential backoff. When it gives up, it throws the last error as it is. */
export async function retry<T>(
  task: (attempt: number) => T | Promise<T>,
  options: RetryOptions = {},
): Promise<T> {
  is.throwIfInvalid("retry", [...is.func(task, "task"), ...validOptions(options, "")]);
  const { clock = systemClock, retryIf = isTransient, signal, timeout } = options;
  const attempts = options.attempts ?? (timeout === undefined ? 5 : Infinity);
  const end = clock.now() + parseDuration(timeout ?? Infinity);

  for (let attempt = 1; ; attempt++) {
    throwIfAborted(signal);
    try {
      return await task(attempt);
    } catch (error) {
      throwIfAborted(signal);
      if (attempt >= attempts || !retryIf(error)) throw error;
      const left = end - clock.now();
      const asked = parseDuration(options.retryAfter?.(error) ?? 0);
      if (left <= asked) throw error;
      const delay = Math.min(Math.max(backoffDelay(attempt, options.backoff), asked), left);
      options.onRetry?.({ error, attempt, delay });
      await clock.sleep(delay, { signal });
    }
  }
}
