import { BlockList, isIP } from "node:net";
import { unescape } from "node:querystring";
import { domainToASCII } from "node:url";
import { reveal } from "@longshore/core";
import { endpoint, isLoopback } from "./hosts.js";
import type { NetworkOptions } from "./options.js";

/** A proxy's URL is invalid, or the proxy opened no tunnel. The message never contains its password. */
export class ProxyError extends Error {
  override name = "ProxyError";
  /** The status with which an HTTP proxy refused the tunnel. */
  readonly status: number | undefined;

  constructor(message: string, options: ErrorOptions & { status?: number } = {}) {
    super(message, options);
    this.status = options.status;
  }
}

/**
 * The proxy for a URL, by the rules of Go's `http.ProxyFromEnvironment`, which kubectl, helm and crane follow.
 * Throws a `ProxyError` if that proxy's URL is invalid.
 */
export function proxyFor(
  url: URL,
  options: Pick<NetworkOptions, "proxy" | "noProxy" | "env">,
): URL | undefined {
  const { env = process.env } = options;
  const variable = (name: string) => env[name] || env[name.toLowerCase()];
  const address =
    options.proxy ?? (!isLoopback(url) && variable(url.protocol === "https:" ? "HTTPS_PROXY" : "HTTP_PROXY"));
  if (!address) return undefined;
  const noProxy = (options.noProxy ?? variable("NO_PROXY") ?? "").toLowerCase().split(",");
  return noProxy.some((entry) => matches(entry.trim(), url)) ? undefined : parseProxy(reveal(address));
}

function parseProxy(address: string): URL {
  const url = (address.includes("://") ? address : `http://${address}`).replace(/^socks5h:/i, "socks5:");
  if (/^(https?|socks5):/i.test(url) && URL.canParse(url)) return new URL(url);
  throw new ProxyError("The proxy must be an http://, https:// or socks5:// URL.");
}

/** Whether an entry of `NO_PROXY` matches: `*`, a CIDR range, or an address or a domain with an optional port. */
function matches(entry: string, url: URL): boolean {
  if (entry === "*") return true;
  const { host, port } = endpoint(url);
  const [base = "", bits] = entry.split("/");
  if (isIP(base)) return inSubnet(host, base, bits);

  const [, name = "", onlyPort] = /^\[?(.*?)\]?(?::(\d+))?$/.exec(entry) ?? [];
  if (name === "" || (onlyPort && Number(onlyPort) !== port)) return false;
  if (isIP(name) || isIP(host)) return inSubnet(host, name, undefined);
  // A leading dot matches subdomains only.
  const domain = name.replace(/^\*?\./, "");
  const ascii = domainToASCII(domain) || domain;
  return host.endsWith(`.${ascii}`) || (host === ascii && domain === name);
}

function inSubnet(address: string, base: string, bits: string | undefined): boolean {
  if (!isIP(address) || !isIP(base)) return false;
  const family = (ip: string) => (isIP(ip) === 4 ? "ipv4" : "ipv6");
  const width = isIP(base) === 4 ? 32 : 128;
  if (bits !== undefined && !(/^\d+$/.test(bits) && Number(bits) <= width)) return false;
  const subnet = new BlockList();
  subnet.addSubnet(base, Number(bits ?? width), family(base));
  return subnet.check(address, family(address));
}

/** The header that carries the credentials in an HTTP proxy's URL, if it has any. */
export function proxyAuthorization({ username, password }: URL): Record<string, string> {
  const credentials = Buffer.from(unescape(`${username}:${password}`)).toString("base64");
  return username ? { "proxy-authorization": `Basic ${credentials}` } : {};
}
