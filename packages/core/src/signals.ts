import { abortError } from "./error.js";

interface Fanout {
  listeners: Set<() => void>;
  fire: () => void;
}

const fanouts = new WeakMap<AbortSignal, Fanout>();

/**
 * Calls `listener` when the signal fires, or at once if it has. Returns the function that unsubscribes.
 * Thousands of calls share one native listener, which avoids Node's leak warning and its linear removal.
 */
export function onAbort(signal: AbortSignal | undefined, listener: () => void): () => void {
  if (signal?.aborted) listener();
  if (!signal || signal.aborted) return () => undefined;

  const { listeners, fire } = fanouts.get(signal) ?? openFanout(signal);
  const own = () => listener();
  listeners.add(own);
  return () => {
    if (!listeners.delete(own) || listeners.size > 0) return;
    signal.removeEventListener("abort", fire);
    fanouts.delete(signal);
  };
}

function openFanout(signal: AbortSignal): Fanout {
  const listeners = new Set<() => void>();
  const fanout = { listeners, fire: () => listeners.forEach((listener) => listener()) };
  signal.addEventListener("abort", fanout.fire, { once: true });
  fanouts.set(signal, fanout);
  return fanout;
}

/** A controller that also fires when one of its parents does. */
export interface LinkedAbort {
  readonly signal: AbortSignal;
  readonly abort: (reason?: unknown) => void;
  /** Lets go of the parents. Call it when the work is over. */
  readonly release: () => void;
}

/** Use this, not `AbortSignal.any`, which on Node 20 leaks from a long-lived parent. */
export function linkAbort(...parents: (AbortSignal | undefined)[]): LinkedAbort {
  const controller = new AbortController();
  const stops = parents.map((parent) => onAbort(parent, () => controller.abort(parent?.reason)));
  return {
    signal: controller.signal,
    abort: (reason) => controller.abort(reason),
    release: () => stops.forEach((stop) => stop()),
  };
}

/** Settles as `work` does, or rejects as soon as the signal fires. The work itself is not stopped. */
export function abortable<T>(work: Promise<T>, signal: AbortSignal | undefined): Promise<T> {
  if (!signal) return work;
  return new Promise((resolve, reject) => {
    const stop = onAbort(signal, () => reject(abortError(signal)));
    void work.then(resolve, reject).finally(stop);
  });
}
