import type { Json, LockedState, StateStore } from "@longshore/core";
import { stateLocked, throwIfAborted } from "@longshore/core/internal";
import { lockLost } from "./errors.js";

/** State that lasts as long as the value returned, for tests and throwaway runs. */
export function memoryState(): StateStore {
  // Kept as JSON, so that nothing a caller holds is part of the store.
  const stacks = new Map<string, Map<string, string>>();
  const holders = new Map<string, string>();

  const entriesOf = (stack: string) =>
    new Map(Array.from(stacks.get(stack) ?? [], ([key, text]) => [key, JSON.parse(text) as Json]));

  function lock(stack: string, holder: string): LockedState {
    const other = holders.get(stack);
    if (other !== undefined) throw stateLocked(stack, other);
    holders.set(stack, holder);
    let released = false;
    return {
      entries: entriesOf(stack),
      lost: new AbortController().signal,
      write: (changes) =>
        promised(undefined, () => {
          if (released) throw lockLost(stack);
          const stored = stacks.get(stack) ?? new Map<string, string>();
          for (const [key, value] of changes) {
            if (value === undefined) stored.delete(key);
            else stored.set(key, JSON.stringify(value));
          }
          if (stored.size > 0) stacks.set(stack, stored);
          else stacks.delete(stack);
        }),
      release: () =>
        promised(undefined, () => {
          if (!released) holders.delete(stack);
          released = true;
        }),
    };
  }

  return {
    ephemeral: true,
    read: (stack, { signal } = {}) => promised(signal, () => entriesOf(stack)),
    lock: (stack, { holder, signal }) => promised(signal, () => lock(stack, holder)),
  };
}

function promised<T>(signal: AbortSignal | undefined, work: () => T): Promise<T> {
  return new Promise((resolve) => {
    throwIfAborted(signal);
    resolve(work());
  });
}
