import type { HostOptions, NetworkOptions } from "./options.js";

const hubAliases = new Set([
  "docker.io",
  "index.docker.io",
  "registry-1.docker.io",
  "registry.hub.docker.com",
]);

/** The canonical form of a host and port, for use as a key. */
export function canonicalHost(host: string): string {
  const lower = host.toLowerCase().replace(/:443$/, "");
  return hubAliases.has(lower) ? "docker.io" : lower;
}

export function hostOptions(options: NetworkOptions, host: string): HostOptions {
  const wanted = canonicalHost(host);
  return Object.entries(options.hosts ?? {}).find(([key]) => canonicalHost(key) === wanted)?.[1] ?? {};
}

// URL has already rewritten other notations of an address, such as 0x7f.1, into these.
export function isLoopback({ hostname }: URL): boolean {
  return /^(localhost\.?|127(\.\d+){3}|\[::1\])$/.test(hostname);
}

function isMachineLocal(url: URL): boolean {
  const local =
    /^(0\.0\.0\.0|169\.254\.\d+\.\d+|\[::\]|\[fe[89ab].:.*|\[::ffff:(7f..|a9fe|0):.*|.*\.localhost\.?)$/;
  return isLoopback(url) || local.test(url.hostname);
}

/**
 * Why the server at `from` may not send the client to `to`, by a redirect, a token realm or a layer's URL.
 * Private networks are allowed, since that is where a company's token service and storage are.
 */
export function whyUnsafeTarget(from: URL, to: URL, options: NetworkOptions): string | undefined {
  if (to.protocol !== "https:" && to.protocol !== "http:") return "it is not an HTTP address";
  if (to.origin === from.origin) return undefined;
  const chosen = hostOptions(options, to.host);
  const nearby = to.hostname === from.hostname || (isLoopback(from) && isLoopback(to));
  if (isMachineLocal(to) && !nearby && Object.keys(chosen).length === 0) {
    return `it is local to this machine. To allow that, give settings for "${to.host}" in hosts`;
  }
  const plain = chosen.plainHttp ?? (nearby && (from.protocol === "http:" || isLoopback(to)));
  if (to.protocol === "https:" || plain) return undefined;
  return `it is plain HTTP. To allow that, set hosts["${to.host}"].plainHttp`;
}

/** A URL for messages: without a password, and without the query, which is the signature of a signed URL. */
export function showUrl(url: URL): string {
  return `${url.protocol}//${url.host}${url.pathname}`;
}

const defaultPorts: Record<string, number | undefined> = { "http:": 80, "https:": 443, "socks5:": 1080 };

/** The host and port of a URL, as `net.connect` takes them. */
export function endpoint({ hostname, port, protocol }: URL): { host: string; port: number } {
  return { host: hostname.replace(/^\[|\]$/g, ""), port: Number(port || defaultPorts[protocol]) };
}
