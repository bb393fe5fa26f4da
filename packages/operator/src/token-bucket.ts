import type { Clock } from "@longshore/waiter";

/** A rate limiter that allows `burst` at once, and then one every `interval` milliseconds. */
export function createTokenBucket(clock: Clock, { burst, interval }: { burst: number; interval: number }) {
  let fullAt = -Infinity;
  const delay = () => Math.max(0, fullAt - clock.now() - (burst - 1) * interval);
  return {
    /** The time until a token is available. */
    delay,
    take(): boolean {
      if (delay() > 0) return false;
      fullAt = Math.max(fullAt, clock.now()) + interval;
      return true;
    },
    refund: () => void (fullAt -= interval),
  };
}
