import { type Duration, is, parseDuration } from "@longshore/core";

/** Exponential backoff with jitter. */
export interface Backoff {
  /** The first pause. Default: 200 ms. */
  initial?: Duration;
  /** The longest pause. Default: 30 s. */
  max?: Duration;
  /** What each pause is multiplied by. Default: 2. */
  factor?: number;
  /** The share of a pause, from 0 to 1, that may be taken off at random. Default: 0.25. */
  jitter?: number;
}

/** For every package that takes a {@link Backoff}. */
export const backoffValidator = is.object({
  initial: is.duration,
  max: is.duration,
  factor: is.rule((value) => typeof value === "number" && value >= 1, "a number of at least 1"),
  jitter: is.rule((value) => typeof value === "number" && value >= 0 && value <= 1, "a number from 0 to 1"),
} satisfies is.Validators<Backoff>);

/** The pause in milliseconds after a number of failures in a row, counted from 1. */
export function backoffDelay(failures: number, backoff: Backoff = {}): number {
  is.assert("backoffDelay", backoff, backoffValidator);
  const { initial = 200, max = 30_000, factor = 2, jitter = 0.25 } = backoff;
  const growth = Math.min(factor ** (failures - 1), Number.MAX_SAFE_INTEGER);
  return Math.min(parseDuration(initial) * growth, parseDuration(max)) * (1 - jitter * Math.random());
}
