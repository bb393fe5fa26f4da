import { type ImageName, revealAll } from "@longshore/core";
import { canonicalJson, sha256 } from "@longshore/core/internal";
import {
  canonicalHost,
  hostOptions,
  type HttpClient,
  type HttpRequest,
  type HttpResponse,
  isLoopback,
  isNotTls,
  type NetworkOptions,
  statusError,
} from "@longshore/net";
import { type Authenticator, createAuthenticator } from "../auth/authenticator.js";
import {
  type CredentialsOption,
  type CredentialSource,
  isSourceList,
  toSources,
} from "../auth/credentials.js";
import type { Call } from "../events.js";

export interface EndpointRequest
  extends Pick<HttpRequest, "method" | "headers" | "body" | "responseTimeout"> {
  /** A path under the repository, such as `tags/list`, or a link that the endpoint gave. */
  path: string | URL;
  subject: string;
}

/** One repository on one server, which is the registry itself or a mirror. */
export interface Endpoint {
  readonly host: string;
  readonly isMirror: boolean;
  /** Whether it may say what tags there are, and what they point at. */
  readonly servesTags: boolean;
  /** Throws for any status but 2xx. */
  send(request: EndpointRequest, call: Call): Promise<HttpResponse>;
  /** Tries this server last for the next 30 seconds. */
  backOff(): void;
  isBackingOff(): boolean;
}

/** What the target of a push needs a token for. */
export interface Access {
  actions: "pull" | "pull,push" | "pull,delete";
  /** Another repository of the same registry, whose blobs may be mounted. */
  mountFrom?: string;
}

/**
 * Gives a name's endpoints, mirrors first, or with `access` the registry alone. `credentials` are one call's, and
 * come before the client's.
 */
export type Endpoints = (
  name: ImageName,
  credentials: CredentialsOption | undefined,
  access?: Access,
) => Endpoint[];

const MIRROR_BACKOFF = 30_000;
const MAX_LOGINS = 1000;

export function createEndpoints(
  http: HttpClient,
  options: NetworkOptions,
  sources: readonly CredentialSource[],
): Endpoints {
  const withoutTls = new Set<string>();
  const backOffUntil = new Map<string, number>();
  const logins = new Map<string, Authenticator>();
  const keyOf = createCredentialKeys();

  function authenticator(
    host: string,
    repository: string,
    credentials: CredentialsOption | undefined,
    { actions, mountFrom }: Access = { actions: "pull" },
  ): Authenticator {
    const scopes = [
      `repository:${repository}:${actions}`,
      ...(mountFrom ? [`repository:${mountFrom}:pull`] : []),
    ];
    // Calls with different credentials must never share a token.
    const key = `${host} ${scopes.join()} ${keyOf(credentials)}`;
    const target = { registry: canonicalHost(host), repository };
    const login =
      logins.get(key) ?? createAuthenticator(http, target, [...toSources(credentials), ...sources], scopes);
    logins.delete(key);
    logins.set(key, login);
    const [oldest] = logins.keys();
    if (logins.size > MAX_LOGINS && oldest) logins.delete(oldest);
    return login;
  }

  function endpoint(
    address: string,
    name: ImageName,
    credentials: CredentialsOption | undefined,
    isMirror: boolean,
    access?: Access,
  ): Endpoint {
    const [, scheme, written = "", project = ""] =
      /^(?:(https?):\/\/)?([^/]*)(?:\/v2(?=\/|$))?(.*)$/.exec(address) ?? [];
    const host = /^(index\.)?docker\.io$/i.test(written) ? "registry-1.docker.io" : written;
    const repository = [...project.split("/").filter(Boolean), name.repository].join("/");
    const plainHttp = scheme ? scheme === "http" : hostOptions(options, host).plainHttp;
    const login = authenticator(host, repository, credentials, access);

    async function send(request: EndpointRequest, call: Call): Promise<HttpResponse> {
      const { path, subject, ...rest } = request;
      const base = new URL(
        `${(plainHttp ?? withoutTls.has(host)) ? "http" : "https"}://${host}/v2/${repository}/`,
      );
      const url = new URL(path, base);
      // containerd's way of telling a mirror of several registries which one is meant.
      if (isMirror && typeof path === "string") url.searchParams.set("ns", name.registry);
      try {
        const own = url.origin === base.origin;
        const response = await (own
          ? login.send({ ...rest, url }, subject, call)
          : http.send({ ...rest, url }, call));
        if (response.status >= 300) throw await statusError(response, subject, http.clock.now());
        return response;
      } catch (error) {
        const mayDrop = plainHttp === undefined && base.protocol === "https:" && isLoopback(base);
        if (!mayDrop || !isNotTls(error, base)) throw error;
        withoutTls.add(host);
        return send(request, call);
      }
    }

    return {
      host,
      isMirror,
      servesTags: !isMirror || hostOptions(options, name.registry).tagsFromMirrors !== false,
      send,
      backOff: () => void backOffUntil.set(host, http.clock.now() + MIRROR_BACKOFF),
      isBackingOff: () => (backOffUntil.get(host) ?? -Infinity) > http.clock.now(),
    };
  }

  return (name, credentials, access) => [
    ...(access ? [] : (hostOptions(options, name.registry).mirrors ?? [])).map((mirror) =>
      endpoint(mirror, name, credentials, true),
    ),
    endpoint(name.registry, name, credentials, false, access),
  ];
}

/** Tells credentials apart: sources by their identity, and plain values by their content. */
function createCredentialKeys(): (credentials: CredentialsOption | undefined) => string {
  const ids = new WeakMap<CredentialSource, number>();
  let count = 0;
  const idOf = (source: CredentialSource) => ids.get(source) ?? ids.set(source, ++count).get(source);
  return (credentials = []) =>
    isSourceList(credentials) ? credentials.map(idOf).join() : sha256(canonicalJson(revealAll(credentials)));
}
