import { onAbort } from "@longshore/core/internal";
import { type Backoff, backoffDelay, type Clock } from "@longshore/waiter";
import { startTimer } from "@longshore/waiter/internal";
import type { Worker } from "../reconcile/progress.js";
import { createTokenBucket } from "../token-bucket.js";

/** What a run asks for next. With neither field, the key runs again only when it is added. */
export interface Next {
  /** `retry` runs it again with backoff. `wait` and `halt` leave it until it is added, or until `after`. */
  failed?: "retry" | "wait" | "halt";
  /** Run again after this many milliseconds. */
  after?: number;
}

/** Why a key is added, from the weakest reason to the strongest. */
const TRIGGERS = [
  // Nothing is known to have changed, so it runs with low priority and does not shorten a backoff.
  "resync",
  // Shortens a backoff.
  "child",
  // Also ends a halt.
  "dependency",
  // Runs at once, and resets the backoff.
  "metadata",
  // Also cancels the run in flight.
  "spec",
] as const;

export type Trigger = (typeof TRIGGERS)[number];

const isAtLeast = (trigger: Trigger, other: Trigger) => TRIGGERS.indexOf(trigger) >= TRIGGERS.indexOf(other);

/** The limit on all retries together, which is client-go's. A retry that succeeds does not count. */
const RETRY_RATE = { burst: 100, interval: 100 };

/** The least time between failing runs that changes trigger, so that a run cannot spin on the changes that it causes. */
const EARLY_RETRY: Backoff = { initial: 500, max: 10_000, jitter: 0 };

export interface QueueMetrics {
  added(): void;
  retried(): void;
  started(waited: number): void;
}

export interface WorkQueueOptions {
  /** Must not reject. */
  run: (key: string, signal: AbortSignal, worker: Worker) => Promise<Next>;
  concurrency: number;
  backoff: Backoff;
  clock: Clock;
  metrics?: QueueMetrics;
}

/**
 * A rate-limited priority queue that never runs one key twice at once. Additions that pile up collapse into one run.
 * Changes go before resyncs and retries, which take turns and leave a quarter of the workers free.
 */
export interface WorkQueue {
  /** `reason` is given to a run that this cancels. */
  add(key: string, trigger: Trigger, reason?: string): void;
  /** Forgets the key. A run in flight goes on to its end. */
  remove(key: string): void;
  /** How many keys wait for a worker, how many have one, and how many runs have released theirs. */
  counts(): { depth: number; active: number; waiting: number };
  /** Starts nothing more, and resolves when the runs in flight have ended. */
  drain(): Promise<void>;
  cancel(reason: unknown): void;
}

type Priority = "high" | "low" | "retry";

interface Item {
  key: string;
  /** Set while its last run has failed. `early` counts the runs in a row that changes brought forward. */
  failure?: { count: number; early: number; at: number; halted: boolean };
  /** The strongest trigger since the run in flight began. */
  dirty?: Trigger;
  removed?: boolean;
  run?: AbortController;
  timer?: { at: number; cancel: () => void };
}

export function createWorkQueue({ run, concurrency, backoff, clock, metrics }: WorkQueueOptions): WorkQueue {
  const items = new Map<string, Item>();
  /** Who waits for a worker, in the order of arrival, and what to call when there is one. */
  const lanes: Record<Priority, Map<Item, () => void>> = {
    high: new Map(),
    low: new Map(),
    retry: new Map(),
  };
  const workers = new Map<Item, Priority>();
  const inFlight = new Set<Promise<void>>();
  const retries = createTokenBucket(clock, RETRY_RATE);
  const lowPriorityWorkers = Math.max(1, Math.floor(concurrency * 0.75));
  let cancelRetryTimer: (() => void) | undefined;
  let retriedLast = false;
  let draining = false;

  function nextLane(): Priority | undefined {
    if (workers.size >= concurrency) return undefined;
    if (lanes.high.size > 0) return "high";
    if ([...workers.values()].filter((priority) => priority !== "high").length >= lowPriorityWorkers)
      return undefined;
    if (retriedLast && lanes.low.size > 0) return "low";
    if (lanes.retry.size > 0) {
      if (retries.take()) return "retry";
      cancelRetryTimer ??= startTimer(clock, retries.delay(), () => {
        cancelRetryTimer = undefined;
        dispatch();
      });
    }
    return lanes.low.size > 0 ? "low" : undefined;
  }

  function dispatch(): void {
    for (let priority = nextLane(); priority; priority = nextLane()) {
      const [item, begin] = lanes[priority].entries().next().value as [Item, () => void];
      lanes[priority].delete(item);
      workers.set(item, priority);
      if (priority !== "high") retriedLast = priority === "retry";
      begin();
    }
  }

  function unschedule(item: Item): void {
    item.timer?.cancel();
    item.timer = undefined;
    for (const lane of Object.values(lanes)) lane.delete(item);
  }

  function enqueue(item: Item, priority: Priority): void {
    if (lanes.high.has(item) || lanes[priority].has(item)) return;
    unschedule(item);
    const since = clock.now();
    metrics?.added();
    lanes[priority].set(item, () => {
      metrics?.started(clock.now() - since);
      start(item, priority);
    });
    dispatch();
  }

  function enqueueAfter(item: Item, priority: Priority, delay: number): void {
    if (delay === Infinity) return;
    unschedule(item);
    item.timer = { at: clock.now() + delay, cancel: startTimer(clock, delay, () => enqueue(item, priority)) };
  }

  function start(item: Item, priority: Priority): void {
    const { signal } = (item.run = new AbortController());
    item.dirty = undefined;
    const worker = createWorker(item, signal);
    const work = Promise.resolve()
      .then(() => run(item.key, signal, worker))
      .then((next) => {
        worker.close();
        inFlight.delete(work);
        item.run = undefined;
        if (priority === "retry" && !next.failed) retries.refund();
        if (priority === "retry" && item.failure) item.failure.early = 0;
        finish(item, next);
        dispatch();
      });
    inFlight.add(work);
  }

  function createWorker(item: Item, signal: AbortSignal): Worker & { close(): void } {
    let resuming: { done: Promise<void>; resolve: () => void } | undefined;
    let closed = false;
    function stopResuming(): void {
      unschedule(item);
      resuming?.resolve();
      resuming = undefined;
    }
    // A cancelled run only has to wind up, and what supersedes it must not wait for that.
    const unsubscribe = onAbort(signal, stopResuming);

    return {
      release() {
        if (closed) return;
        stopResuming();
        workers.delete(item);
        dispatch();
      },
      acquire(priority) {
        if (closed || signal.aborted || workers.has(item)) return Promise.resolve();
        if (resuming) return resuming.done;
        let resolve!: () => void;
        const done = new Promise<void>((given) => (resolve = given));
        resuming = { done, resolve };
        lanes[priority].set(item, stopResuming);
        dispatch();
        return done;
      },
      close() {
        closed = true;
        unsubscribe();
        stopResuming();
        workers.delete(item);
      },
    };
  }

  function finish(item: Item, { failed, after = Infinity }: Next): void {
    if (item.removed || draining) return void items.delete(item.key);
    const { count = 0, early = 0 } = item.failure ?? {};
    item.failure = failed && { count: count + 1, early, at: clock.now(), halted: failed === "halt" };
    if (failed === "retry") {
      metrics?.retried();
      enqueueAfter(item, "retry", backoffDelay(count + 1, backoff));
    } else enqueueAfter(item, "low", after);

    if (item.dirty) schedule(item, item.dirty);
    else if (!item.failure && !item.timer) items.delete(item.key);
  }

  function schedule(item: Item, trigger: Trigger): void {
    if (isAtLeast(trigger, "metadata")) item.failure = undefined;
    const { failure } = item;
    if (!failure) return enqueue(item, trigger === "resync" ? "low" : "high");
    if (!isAtLeast(trigger, failure.halted ? "dependency" : "child") || lanes.low.has(item)) return;

    const at = failure.at + backoffDelay(failure.early + 1, EARLY_RETRY);
    if (item.timer && item.timer.at <= at) return;
    // After a quiet spell, the next change is acted on quickly again.
    failure.early = clock.now() - failure.at > 60_000 ? 0 : failure.early + 1;
    if (at <= clock.now()) return enqueue(item, "low");
    enqueueAfter(item, "low", at - clock.now());
  }

  return {
    add(key, trigger, reason = "the object has changed") {
      if (draining) return;
      const item = items.get(key) ?? { key };
      items.set(key, item);
      item.removed = false;
      if (!item.run) return schedule(item, trigger);
      if (!item.dirty || isAtLeast(trigger, item.dirty)) item.dirty = trigger;
      if (trigger === "spec") item.run.abort(reason);
    },
    remove(key) {
      const item = items.get(key);
      if (!item) return;
      item.removed = true;
      // A running item stays, so that a new object of the same name waits for it.
      if (item.run) return;
      unschedule(item);
      items.delete(key);
    },
    counts: () => ({
      depth: lanes.high.size + lanes.low.size + lanes.retry.size,
      active: workers.size,
      waiting: inFlight.size - workers.size,
    }),
    async drain() {
      draining = true;
      cancelRetryTimer?.();
      for (const item of items.values()) if (!item.run) unschedule(item);
      await Promise.all(inFlight);
    },
    cancel(reason) {
      for (const item of items.values()) item.run?.abort(reason);
    },
  };
}
