import { parseDuration } from "@longshore/core";
import { manualClock, systemClock } from "@longshore/waiter";

/**
 * A clock for an operator on a real cluster. Short sleeps, such as a backoff, take real time. Those of five seconds
 * or more, such as a lease's or a grace period, end only when the test skips that much time.
 */
export function skippingClock() {
  const long = manualClock();
  let skipped = 0;
  return {
    now: () => systemClock.now() + skipped,
    sleep: (duration, options) =>
      (parseDuration(duration) < 5000 ? systemClock : long).sleep(duration, options),
    /** As after a pause of the process, the time has moved on before any sleeper wakes. */
    skip(duration) {
      skipped += parseDuration(duration);
      return long.advance(duration);
    },
  };
}
