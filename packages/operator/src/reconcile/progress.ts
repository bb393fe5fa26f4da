import type { LongshoreEvent, Plugin } from "@longshore/core";
import type { StackEvent } from "@longshore/engine";
import type { LiveObject } from "@longshore/kube";
import type { Clock } from "@longshore/waiter";
import { startTimer } from "@longshore/waiter/internal";
import { conditionsOf, statusOf } from "../status/status.js";

/** One run's share of the controller's concurrency. */
export interface Worker {
  /** Lets another object have the worker, while this run only waits. */
  release(): void;
  /** Resolves when the run has a worker again, or is cancelled. */
  acquire(priority: "high" | "low"): Promise<void>;
}

/** Follows what a run is doing, for its status and for its worker. */
export interface Progress {
  /** Wraps each change of the stack. */
  around: NonNullable<Plugin["around"]>;
  onEvent(event: StackEvent): void;
  /** Runs a wait of the program's own. */
  waiting<T>(what: string, wait: () => Promise<T>): Promise<T>;
  stop(): void;
}

/** A change of a resource, or a wait of the program's own, that is in flight. */
interface Activity {
  /** Once it has begun to wait, it needs no worker until it ends. */
  waits: boolean;
  /** A message for each thing that it still waits for. */
  pending: Map<string, string>;
  /** It has warned, such as of a stuck rollout, which says more than what is pending. */
  warned?: boolean;
}

/** A run that ends sooner writes its status only once. Later updates are this far apart too. */
const STATUS_DELAY = 1000;

/**
 * Releases the worker whenever all that is in flight is waiting. Calls `show` with what is worth a status update:
 * that the run is taking a while, what it waits for, and each warning. A run that changes nothing shows nothing.
 */
export function followProgress(
  object: LiveObject,
  clock: Clock,
  worker: Worker,
  show: (message: string) => void,
): Progress {
  const ready = conditionsOf(statusOf(object)).find(({ type }) => type === "Ready");
  const isRerun = ready !== undefined && ready.observedGeneration === object.metadata.generation;
  const activities = new Map<unknown, Activity>();
  // The cause of the last failure says more than that it is being retried.
  let announced = isRerun && ready.status !== "True";
  let doing = "Running the program.";
  let cancelTimer: (() => void) | undefined;
  let stopped = false;

  function showSoon(): void {
    announced = true;
    if (stopped) return;
    cancelTimer ??= startTimer(clock, STATUS_DELAY, () => {
      cancelTimer = undefined;
      const all = [...activities.values()];
      if (all.some(({ warned }) => warned)) return;
      const [first, ...more] = all.flatMap(({ pending }) => [...pending.values()]);
      show(first === undefined ? doing : first + (more.length > 0 ? ` (and ${more.length} more)` : ""));
    });
  }
  if (!isRerun) showSoon();

  const onlyWaits = () => activities.size > 0 && [...activities.values()].every(({ waits }) => waits);

  async function adjustWorker(priority: "high" | "low"): Promise<void> {
    if (onlyWaits()) worker.release();
    else await worker.acquire(priority);
  }

  async function during<T>(key: unknown, activity: Activity, task: () => Promise<T>): Promise<T> {
    activities.set(key, activity);
    // A thousand waits that time out together must not delay a healthy object.
    let priority: "high" | "low" = "low";
    try {
      await adjustWorker("high");
      const result = await task();
      priority = "high";
      return result;
    } finally {
      activities.delete(key);
      if (activity.waits && !activity.warned) showSoon();
      await adjustWorker(priority);
    }
  }

  function onResourceEvent(activity: Activity, { type, subject, message }: LongshoreEvent): void {
    if (type === "kube.ready") activity.pending.delete(subject);
    else if (type === "kube.pending" || type === "kube.stuck") {
      activity.pending.set(subject, message);
      activity.waits = true;
      if (onlyWaits()) worker.release();
    } else return;
    if (activity.waits) showSoon();
  }

  return {
    around: ({ address }, next) => during(address, { waits: false, pending: new Map() }, next),

    waiting(what, wait) {
      showSoon();
      return during(Symbol(what), { waits: true, pending: new Map([[what, `Waiting for ${what}.`]]) }, wait);
    },

    onEvent(event) {
      // A resource may go on emitting after its run, and must not overwrite the final status.
      if (stopped) return;
      if (event.type === "stack.started") {
        doing = event.message;
        if (!announced) showSoon();
      }
      if (event.type !== "stack.progress") return;
      const activity = activities.get(event.subject);
      if (activity) onResourceEvent(activity, event.event);
      if (event.level !== "warning") return;
      if (activity?.waits) activity.warned = true;
      cancelTimer?.();
      cancelTimer = undefined;
      show(event.message);
    },

    stop() {
      stopped = true;
      cancelTimer?.();
    },
  };
}
