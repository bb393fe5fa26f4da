import type { Json } from "@longshore/core";

/**
 * Where a render gets what is in neither the chart nor its values.
 *
 * | Kind         | Key                                                   | Value                           |
 * | ------------ | ----------------------------------------------------- | ------------------------------- |
 * | `random`     | A digest of the file, the call sites and `range` keys | A string: text, a key or a salt |
 * | `clock`      | The same                                              | An ISO 8601 time                |
 * | `capability` | `kubeVersion`, `apiVersions` or `has:apps/v1`         | What the template read          |
 * | `lookup`     | The JSON of `[apiVersion, kind, namespace, name]`     | The object or list, or `null`   |
 */
export type DrawKind = "random" | "clock" | "capability" | "lookup";

/**
 * The one way in for randomness, the clock, capabilities and `lookup`. To record a render, store what `produce`
 * gives under `kind` and `key`. To replay it, return that instead. A `capability` must be returned synchronously.
 *
 * Only entropy is drawn, never a result. So a replayed `htpasswd` or certificate is the same for the same
 * arguments, and still changes with them.
 */
export type Draw = <T extends Json>(
  kind: DrawKind,
  key: string,
  produce: () => T | Promise<T>,
) => T | Promise<T>;

/** Records and replays nothing. */
export const drawFresh: Draw = (_kind, _key, produce) => produce();
