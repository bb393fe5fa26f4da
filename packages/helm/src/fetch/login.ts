import { unescape } from "node:querystring";
import { secret } from "@longshore/core";
import type { ChartSource } from "./source.js";

const LOGIN = /^([a-z][a-z\d+.-]+:\/\/)([^/?#:]*)(?::([^/?#]*))?@(.*)$/is;

/** Moves a login out of a source's URL into its `credentials`, as a secret, so that the URL may be shown. */
export function withoutLogin(source: ChartSource): ChartSource {
  if (source instanceof Uint8Array) return source;
  const chart = typeof source === "string" ? { url: source } : source;
  const [, scheme, user = "", password, rest = ""] =
    LOGIN.exec("url" in chart ? chart.url : chart.repository) ?? [];
  // A user alone is a token over HTTP, but only an account in a provider's `ssh://git@…`.
  if (scheme === undefined || (password === undefined && !/^https?:/i.test(scheme))) return source;

  const credentials = chart.credentials ?? {
    username: password ? unescape(user) : secret(unescape(user)),
    password: secret(unescape(password ?? "")),
  };
  const url = scheme + rest;
  return "url" in chart ? { ...chart, url, credentials } : { ...chart, repository: url, credentials };
}
