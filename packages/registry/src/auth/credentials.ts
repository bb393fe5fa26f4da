import { defineExtensionPoint, type ExtensionPoint, is, type MaybeSecret, reveal } from "@longshore/core";
import { isRecord } from "@longshore/core/internal";
import { canonicalHost } from "@longshore/net";

/** A login; a bearer token to send as it is; or a refresh token, which Docker calls an identity token. */
export type RegistryCredentials =
  { username: MaybeSecret; password: MaybeSecret } | { token: MaybeSecret } | { refreshToken: MaybeSecret };

export const credentialsValidator: is.Validator = is.rule(
  (value) =>
    isRecord(value) &&
    ["password,username", "token", "refreshToken"].includes(Object.keys(value).sort().join()) &&
    Object.values(value).every((part) => typeof reveal(part) === "string"),
  "{ username, password }, { token } or { refreshToken }, each a string or a secret()",
);

/** The repository that needs credentials. For a mirror, this is the mirror's own host and path. */
export interface CredentialRequest {
  /** The host and port in lower case. Docker Hub is always `docker.io`. */
  registry: string;
  repository: string;
  signal?: AbortSignal;
}

/** A provider of credentials. It is called only when a registry asks for them, and again for each token renewal. */
export interface CredentialSource {
  /** Identifies the source in error messages. */
  readonly name: string;
  /** Returns undefined if the source has no credentials for this registry. */
  get(request: CredentialRequest): RegistryCredentials | undefined | Promise<RegistryCredentials | undefined>;
}

/** Credentials keyed by registry, or by registry and path (`ghcr.io/acme`); or sources to ask in order. */
export type CredentialsOption = Readonly<Record<string, RegistryCredentials>> | readonly CredentialSource[];

/** The extension point through which a plugin provides registry credentials to the other plugins of its stack. */
export const registryCredentials: ExtensionPoint<CredentialSource> = /* @__PURE__ */ defineExtensionPoint(
  "longshore.registry.credentials",
);

export const isSourceList = (option: CredentialsOption): option is readonly CredentialSource[] =>
  Array.isArray(option);

export function toSources(option: CredentialsOption = []): readonly CredentialSource[] {
  if (isSourceList(option)) return option;
  return [{ name: "the credentials option", get: (request) => matchingEntries(option, request)[0]?.[1] }];
}

/** The entries whose key, as Docker, Podman or the kubelet would write it, covers a request. The closest is first. */
export function matchingEntries<T>(
  entries: Readonly<Record<string, T>>,
  request: CredentialRequest,
): [string, T][] {
  return Object.entries(entries)
    .map((entry) => ({ entry, closeness: closeness(entry[0], request) }))
    .filter((match) => match.closeness >= 0)
    .sort((a, b) => b.closeness - a.closeness)
    .map((match) => match.entry);
}

function closeness(key: string, { registry, repository }: CredentialRequest): number {
  const [host = "", ...rest] = key.replace(/^https?:\/\//i, "").split("/");
  const segments = rest.filter(Boolean);
  // "/v1/" and "/v2/" are the API's root, not a repository. Docker Desktop's "/v1/access-token" matches nothing.
  const path = /^v[12]$/.test(segments.join("/")) ? [] : segments;
  const wanted = repository.split("/");
  if (!path.every((segment, index) => segment === wanted[index])) return -1;
  if (canonicalHost(host) === registry) return path.length * 2 + 1;
  const labels = registry.split(".");
  const patterns = canonicalHost(host).split(".");
  // The last label holds the port, and a star there would give a login to every top-level domain.
  const fits = (pattern: string, index: number) =>
    index === labels.length - 1 ? pattern === labels[index] : fitsLabel(pattern, labels[index] ?? "");
  return patterns.length === labels.length && patterns.every(fits) ? path.length * 2 : -1;
}

/** As for the kubelet, a star stands for a label or for part of one: `*.gcr.io`, `*-docker.pkg.dev`. */
function fitsLabel(pattern: string, label: string): boolean {
  const star = pattern.indexOf("*");
  if (star === -1) return pattern === label;
  return label.startsWith(pattern.slice(0, star)) && label.slice(star).endsWith(pattern.slice(star + 1));
}
