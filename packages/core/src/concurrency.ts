import { abortError, invalidInput, throwIfAborted } from "./error.js";
import { onAbort } from "./signals.js";

/** Runs a task once a slot is free. An abort takes a task that is still waiting out of the queue. */
export type Limiter = <T>(task: () => Promise<T>, signal?: AbortSignal) => Promise<T>;

/** Lets `concurrency` tasks run at once, first come first served. */
export function createLimiter(concurrency: number): Limiter {
  checkConcurrency(concurrency);
  const waiting = new Set<() => void>();
  // One live iterator: a Set's iterator sees later additions, and never rescans what was deleted.
  let queue = waiting.values();
  let running = 0;

  const turn = (signal: AbortSignal | undefined) =>
    new Promise<void>((resolve, reject) => {
      const start = () => {
        stop();
        resolve();
      };
      if (waiting.size === 0) queue = waiting.values();
      waiting.add(start);
      const stop = onAbort(signal, () => {
        waiting.delete(start);
        if (signal) reject(abortError(signal));
      });
    });

  return async (task, signal) => {
    throwIfAborted(signal);
    if (running < concurrency) running++;
    else await turn(signal);
    try {
      return await task();
    } finally {
      const next = waiting.size > 0 ? queue.next().value : undefined;
      if (next) {
        waiting.delete(next);
        next();
      } else running--;
    }
  };
}

/**
 * Maps `items` in order with bounded concurrency. After a failure it starts nothing more, waits for what
 * is in flight, and then throws the first failure, so that no work outlives the call.
 */
export async function mapConcurrent<T, R>(
  items: readonly T[],
  concurrency: number,
  task: (item: T, index: number) => Promise<R>,
): Promise<R[]> {
  checkConcurrency(concurrency);
  const results = new Array<R>(items.length);
  const failures: unknown[] = [];
  const queue = items.entries();
  const work = async () => {
    for (const [index, item] of queue) {
      if (failures.length > 0) return;
      try {
        results[index] = await task(item, index);
      } catch (error) {
        failures.push(error);
      }
    }
  };
  await Promise.all(Array.from({ length: Math.min(concurrency, items.length) }, work));
  if (failures.length > 0) throw failures[0];
  return results;
}

function checkConcurrency(concurrency: number): void {
  if (concurrency >= 1 && (Number.isInteger(concurrency) || concurrency === Infinity)) return;
  throw invalidInput("concurrency", [
    { path: "", message: `expected a positive integer, got ${concurrency}` },
  ]);
}
