import { knownAfterApply, type ResourceContext } from "@longshore/core";
import { registryCredentials } from "../auth/credentials.js";
import type { RegistryCallOptions } from "../options.js";
import type { ResolvedImage } from "../remote/image.js";

/** The options for a call that a resource makes. */
export const callOptions = ({ signal, emit, extensions }: ResourceContext): RegistryCallOptions => ({
  signal,
  onEvent: emit,
  credentials: extensions(registryCredentials),
});

/** What a preview gives for an image that only `up` can resolve. */
export function unknownImage(): ResolvedImage {
  const unknown = knownAfterApply();
  return { name: unknown, registry: unknown, repository: unknown, digest: unknown, pinned: unknown };
}
