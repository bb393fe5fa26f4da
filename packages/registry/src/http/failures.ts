import { formatDuration, isLongshoreError, LongshoreError, messageOf } from "@longshore/core";
import { codeOf, isRecord, redact } from "@longshore/core/internal";
import { parseJson } from "../json.js";
import { showUrl } from "./hosts.js";
import type { HttpRequest, HttpResponse } from "./message.js";

/** The `details` of an error that a server's answer caused. */
export interface RegistryErrorDetails {
  status: number;
  /** The registry's own error codes, such as `MANIFEST_UNKNOWN`. */
  codes: readonly string[];
  /** The pause that the server asked for, in milliseconds. */
  retryAfter?: number;
}

export function answerOf(error: unknown): Partial<RegistryErrorDetails> {
  return isLongshoreError(error) && isRecord(error.details) ? error.details : {};
}

const speaksNoTls = (cause: unknown) => /wrong version number|packet length too long/i.test(messageOf(cause));

/** Whether a request failed because the server at `url` answered the TLS handshake with something else. */
export function isNotTls(error: unknown, url: URL): boolean {
  return isLongshoreError(error) && error.subject === url.host && speaksNoTls(error.cause);
}

/** Explains a request that got no answer, or only part of one. */
export function connectionError(cause: Error, url: URL, proxy: URL | undefined): LongshoreError {
  if (isLongshoreError(cause)) return cause;
  const host = url.host + (proxy ? ` (through the proxy ${proxy.host})` : "");
  const settings = `hosts["${url.host}"]`;
  const code = codeOf(cause) ?? "";
  const text = messageOf(cause).trim();
  const fail = (ours: string, message: string, retryable: boolean) =>
    new LongshoreError(ours, message, { subject: url.host, retryable, cause });

  const tunnelStatus = /^Proxy response \((\d+)\)/.exec(text)?.[1];
  if (tunnelStatus) {
    const message = `The proxy refused a tunnel to ${host} with status ${tunnelStatus}. Check the proxy's login and rules, or add the host to NO_PROXY.`;
    return fail("REGISTRY_PROXY_FAILED", message, Number(tunnelStatus) >= 500);
  }
  if (speaksNoTls(cause)) {
    return fail(
      "REGISTRY_TLS_FAILED",
      `${host} does not speak TLS. If plain HTTP is meant, set ${settings}.plainHttp.`,
      false,
    );
  }
  if (/^ERR_SSL_.*ALERT.*(CERTIFICATE|UNKNOWN_CA|HANDSHAKE_FAILURE)/.test(code)) {
    const message = `${host} refused the TLS handshake (${code}). If it wants a client certificate, set ${settings}.cert and key.`;
    return fail("REGISTRY_TLS_FAILED", message, false);
  }
  if (/CERT|^UNABLE_TO_|^INVALID_(CA|PURPOSE)$|^UND_ERR_PRX_TLS$/.test(code)) {
    const message = `The certificate of ${host} is not trusted: ${text}. If a private authority signed it, give that as the ca option.`;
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
    return fail("INVALID_INPUT", message, false);
  }
  const message = `The connection to ${host} failed: ${text}. Check the name, the network and any proxy.`;
  return fail("REGISTRY_UNREACHABLE", message, code !== "ENOTFOUND");
}

/** Reads an unwanted response and explains it. The status decides, since bodies vary from vendor to vendor. */
export async function statusError(
  response: HttpResponse,
  subject: string,
  now: number,
): Promise<LongshoreError<RegistryErrorDetails>> {
  const { status, headers, request } = response;
  const { text, codes } = await readComplaint(response);
  const retryAfter = parseRetryAfter(headers, now);
  const answer = `${request.url.host} answered ${status}${text && ` (${text})`}`;
  const later = retryAfter === undefined ? "later" : `in ${formatDuration(retryAfter)}`;
  const fail = (code: string, message: string, retryable = false) =>
    new LongshoreError(code, message, { subject, retryable, details: { status, codes, retryAfter } });

  if (status === 401) return fail("REGISTRY_UNAUTHORIZED", `${subject} needs valid credentials: ${answer}.`);
  if (status === 403) {
    return fail(
      "REGISTRY_DENIED",
      `Access to ${subject} is denied, or it does not exist: ${answer}. Check the name and the account's rights.`,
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
      `${subject} cannot be read now: ${answer}. Try again ${later}.`,
      true,
    );
  }
  return fail(
    "REGISTRY_BAD_RESPONSE",
    `${subject} cannot be read: ${answer}. Check what serves ${showUrl(request.url)}.`,
  );
}

/** The error for an answer that breaks the protocol. */
export function badResponse(subject: string, fault: string): LongshoreError {
  const message = `${subject} ${fault}. Check that the server is a registry, and that no proxy rewrites its answers.`;
  return new LongshoreError("REGISTRY_BAD_RESPONSE", message, { subject });
}

/** A server's text as one short line, with no control character and none of the request's secrets. */
export function quoteServer(text: string, { authorization, secrets = [], url }: HttpRequest): string {
  // What is long in a query is a signature or a session token.
  const signatures = [...url.search.split(/[?&=]/), ...url.searchParams.values()].filter(
    (value) => value.length >= 32,
  );
  const safe = redact(text, [...secrets, ...signatures, authorization?.split(" ").at(-1) ?? ""]);
  const line = safe.replace(/[\s\p{Cc}]+/gu, " ").trim();
  return line.length > 300 ? `${line.slice(0, 297)}...` : line;
}

async function readComplaint({ body, request }: HttpResponse): Promise<{ text: string; codes: string[] }> {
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

function parseRetryAfter(headers: HttpResponse["headers"], now: number): number | undefined {
  const value = headers["retry-after"]?.trim() ?? "";
  // A date is on the server's clock, so it is measured from the server's own Date where there is one.
  const pause = /^\d+(\.\d+)?$/.test(value)
    ? Number(value) * 1000
    : Date.parse(value) - (Date.parse(headers.date ?? "") || now);
  return Number.isNaN(pause) ? undefined : Math.max(0, pause);
}
