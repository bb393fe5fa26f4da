// The codes start with REGISTRY_ for chart repositories too: programs match on them.
import {
  createRedactor,
  formatDuration,
  isLongshoreError,
  LongshoreError,
  messageOf,
  secret,
} from "@longshore/core";
import { codeOf, isRecord } from "@longshore/core/internal";
import { showUrl } from "./hosts.js";
import { type HttpRequest, type HttpResponse, parseRetryAfter } from "./message.js";
import { ProxyError } from "./proxy.js";
import { classifyTlsError } from "./tls.js";

/** The `details` of an error that a server's response caused. */
export interface ResponseDetails {
  status: number;
  /** The registry's own error codes, such as `MANIFEST_UNKNOWN`. */
  codes: string[];
  /** The delay that the server asked for, in milliseconds. */
  retryAfter?: number;
}

/** The HTTP details of an error, if a response caused it. */
export function responseDetails(error: unknown): Partial<ResponseDetails> {
  return isLongshoreError(error) && isRecord(error.details) ? error.details : {};
}

/** Whether a request failed because the server at `url` answered the TLS handshake with something else. */
export function isNotTls(error: unknown, url: URL): boolean {
  return isLongshoreError(error) && error.subject === url.host && classifyTlsError(error.cause) === "not-tls";
}

/** Explains a request that got no answer, or only part of one. */
export function connectionError(cause: Error, url: URL, proxy: URL | undefined): LongshoreError {
  if (isLongshoreError(cause)) return cause;
  const host = url.host + (proxy ? ` (through the proxy ${proxy.host})` : "");
  const settings = `hosts["${url.host}"]`;
  const code = codeOf(cause) ?? "";
  const text = messageOf(cause).trim();
  const fail = (
    ours: `REGISTRY_${"PROXY_FAILED" | "TLS_FAILED" | "STALLED" | "UNREACHABLE"}`,
    message: string,
    retryable: boolean,
  ) => new LongshoreError(ours, message, { subject: url.host, retryable, cause });

  if (cause instanceof ProxyError && cause.status !== undefined) {
    const message = `The proxy refused a tunnel to ${host} with status ${cause.status}. Check the proxy's login and rules, or add the host to NO_PROXY.`;
    return fail("REGISTRY_PROXY_FAILED", message, cause.status >= 500);
  }
  // A failed handshake with an HTTPS proxy is fixed with that proxy's settings.
  const tls = classifyTlsError(cause instanceof ProxyError ? cause.cause : cause);
  if (tls && tls !== "other") {
    const peer = cause instanceof ProxyError && proxy ? `the proxy ${proxy.host}` : host;
    const message = {
      "not-tls": `TLS failed: ${peer} does not speak TLS. If plain HTTP is meant, set ${settings}.plainHttp.`,
      "client-certificate": `TLS failed: ${peer} refused the handshake (${code}). If it requires a client certificate, set ${settings}.cert and key.`,
      untrusted: `The certificate of ${peer} is not trusted: ${text}. If a private authority signed it, give that as the ca option.`,
    }[tls];
    return fail("REGISTRY_TLS_FAILED", message, false);
  }
  if (code === "UND_ERR_HEADERS_TIMEOUT" || code === "UND_ERR_BODY_TIMEOUT") {
    return fail(
      "REGISTRY_STALLED",
      `${host} stopped sending. Check the network, or raise stallTimeout.`,
      true,
    );
  }
  if (code === "UND_ERR_INVALID_ARG") {
    const message = `The request to ${host} cannot be sent: ${text}. Look for a line break in a token or a header.`;
    const details = { issues: [{ path: "", message }] };
    return new LongshoreError("INVALID_INPUT", message, { subject: url.host, cause, details });
  }
  const message = `The connection to ${host} failed: ${text}. Check the name, the network and any proxy.`;
  return fail("REGISTRY_UNREACHABLE", message, code !== "ENOTFOUND");
}

type StatusCode =
  `REGISTRY_${"UNAUTHORIZED" | "DENIED" | "NOT_FOUND" | "PROXY_FAILED" | "QUOTA_EXCEEDED" | "RATE_LIMITED" | "UNAVAILABLE" | "PUSH_REFUSED" | "BAD_RESPONSE"}`;

/** An error that a response caused. */
export type ResponseError = LongshoreError<ResponseDetails> & { code: StatusCode };

/** Reads an error response and explains it. The status decides, since bodies vary from vendor to vendor. */
export async function statusError(
  response: HttpResponse,
  subject: string,
  now: number,
): Promise<ResponseError> {
  const { status, headers, request } = response;
  const { text, codes } = await readErrorBody(response);
  const retryAfter = parseRetryAfter(headers, now);
  const answer = `${request.url.host} answered ${status}${text && ` (${text})`}`;
  const later = retryAfter === undefined ? "later" : `in ${formatDuration(retryAfter)}`;
  const fail = (code: StatusCode, message: string, retryable = false) =>
    new LongshoreError(code, message, {
      subject,
      retryable,
      details: { status, codes, retryAfter },
    }) as ResponseError;
  const writes = !["GET", "HEAD"].includes(request.method ?? "GET") && request.form === undefined;

  if (status === 401) return fail("REGISTRY_UNAUTHORIZED", `${subject} needs valid credentials: ${answer}.`);
  if (status === 403) {
    return fail(
      "REGISTRY_DENIED",
      `Access to ${subject} is denied, or it does not exist: ${answer}. Check the name and the account's permissions.`,
    );
  }
  if (status === 404)
    return fail("REGISTRY_NOT_FOUND", `${subject} was not found: ${answer}. Check the name.`);
  if (status === 407)
    return fail(
      "REGISTRY_PROXY_FAILED",
      `The proxy for ${subject} wants a login. Put it in the proxy's URL.`,
    );
  if (
    status === 429 &&
    (/^0\b/.test(headers["ratelimit-remaining"] ?? "") || /pull rate limit/i.test(text))
  ) {
    return fail(
      "REGISTRY_QUOTA_EXCEEDED",
      `The pull quota for ${subject} is used up: ${answer}. Log in, use a mirror, or try again ${later}.`,
      true,
    );
  }
  if (status === 429)
    return fail(
      "REGISTRY_RATE_LIMITED",
      `Too many requests for ${subject}: ${answer}. Try again ${later}, or lower concurrency.`,
      true,
    );
  if (status === 408 || (status >= 500 && status !== 501)) {
    return fail(
      "REGISTRY_UNAVAILABLE",
      `${subject} cannot be ${writes ? "written" : "read"} now: ${answer}. Try again ${later}.`,
      true,
    );
  }
  if (writes) {
    const advice =
      status === 413
        ? "Raise the limit on a request's size in the registry, or in the proxy before it"
        : "Check that the repository is writable, that the tag is not immutable, and that the registry takes this type of content";
    return fail("REGISTRY_PUSH_REFUSED", `${subject} cannot be written: ${answer}. ${advice}.`);
  }
  return fail(
    "REGISTRY_BAD_RESPONSE",
    `${subject} cannot be read: ${answer}. Check what serves ${showUrl(request.url)}.`,
  );
}

/** The error for a response that breaks the protocol. */
export function badResponse(subject: string, problem: string): LongshoreError {
  const message = `${subject} ${problem}. Check that the server is a registry, and that no proxy rewrites its answers.`;
  return new LongshoreError("REGISTRY_BAD_RESPONSE", message, { subject });
}

/** A server's text as one short line, with no control character and none of the request's secrets. */
export function quoteServer(text: string, { authorization, secrets = [], url }: HttpRequest): string {
  // What is long in a query is a signature or a session token.
  const signatures = [...url.search.split(/[?&=]/), ...url.searchParams.values()].filter(
    (value) => value.length >= 32,
  );
  const safe = createRedactor(secret([...secrets, ...signatures, authorization?.split(" ").at(-1)])).text(
    text,
  );
  const line = safe.replace(/[\s\p{Cc}]+/gu, " ").trim();
  return line.length > 300 ? `${line.slice(0, 297)}...` : line;
}

async function readErrorBody({ body, request }: HttpResponse): Promise<{ text: string; codes: string[] }> {
  let raw = "";
  try {
    for await (const chunks of body) if ((raw += Buffer.concat(chunks).toString()).length > 16_384) break;
  } catch {
    // The status says enough.
  }
  const json = parseJson(raw);
  const errors = isRecord(json) && Array.isArray(json.errors) ? json.errors.filter(isRecord) : [];
  const lines = errors.map(({ code, message }) =>
    [code, message].filter((part) => typeof part === "string").join(": "),
  );
  const codes = errors.flatMap(({ code }) => (typeof code === "string" ? quoteServer(code, request) : []));
  return { text: quoteServer(lines.join("; ") || raw, request), codes };
}

/** The error for a response that exceeds a limit. `details.limit` is the limit's name, for programs. */
export function limitExceeded(limit: string, subject: string, problem: string): LongshoreError {
  return new LongshoreError("REGISTRY_LIMIT_EXCEEDED", `${subject} ${problem}.`, {
    subject,
    details: { limit },
  });
}

/** Parses JSON, or gives undefined. The parser's own error is dropped because it quotes the input. */
export function parseJson(text: string | Buffer): unknown {
  try {
    return JSON.parse(text.toString());
  } catch {
    return undefined;
  }
}
