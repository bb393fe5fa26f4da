// Go's `net/url`, which keeps a URL much as it was written. The WHATWG parser would normalise it.

import { isIPv6 } from "node:net";
import { hex } from "./bytes.js";

/** `query`, `opaque` and `userinfo` are still escaped. `userinfo` is undefined if there was no `@`. */
export interface Url {
  scheme: string;
  opaque: string;
  userinfo: string | undefined;
  host: string;
  path: string;
  query: string;
  fragment: string;
}

/** The bytes that each part escapes. */
const ESCAPED = {
  host: /[^\w.~!$&'()*+,;=:[\]<>"-]/g,
  path: /[^\w.~$&+,/:;=@-]/g,
  user: /[^\w.~$&+,;=-]/g,
  query: /[^\w.~-]/g,
  fragment: /[^\w.~$&+,/:;=?@!()*-]/g,
};

export const escapeUrlPart = (bytes: string, part: keyof typeof ESCAPED): string =>
  bytes.replace(ESCAPED[part], (byte) =>
    byte === " " && part === "query" ? "+" : `%${hex(byte.charCodeAt(0), 2).toUpperCase()}`,
  );

function unescape(text: string): string {
  if (/%(?![\da-f]{2})/i.test(text)) throw new Error("invalid URL escape");
  return text.replace(/%(..)/g, (_whole, digits: string) => String.fromCharCode(Number.parseInt(digits, 16)));
}

/** The text before and after the character at `index`. With a negative index there is nothing after. */
const cutAt = (text: string, index: number): [string, string?] =>
  index < 0 ? [text] : [text.slice(0, index), text.slice(index + 1)];
const cut = (text: string, separator: string): [string, string?] => cutAt(text, text.indexOf(separator));

/** Checks `user:password`, and escapes it in the one way that Go writes it. */
export function normalizeUserinfo(userinfo: string): string {
  if (/[^\w.:~!$&'()*+,;=%@-]/.test(userinfo)) throw new Error("net/url: invalid userinfo");
  return cut(userinfo, ":")
    .map((part) => escapeUrlPart(unescape(part ?? ""), "user"))
    .join(":");
}

function parseHost(scheme: string, host: string): string {
  const [, address, afterAddress] = /^\[(.*)\](.*)$/s.exec(host) ?? [];
  if (host.includes("[") && (address === undefined || !isIPv6(address.replace(/%25.+/s, "")))) {
    throw new Error("invalid IP-literal");
  }
  // Other schemes may list several hosts, as those of databases do.
  const colon = /^https?$/.test(scheme) ? host.indexOf(":") : host.lastIndexOf(":");
  if (!/^(:\d*)?$/.test(afterAddress ?? (colon < 0 ? "" : host.slice(colon))))
    throw new Error("invalid port after host");
  if (/%(?!25)[0-7]/.test(host) || host.replace(/[%\x80-\xff]/g, "").search(ESCAPED.host) >= 0) {
    throw new Error("invalid character in host name");
  }
  return unescape(host);
}

export function parseUrl(text: string): Url {
  const [located, fragment = ""] = cut(text, "#");
  if (/[^ -~\x80-\xff]/.test(located)) throw new Error("net/url: invalid control character in URL");
  if (located.startsWith(":")) throw new Error("missing protocol scheme");
  const scheme = /^[a-z][a-z\d+.-]*(?=:)/i.exec(located)?.[0].toLowerCase() ?? "";
  const [rest, query = ""] = cut(scheme ? located.slice(scheme.length + 1) : located, "?");
  const url: Url = {
    scheme,
    opaque: "",
    userinfo: undefined,
    host: "",
    path: "",
    query,
    fragment: unescape(fragment),
  };
  if (scheme && !rest.startsWith("/")) return { ...url, opaque: rest };
  if (cut(rest, "/")[0].includes(":")) throw new Error("first path segment in URL cannot contain colon");
  if (!rest.startsWith("//") || (!scheme && rest.startsWith("///"))) return { ...url, path: unescape(rest) };

  const [authority] = cut(rest.slice(2), "/");
  const at = authority.lastIndexOf("@");
  return {
    ...url,
    userinfo: at < 0 ? undefined : normalizeUserinfo(authority.slice(0, at)),
    host: parseHost(scheme, authority.slice(at + 1)),
    path: unescape(rest.slice(2 + authority.length)),
  };
}

export const hostnameOf = (host: string): string => host.replace(/:\d*$/, "").replace(/^\[(.*)\]$/s, "$1");

export function formatUrl({ scheme, opaque, userinfo, host, path, query, fragment }: Url): string {
  let text = scheme && `${scheme}:`;
  if (opaque) text += opaque;
  else {
    if (host || userinfo !== undefined || (scheme && path)) {
      text += `//${userinfo === undefined ? "" : `${userinfo}@`}${escapeUrlPart(host, "host")}`;
    }
    if (host && path && !path.startsWith("/")) text += "/";
    if (text === "" && cut(path, "/")[0].includes(":")) text = "./";
    text += path === "*" ? path : escapeUrlPart(path, "path");
  }
  return text + (query && `?${query}`) + (fragment && `#${escapeUrlPart(fragment, "fragment")}`);
}
