import { Bytes, entriesOf, itemsOf, type Value } from "./value.js";

/** The longest string that a template may make, and the most that all of a chart's templates may print. */
export const MAX_BYTES = 64 * 1024 * 1024;
/** The longest list that a template may make, and the most values that it may print or encode at once. */
export const MAX_ITEMS = 2_000_000;
const MAX_VALUE_DEPTH = 1000;

/** A chart asked for more than any real one needs. Functions that swallow Go's errors let this one through. */
export class LimitError extends Error {}

/** Something that Helm can do and this renderer cannot. */
export class UnsupportedError extends Error {}

/** Refuses a string before it is made. */
export function checkBytes(length: number): void {
  if (length > MAX_BYTES) throw new LimitError(`more than ${MAX_BYTES / 1024 / 1024} MiB of text`);
}

/** Refuses a list before it is made. */
export function checkItems(length: number): void {
  if (length > MAX_ITEMS) throw new LimitError(`more than ${MAX_ITEMS} items`);
}

/**
 * Refuses a value that is too large to print or encode. A few steps can build one, since a list may hold another
 * list twice, and `set` can put a map inside itself. Returns the steps that encoding it counts for.
 */
export function checkTree(root: Value): number {
  let items = 0;
  let bytes = 0;
  const visit = (value: Value, depth: number): void => {
    checkItems(++items);
    bytes += depth; // Stands for indentation.
    if (typeof value === "string") bytes += value.length;
    else if (value instanceof Bytes) bytes += value.data.length;
    else if (typeof value === "object") {
      if (depth > MAX_VALUE_DEPTH)
        throw new LimitError("a value that contains itself or is nested too deeply");
      entriesOf(value)?.forEach((item, key) => {
        bytes += key.length;
        visit(item, depth + 1);
      });
      for (const item of itemsOf(value) ?? []) visit(item, depth + 1);
    }
  };
  visit(root, 0);
  checkBytes(bytes);
  return items + bytes / 8;
}

/** Runs `attempt` for a function that turns Go's error into a result. */
export function recover<T>(attempt: () => T, fallback: (message: string) => T): T {
  try {
    return attempt();
  } catch (error) {
    // A RangeError is JavaScript's own limit on the stack or on a string.
    if (error instanceof LimitError || error instanceof UnsupportedError || error instanceof RangeError)
      throw error;
    return fallback((error as Error).message);
  }
}
