import { isLongshoreError, LongshoreError, messageOf } from "@longshore/core";
import { codeOf, isRecord, parseExact } from "@longshore/core/internal";
import type { KubeErrorDetails } from "../cluster.js";
import type { ApiRequest } from "./request.js";
import type { ApiResponse } from "./transport.js";

/** The API's `Status` object. */
interface Status {
  message?: string;
  reason?: string;
  details?: { retryAfterSeconds?: number; causes?: KubeErrorDetails["causes"] };
}

const MAX_MESSAGE_LENGTH = 4000;
const UNCERTAIN = "The change may have been stored: read the object before you try again.";

/** The HTTP details of an error of ours. */
export const detailsOf = (error: unknown): Partial<KubeErrorDetails> =>
  isLongshoreError(error) && isRecord(error.details) ? error.details : {};

/** The error for a response with an error status. */
export function statusError(call: ApiRequest, response: ApiResponse): LongshoreError<KubeErrorDetails> {
  const { status } = response;
  const body = parseStatus(response.text);
  const clean = (text: string) => (call.redact?.(text) ?? text).slice(0, MAX_MESSAGE_LENGTH);
  const original = body?.message ?? `HTTP ${status} ${response.text.replace(/\s+/g, " ")}`;
  const [code, advice] = classify(call, status, body, original);
  const retryable = code === "KUBE_UNAVAILABLE";

  const retryAfter = response.retryAfter ?? Number(body?.details?.retryAfterSeconds) * 1000;
  // Admission and flow control come before storage. A gateway's 5xx, or a timeout, says nothing of the outcome.
  const rejectedEarly =
    status === 429 || (body && (status === 503 || original.includes("failed calling webhook")));
  const uncertain = retryable && call.method !== "GET" && !rejectedEarly;
  const details: KubeErrorDetails = {
    status,
    reason: body?.reason ?? "",
    causes: (body?.details?.causes ?? []).map((cause) => ({ ...cause, message: clean(cause.message ?? "") })),
    ...(retryAfter >= 0 && { retryAfter }),
    ...(uncertain && { uncertain }),
  };
  const message = sentence(call, clean(original), uncertain && call.nonIdempotent ? UNCERTAIN : advice);
  return new LongshoreError(code, message, { subject: call.subject, retryable, details });
}

/**
 * Repeats a write whose response was lost. Only for one that then recognises its own earlier effect, such as by
 * reading the object back after a conflict. While the server is down, each attempt backs off by itself.
 */
export async function retryUncertain<T>(write: () => Promise<T>): Promise<T> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await write();
    } catch (error) {
      if (attempt === 3 || !detailsOf(error).uncertain) throw error;
    }
  }
}

/** The code of an error status, and what to do about it. */
function classify(call: ApiRequest, status: number, body: Status | undefined, text: string) {
  if (status === 401)
    return ["KUBE_UNAUTHORIZED", "The server does not accept the credentials: log in again."] as const;
  // Quotas and admission policies answer 403 too, and no role helps against those.
  if (status === 403)
    return ["KUBE_FORBIDDEN", !body || / cannot \w+ /.test(text) ? rbacAdvice(call, text) : ""] as const;
  if (status === 404 && body)
    return ["KUBE_NOT_FOUND", text.startsWith("namespaces ") ? "Create the namespace first." : ""] as const;
  if (status === 409 && body?.reason === "AlreadyExists") return ["KUBE_ALREADY_EXISTS", ""] as const;
  if (status === 409) {
    return [
      "KUBE_CONFLICT",
      text.startsWith("Apply failed") ? "Leave those fields out, or take them over with `force`." : "",
    ] as const;
  }
  if (status === 410) return ["KUBE_EXPIRED", "List again."] as const;
  // Server-side apply reports a manifest that does not fit the schema as its own fault, with a 500.
  const malformed =
    status === 500 && /failed to (create typed patch|create manager for existing|convert new) /.test(text);
  if (malformed || [400, 413, 415, 422].includes(status)) return ["KUBE_INVALID", ""] as const;
  if (status === 408 || status === 429 || (status >= 500 && status !== 501))
    return ["KUBE_UNAVAILABLE", "Try again later."] as const;
  return [
    "KUBE_REQUEST_FAILED",
    body ? "" : "Check that the kubeconfig's `server` is a Kubernetes API server.",
  ] as const;
}

function rbacAdvice({ permission }: ApiRequest, text: string): string {
  if (!permission) return "";
  // The server knows better: an apply that creates needs `create` beside `patch`.
  const [, verb = permission.verb, resource = permission.resource, group = permission.group] =
    / cannot (\w+) resource "(.*?)" in API group "(.*?)"/.exec(text) ?? [];
  const scope = permission.namespace && !text.includes("at the cluster scope");
  const where = scope ? `in namespace ${permission.namespace ?? ""}` : "across the cluster";
  return `Grant the verb "${verb}" on "${group ? `${resource}.${group}` : resource}" ${where}.`;
}

/** The error for a failed handshake. */
export function tlsError(call: ApiRequest, server: string, cause: unknown): LongshoreError {
  const advice = "Check the kubeconfig's `certificate-authority`, `tls-server-name` and client certificate.";
  const message = sentence(call, `TLS failed with ${server}: ${messageOf(cause)}`, advice);
  return new LongshoreError("KUBE_TLS", message, { subject: call.subject, cause });
}

/** The error for a request that got no complete response. */
export function connectionError(
  call: ApiRequest,
  server: string,
  cause: unknown,
  sent: boolean,
): LongshoreError {
  const code = codeOf(cause) ?? "";
  const what = `${server}: ${messageOf(cause)}`;
  const { subject } = call;
  const uncertain = sent && call.method !== "GET";
  const advice =
    uncertain && call.nonIdempotent
      ? UNCERTAIN
      : "Check that the cluster is up and can be reached from here.";
  return new LongshoreError("KUBE_UNREACHABLE", sentence(call, `no answer from ${what}`, advice), {
    subject,
    retryable: true,
    // A parser's error holds the bytes that it read.
    cause: code.startsWith("HPE_") ? undefined : cause,
    details: { status: 0, reason: code, causes: [], ...(uncertain && { uncertain }) },
  });
}

/** The JSON of a response. The parser's error is dropped, since it quotes the text. */
export function parseJson(call: ApiRequest, text: string): Record<string, unknown> {
  try {
    const value: unknown = call.exactIntegers ? parseExact(text) : JSON.parse(text);
    if (isRecord(value)) return value;
  } catch {
    // Reported below.
  }
  const advice = "Check that the kubeconfig's `server` is a Kubernetes API server.";
  const message = sentence(call, "the response is not a JSON object", advice);
  throw new LongshoreError("KUBE_REQUEST_FAILED", message, { subject: call.subject });
}

function parseStatus(text: string): Status | undefined {
  try {
    const value: unknown = JSON.parse(text);
    return isRecord(value) && value.kind === "Status" ? value : undefined;
  } catch {
    return undefined;
  }
}

const sentence = ({ action, subject }: ApiRequest, cause: string, advice: string) =>
  `Cannot ${action} ${subject}: ${cause.trim().replace(/\.$/, "")}. ${advice}`.trimEnd();
