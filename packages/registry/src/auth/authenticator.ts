import { abortable, LongshoreError, messageOf, reveal } from "@longshore/core";
import { createLimiter, throwIfAborted } from "@longshore/core/internal";
import {
  authorizationOf,
  type HttpClient,
  type HttpRequest,
  type HttpResponse,
  type ResponseError,
  responseDetails,
  statusError,
} from "@longshore/net";
import { type Call, warn } from "../events.js";
import { type CredentialSource, credentialsValidator, type RegistryCredentials } from "./credentials.js";
import { type Challenge, chooseChallenge, fetchToken, type Token, type TokenRequest } from "./token.js";

/** Makes requests to one repository on one host, logging in when asked to. */
export interface Authenticator {
  /** Throws if access is refused. Any other status may come back as a response. */
  send(request: HttpRequest, subject: string, call: Call): Promise<HttpResponse>;
}

interface Grant extends Token {
  source: CredentialSource;
  secrets: string[];
}

/** A source's grant, or the reason why it has none. */
type Answer = Grant | string;

type Refusal = ResponseError;

const NO_ENTRY = "no entry";
const anonymous: CredentialSource = { name: "anonymous access", get: () => undefined };

/** Sources are tried in order until the registry accepts one, and last of all none. */
export function createAuthenticator(
  http: HttpClient,
  target: { registry: string; repository: string },
  sources: readonly CredentialSource[],
  ownScopes: readonly string[],
): Authenticator {
  const oneAtATime = createLimiter(1);
  let challenge: Challenge | undefined;
  let hasOpenRoot = false;
  /** What the next request starts with. */
  let current: Grant | undefined;
  /** Each source's last answer, numbered in the order in which they came. */
  const answers = new Map<CredentialSource, { answer: Answer; serial: number }>();
  let serial = 0;

  function tokenRequest(from: URL, { params }: Challenge): TokenRequest {
    // Some token services read only the first scope, so the one that the registry asked for leads.
    const scopes = [...new Set([...(params.get("scope")?.split(" ") ?? []), ...ownScopes])].filter(Boolean);
    return {
      realm: http.resolveTarget(from, params.get("realm") ?? ""),
      service: params.get("service"),
      scopes,
    };
  }

  async function grantFrom(source: CredentialSource, from: URL, call: Call): Promise<Answer> {
    let credentials: RegistryCredentials | undefined;
    try {
      credentials = await abortable(
        Promise.resolve(source.get({ ...target, signal: call.signal })),
        call.signal,
      );
    } catch (error) {
      throwIfAborted(call.signal);
      return `failed: ${messageOf(error)}`;
    }
    if (!credentials && source !== anonymous) return NO_ENTRY;
    const [problem] = credentials ? credentialsValidator(credentials, "") : [];
    if (problem) return `failed: ${problem.message}`;
    const secrets = credentials && "password" in credentials ? [reveal(credentials.password)] : [];
    const direct = (authorization: string) => ({ source, secrets, authorization, renewAt: Infinity });

    if (credentials && "token" in credentials) return direct(authorizationOf(credentials));
    if (challenge?.scheme !== "bearer" || !challenge.params.has("realm")) {
      if (!credentials) return "refused";
      return "password" in credentials
        ? direct(authorizationOf(credentials))
        : "a refresh token, but no token service";
    }
    try {
      return {
        source,
        secrets,
        ...(await fetchToken(http, { ...tokenRequest(from, challenge), credentials }, call)),
      };
    } catch (error) {
      const { status = 0 } = responseDetails(error);
      if ([400, 401, 403].includes(status)) return `refused by the token service with ${status}`;
      throw error;
    }
  }

  /** An answer that came after `since` is shared, so that many requests at once need one token. */
  function consult(source: CredentialSource, since: number, from: URL, call: Call): Promise<Answer> {
    return oneAtATime(async () => {
      const last = answers.get(source);
      if (last && last.serial > since) return last.answer;
      const answer = await grantFrom(source, from, call);
      answers.set(source, { answer, serial: ++serial });
      if (!current || current.source === source) current = typeof answer === "string" ? undefined : answer;
      return answer;
    }, call.signal);
  }

  /** For a registry that refuses with no challenge, or hides what is private, but has one at the root of its API. */
  async function rootChallenge(url: URL, call: Call): Promise<Challenge | undefined> {
    if (hasOpenRoot) return undefined;
    const response = await http.send({ url: new URL("/v2/", url) }, call);
    response.discard();
    const found =
      response.request.url.origin === url.origin
        ? chooseChallenge(response.headers["www-authenticate"])
        : undefined;
    found?.params.delete("scope");
    hasOpenRoot = response.status === 200;
    return found;
  }

  /** A redirect target on another origin gets no credentials, so its challenge is answered anonymously. */
  async function authenticateRedirect(response: HttpResponse, call: Call): Promise<HttpResponse> {
    const offered = chooseChallenge(response.headers["www-authenticate"]);
    if (response.status !== 401 || offered?.scheme !== "bearer") return response;
    response.discard();
    const { authorization } = await fetchToken(http, tokenRequest(response.request.url, offered), call);
    return http.send({ ...response.request, authorization }, call);
  }

  async function attempt(
    request: HttpRequest,
    grant: Grant | undefined,
    subject: string,
    call: Call,
  ): Promise<HttpResponse | Refusal> {
    const { url } = request;
    const response = await http.send(
      { ...request, authorization: grant?.authorization, secrets: grant?.secrets },
      call,
    );
    if (response.request.url.origin !== url.origin) return authenticateRedirect(response, call);
    const { status, headers } = response;
    if (status !== 401 && status !== 403 && (status !== 404 || grant)) return response;
    const refusal = await statusError(response, subject, http.clock.now());
    challenge = chooseChallenge(headers["www-authenticate"]) ?? challenge ?? (await rootChallenge(url, call));
    if (status !== 401 && !grant && !challenge) throw refusal;
    return refusal;
  }

  return {
    async send(request, subject, call) {
      const since = serial;
      if (current && current.renewAt <= http.clock.now())
        await consult(current.source, since, request.url, call);
      const first = current;
      const initial = await attempt(request, first, subject, call);
      if (!(initial instanceof LongshoreError)) return initial;

      // The source of the first grant is asked again too, since that may have expired or been rotated.
      const tried: Tried[] = [];
      let refusal: Refusal | undefined;
      for (const source of [...sources, anonymous]) {
        const answer = await consult(source, since, request.url, call);
        if (typeof answer === "string") {
          tried.push({ source: source.name, outcome: answer });
          continue;
        }
        const result = answer === first ? initial : await attempt(request, answer, subject, call);
        if (!(result instanceof LongshoreError)) {
          if (current?.source !== source) current = answer;
          if (source === anonymous) warnOfUnusedLogins(tried, target.registry, call);
          return result;
        }
        refusal ??= result;
        tried.push({ source: source.name, outcome: `refused with ${result.details.status}` });
      }
      throw explain(refusal ?? initial, tried, target.registry);
    },
  };
}

interface Tried {
  source: string;
  outcome: string;
}

/** Otherwise a login that has expired would first show as an exceeded quota. */
function warnOfUnusedLogins(tried: Tried[], registry: string, call: Call): void {
  for (const { source, outcome } of tried.filter(({ outcome }) => outcome !== NO_ENTRY)) {
    warn(call, registry, `Reading from ${registry} anonymously. Tried ${source}: ${outcome}.`);
  }
}

function explain(refusal: Refusal, tried: Tried[], registry: string): LongshoreError {
  const list = tried.map(({ source, outcome }) => `\n  - ${source}: ${outcome}`).join("");
  const advice = `Check the name, and run "docker login ${registry}" or give the credentials option.`;
  return new LongshoreError(refusal.code, `${refusal.message} Tried:${list}\n${advice}`, {
    subject: refusal.subject,
    details: { ...refusal.details, tried },
  });
}
