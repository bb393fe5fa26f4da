import { type Duration, parseDuration } from "@longshore/core";
import { abortError, linkAbort, onAbort } from "@longshore/core/internal";

/** Tells the time and sleeps, so that a test can replace both. */
export interface Clock {
  /** Milliseconds since the epoch. It never goes backwards, even if the machine's time is set back. */
  now(): number;
  /** Rejects as soon as the signal fires. */
  sleep(duration: Duration, options?: { signal?: AbortSignal }): Promise<void>;
}

/** Starts a timer, and returns the function that cancels it. */
export type Timer = (milliseconds: number, wake: () => void) => () => void;

/** A clock's `sleep`, given its timer. */
export function sleepOn(timer: Timer): Clock["sleep"] {
  return (duration, { signal } = {}) =>
    new Promise((resolve, reject) => {
      const cancel = timer(parseDuration(duration), () => {
        stop();
        resolve();
      });
      const stop = onAbort(signal, () => {
        cancel();
        if (signal) reject(abortError(signal));
      });
    });
}

// setTimeout fires at once when given more than this.
const LONGEST_TIMEOUT = 2 ** 31 - 1;

const systemTimer: Timer = (milliseconds, wake) => {
  const end = performance.now() + milliseconds;
  // Node's timers round, and can fire a millisecond early.
  const arm = (left: number) => setTimeout(fire, Math.min(Math.ceil(left), LONGEST_TIMEOUT));
  const fire = () => {
    const left = end - performance.now();
    if (left > 0) timeout = arm(left);
    else wake();
  };
  let timeout: NodeJS.Timeout = arm(milliseconds);
  return () => clearTimeout(timeout);
};

const systemSleep = /* @__PURE__ */ sleepOn(systemTimer);

/** Real time: the machine's time at start-up, plus what the monotonic clock has counted since. */
export const systemClock: Clock = {
  now: () => performance.timeOrigin + performance.now(),
  sleep: systemSleep,
};

/** A timer, given a clock's `sleep`. */
function timerOn(clock: Clock): Timer {
  return (milliseconds, wake) => {
    const { signal, abort } = linkAbort();
    clock.sleep(milliseconds, { signal }).then(
      () => signal.aborted || wake(),
      () => undefined,
    );
    return () => abort("the timer was cancelled");
  };
}

/** `setTimeout` on any clock. It never fires once the signal has, or once the function returned has been called. */
export function startTimer(
  clock: Clock,
  duration: Duration,
  fire: () => void,
  parent?: AbortSignal,
): () => void {
  // Nearly every timer is cancelled, and cancelling a sleep costs a signal, an event and an error.
  const timer = clock.sleep === systemSleep ? systemTimer : timerOn(clock);
  const cancel = timer(parseDuration(duration), () => {
    release();
    fire();
  });
  const release = onAbort(parent, cancel);
  return () => {
    release();
    cancel();
  };
}
