// File locks use the system's time whatever `Clock` the caller has, since other processes compare it with theirs.
import { isKnownDead, type ProcessIdentity } from "./process.js";

const DEFAULT_EXPIRY = 30_000;

/** A `dead` holder's process has ended. An `expired` one may only be paused, so whoever takes over must fence it. */
export type HolderState = "alive" | "dead" | "expired";

/** `renewedAt` is the time of the last heartbeat, and `expiry` how many milliseconds that lasts. */
export function holderState(lock: {
  process: ProcessIdentity | undefined;
  renewedAt: number;
  expiry?: number;
}): HolderState {
  const { process, renewedAt, expiry = DEFAULT_EXPIRY } = lock;
  if (process && isKnownDead(process)) return "dead";
  // A time far in the future, as after the clock was set back, must not hold the lock until then.
  return Math.abs(Date.now() - renewedAt) >= expiry ? "expired" : "alive";
}

/** Calls `renew` several times within each expiry, until the returned function is called. Failures are ignored. */
export function startHeartbeat(renew: (now: Date) => Promise<unknown>, expiry = DEFAULT_EXPIRY): () => void {
  const beat = () => void renew(new Date()).catch(() => undefined);
  const timer = setInterval(beat, Math.min(expiry / 3, 5000)).unref();
  return () => clearInterval(timer);
}
