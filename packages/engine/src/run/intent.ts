import { throwIfAborted } from "@longshore/core/internal";
import type { Run } from "./run.js";

type Edit<T> = readonly [object: T, fields: Partial<T>];

/**
 * Makes edits to a record durable before the side effect that they announce. If the side effect is then not to
 * begin, they are undone, so that nothing is left in doubt without cause. Resolves to the function that undoes
 * them, for a side effect that turns out to have done nothing.
 */
export async function storeIntent<T extends object[]>(
  { state, signal }: Pick<Run, "state" | "signal">,
  address: string,
  ...edits: { [I in keyof T]: Edit<T[I]> }
): Promise<() => void> {
  throwIfAborted(signal);
  const restores = edits.map(([object, fields]) => {
    const before = Object.fromEntries(Object.keys(fields).map((key) => [key, Reflect.get(object, key)]));
    Object.assign(object, fields);
    return () => Object.assign(object, before);
  });
  const undo = () => {
    for (const restore of restores) restore();
    state.touch(address);
  };
  state.touch(address);
  try {
    await state.commit();
    throwIfAborted(signal);
    return undo;
  } catch (error) {
    undo();
    throw error;
  }
}
