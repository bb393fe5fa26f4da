import { knownAfterApply, type ResourceContext } from "@longshore/core";
import { registryCredentials, toSources } from "../auth/credentials.js";
import { clientOn, type RegistryClient } from "../client.js";
import type { RegistryCallOptions } from "../options.js";
import type { ResolvedImage } from "../remote/image.js";
import type { Runner } from "../runner.js";

/** The options for a call that a resource makes. */
export const callOptions = ({ signal, emit, extensions }: ResourceContext): RegistryCallOptions => ({
  signal,
  onEvent: emit,
  credentials: extensions(registryCredentials),
});

/** A client on a plugin's connections, whose calls also take the context's signal, listener and credentials. */
export const borrowedClient = (
  runner: Runner,
  { signal, emit, extensions }: ResourceContext,
): RegistryClient =>
  clientOn({
    run: (name, call, work) =>
      runner.run(
        name,
        {
          ...call,
          signal: call.signal ? AbortSignal.any([call.signal, signal]) : signal,
          onEvent: call.onEvent ?? emit,
          credentials: [...toSources(call.credentials), ...extensions(registryCredentials)],
        },
        work,
      ),
    close: () => Promise.resolve(),
  });

/** What a preview gives for an image that only `up` can resolve. */
export function unknownImage(): ResolvedImage {
  const unknown = knownAfterApply();
  return { name: unknown, registry: unknown, repository: unknown, digest: unknown, pinned: unknown };
}
