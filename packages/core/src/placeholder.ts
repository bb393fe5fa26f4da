import { markerTest } from "./secret-search.js";
import { isSecret } from "./secret.js";
import { isPlainObject } from "./values.js";

// It ends in an invisible word joiner, so that the same words in a user's data are not taken for it.
const PLACEHOLDER = "(known after apply)\u2060";
const holdsMarker = /* @__PURE__ */ markerTest(PLACEHOLDER);

/** Stands in a preview for a string that only `up` can know. It is an ordinary string, so it survives template strings. */
export const knownAfterApply = (): string => PLACEHOLDER;

/** Whether {@link knownAfterApply} went into a string, or into any string of a tree, secrets included. */
export function holdsPlaceholder(tree: unknown): boolean {
  const items = new Set([tree]);
  for (const item of items) {
    if (holdsMarker(item)) return true;
    if (isSecret(item)) items.add(item.reveal());
    else if (Array.isArray(item) || isPlainObject(item))
      for (const child of Object.entries(item).flat()) items.add(child);
  }
  return false;
}
