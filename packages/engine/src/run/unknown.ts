import { isLongshoreError, isPlainObject, isSecret, LongshoreError } from "@longshore/core";

/** Stands in for an output in a preview. Reading what `planned` lacks calls `onUnknown` and ends that branch. */
export function plannedOutput(address: string, planned: unknown, onUnknown: () => void): unknown {
  if (planned !== undefined && (isSecret(planned) || !isPlainObject(planned))) return planned;
  const known = { ...planned } as Record<string | symbol, unknown>;
  const has = (key: string | symbol) => Object.hasOwn(known, key) && known[key] !== undefined;

  function unknown(key?: string | symbol): never {
    onUnknown();
    const what = typeof key === "string" ? `"${key}" of ${address}` : `The whole output of ${address}`;
    throw new LongshoreError(
      "STACK_OUTPUT_UNKNOWN",
      `${what} is not known until it has been applied, so this branch of the preview ends here. Let this error pass, and keep no output from one run for the next.`,
      { subject: address },
    );
  }

  // `await` looks for `then`, and tests of a value's type look for symbols. Neither is reading an output.
  const isProbe = (key: string | symbol) =>
    key === "then" || (typeof key === "symbol" && key !== Symbol.toPrimitive && key !== Symbol.iterator);

  return new Proxy(known, {
    get: (_, key) => (has(key) ? known[key] : isProbe(key) ? undefined : unknown(key)),
    has: (_, key) => has(key) || (!isProbe(key) && unknown(key)),
    getOwnPropertyDescriptor: (_, key) =>
      has(key) ? Object.getOwnPropertyDescriptor(known, key) : unknown(key),
    ownKeys: () => unknown(),
  });
}

/** Whether `error` is, or was caused by, the reading of an unknown output. */
export function isUnknownOutput(error: unknown): boolean {
  const chain = new Set([error]);
  for (const link of chain) if (link instanceof Error) chain.add(link.cause);
  return [...chain].some((link) => isLongshoreError(link, "STACK_OUTPUT_UNKNOWN"));
}
