import { type MaybeSecret, reveal } from "@longshore/core";
import { isRecord } from "@longshore/core/internal";
import {
  authorizationOf,
  badResponse,
  type HttpClient,
  type HttpRequest,
  type HttpResponse,
  parseJson,
  readBody,
  showUrl,
  statusError,
} from "@longshore/net";
import type { Call } from "../events.js";
import { limits } from "../limits.js";

export interface TokenRequest {
  realm: URL;
  service: string | undefined;
  scopes: readonly string[];
  /** Absent for an anonymous token. */
  credentials?: { username: MaybeSecret; password: MaybeSecret } | { refreshToken: MaybeSecret };
}

export interface Token {
  authorization: string;
  /** When to get another, a little before this one expires. */
  renewAt: number;
}

/** How token services say that they do not take a POST. */
const noPost = new Set([400, 401, 404, 405]);

/** Gets a bearer token, by Distribution's token protocol or, for a refresh token, by its OAuth 2 grant. */
export async function fetchToken(http: HttpClient, request: TokenRequest, call: Call): Promise<Token> {
  const asked = http.clock.now();
  const response = await send(http, request, call);
  const subject = `the token service ${showUrl(request.realm)}`;
  if (response.status !== 200) throw await statusError(response, subject, http.clock.now());

  const body = parseJson(await readBody(response, limits.manifestBytes, "manifestBytes"));
  const { token, access_token: accessToken, expires_in: expiresIn } = isRecord(body) ? body : {};
  const value = [token, accessToken].find((text) => typeof text === "string" && /^[!-~]+$/.test(text));
  if (typeof value !== "string") throw badResponse(showUrl(request.realm), "answered with no token");
  // The protocol's default is 60 seconds.
  const lifetime = (Number(expiresIn) > 0 ? Number(expiresIn) : 60) * 1000;
  return { authorization: `Bearer ${value}`, renewAt: asked + lifetime * 0.9 };
}

async function send(http: HttpClient, request: TokenRequest, call: Call): Promise<HttpResponse> {
  const { realm, service, scopes, credentials } = request;
  const get = (login?: { username: MaybeSecret; password: MaybeSecret }): HttpRequest => {
    const url = new URL(realm);
    if (service) url.searchParams.set("service", service);
    for (const scope of scopes) url.searchParams.append("scope", scope);
    return login
      ? { url, authorization: authorizationOf(login), secrets: [reveal(login.password)] }
      : { url };
  };
  if (!credentials || "password" in credentials) return http.send(get(credentials), call);

  const refreshToken = reveal(credentials.refreshToken);
  const form = { grant_type: "refresh_token", refresh_token: refreshToken, client_id: "longshore" };
  const body = new URLSearchParams({
    ...form,
    ...(service && { service }),
    scope: scopes.join(" "),
  }).toString();
  const headers = { "content-type": "application/x-www-form-urlencoded" };
  const secrets = [refreshToken, encodeURIComponent(refreshToken)];
  const response = await http.send({ url: realm, method: "POST", headers, form: body, secrets }, call);
  if (!noPost.has(response.status)) return response;
  response.discard();
  return http.send(get({ username: "<token>", password: refreshToken }), call);
}

/** One way in that a `WWW-Authenticate` header offers. The scheme and the parameters' names are in lower case. */
export interface Challenge {
  scheme: string;
  params: Map<string, string>;
}

/** Parses the header by RFC 9110 section 11.6.1, in which commas part both challenges and their parameters. */
export function parseChallenges(header: string): Challenge[] {
  const challenges: Challenge[] = [];
  const item = /[\s,]*([^\s,="]+)(?:\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^\s,]*)))?/gy;
  for (const [, name = "", quoted, bare] of header.matchAll(item)) {
    const value = quoted?.replace(/\\(.)/g, "$1") ?? bare;
    if (value === undefined) challenges.push({ scheme: name.toLowerCase(), params: new Map() });
    else challenges.at(-1)?.params.set(name.toLowerCase(), value);
  }
  return challenges;
}

/** The challenge to answer. Bearer is preferred, since it also serves those who have no credentials. */
export function chooseChallenge(header: string | undefined): Challenge | undefined {
  const challenges = parseChallenges(header ?? "");
  return (
    challenges.find(({ scheme, params }) => scheme === "bearer" && params.has("realm")) ??
    challenges.find(({ scheme }) => scheme === "basic" || scheme === "bearer")
  );
}
