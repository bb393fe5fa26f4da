import type { MaybePromise } from "../go/func.js";

/** A module that loads when a chart first needs it, and is at hand without waiting from then on. */
export function lazy<T>(load: () => Promise<T>): () => MaybePromise<T> {
  let loaded: T | undefined;
  return () => loaded ?? load().then((module) => (loaded = module));
}
