import { abortable, isLongshoreError, LongshoreError, messageOf, parseDuration } from "@longshore/core";
import { createEmitter, linkAbort, throwIfAborted } from "@longshore/core/internal";
import { classifyTlsError, parseWarnings, ProxyError } from "@longshore/net";
import { retry, systemClock } from "@longshore/waiter";
import type { ClusterEvent, ConnectOptions } from "../cluster.js";
import { cacheCredentials } from "../config/credentials.js";
import type { UserEntry } from "../config/kubeconfig.js";
import { type Credentials, exportKubeconfig, type RestConfig } from "../config/rest-config.js";
import { detailsOf, connectionError, statusError, tlsError } from "./errors.js";
import type { ApiRequest } from "./request.js";
import { exchange, openPools, type ApiResponse } from "./transport.js";

/** Authenticated HTTP to one API server. */
export interface Api {
  readonly server: string;
  /** Fires, with `KUBE_CLOSED`, when the connection is closed. */
  readonly closed: AbortSignal;
  /** Resolves with a successful response, having retried what is safe to retry. */
  send(call: ApiRequest): Promise<ApiResponse>;
  /** Emits to the connection's listener and to the request's. */
  emit(call: Pick<ApiRequest, "onEvent">, event: ClusterEvent): void;
  kubeconfig(signal: AbortSignal | undefined): Promise<string>;
  close(): void;
}

/** Prepares the connection. Nothing is sent until the first call. */
export function openApi(config: RestConfig, options: ConnectOptions): Api {
  const { clock = systemClock, concurrency = 64 } = options;
  const timeout = parseDuration(options.timeout ?? "70s");
  const { origin } = config.server;
  const prefix = config.server.pathname.replace(/\/$/, "");
  const server = origin + prefix;
  const closing = new AbortController();
  const closed = closing.signal;
  const { proxy } = config;
  const emit: Api["emit"] = (call, event) => createEmitter(options.onEvent, call.onEvent)(event);
  const warn = (subject: string, message: string) =>
    emit({}, { type: "kube.warning", level: "warning", subject, message });
  const credentialCache = cacheCredentials(config, { clock, signal: closed, warn });
  const poolsFor = openPools(config, { concurrency, closed });
  const common = { "user-agent": "longshore", ...impersonation(config.user) };
  const compress = config.cluster["disable-compression"] !== true;

  async function transmit(call: ApiRequest, credentials: Credentials): Promise<ApiResponse> {
    const { method, body, signal, idleTimeout } = call;
    const streaming = idleTimeout !== undefined;
    const headers = {
      ...common,
      ...credentials.headers,
      accept: call.accept ?? "application/json",
      "accept-encoding": compress && method === "GET" && !streaming ? "gzip" : undefined,
      "content-type": body?.type,
      authorization: credentials.authorization && headerValue(credentials.authorization),
    };
    // To undici, 0 means no limit.
    const limit = (idleTimeout ?? timeout) === Infinity ? 0 : Math.ceil(idleTimeout ?? timeout);
    const pools = poolsFor(credentials);
    const pending = exchange(
      streaming ? pools.watches : pools.requests,
      {
        origin,
        method,
        path: prefix + call.path,
        headers,
        body: body?.text,
        headersTimeout: limit,
        bodyTimeout: limit,
        // Undici would close the connection after a DELETE, which has a body here.
        reset: false,
      },
      { signal, streaming },
    );
    try {
      return await pending.response;
    } catch (error) {
      throwIfAborted(signal);
      throwIfAborted(closed);
      const route = proxy ? `${server} through ${proxy.host}` : server;
      if (!(error instanceof ProxyError) && classifyTlsError(error)) throw tlsError(call, route, error);
      throw connectionError(call, route, error, pending.sent);
    }
  }

  async function currentCredentials(signal: AbortSignal | undefined): Promise<Credentials> {
    throwIfAborted(signal);
    throwIfAborted(closed);
    const credentials = credentialCache.get();
    return credentials instanceof Promise ? abortable(abortable(credentials, closed), signal) : credentials;
  }

  async function attempt(call: ApiRequest): Promise<ApiResponse> {
    const credentials = await currentCredentials(call.signal);
    let response = await transmit(call, credentials);
    if (response.status === 401) {
      credentialCache.reject(credentials);
      const fresh = await currentCredentials(call.signal);
      if (identityOf(fresh) !== identityOf(credentials)) response = await transmit(call, fresh);
    }
    for (const warning of parseWarnings(response.headers)) {
      const message = `${call.subject}: ${call.redact?.(warning) ?? warning}`;
      emit(call, { type: "kube.warning", level: "warning", subject: call.subject, message });
    }
    if (response.status >= 300) throw statusError(call, response);
    return response;
  }

  async function send(call: ApiRequest): Promise<ApiResponse> {
    const retryIf = (error: unknown) =>
      !call.noRetry &&
      isLongshoreError(error) &&
      error.retryable &&
      !(call.nonIdempotent && detailsOf(error).uncertain);
    // Nearly every call succeeds at once, and so never pays for the signal that cancels the backoff.
    let first: unknown;
    try {
      return await attempt(call);
    } catch (error) {
      if (!retryIf(error)) throw error;
      first = error;
    }
    const { signal, release } = linkAbort(call.signal, closed);
    const next = (count: number) => {
      if (count === 1) throw first;
      return attempt(call);
    };
    return retry(next, {
      ...(options.retry?.attempts === undefined &&
        options.retry?.timeout === undefined && { attempts: 6, timeout: "2m" }),
      ...options.retry,
      retryIf,
      retryAfter: (error) => detailsOf(error).retryAfter,
      onRetry: ({ error, delay }) =>
        emit(call, {
          type: "kube.retry",
          level: "debug",
          subject: call.subject,
          message: messageOf(error),
          delay,
        }),
      signal,
      clock,
    }).finally(release);
  }

  return {
    server,
    closed,
    send,
    emit,
    kubeconfig: async (signal) => exportKubeconfig(config, await currentCredentials(signal)),
    close() {
      const message = `The connection to ${server} is closed. Connect again to use the cluster.`;
      closing.abort(new LongshoreError("KUBE_CLOSED", message, { subject: server }));
    },
  };
}

const identityOf = ({ authorization, headers, cert }: Credentials) =>
  JSON.stringify([authorization, headers, cert]);

/** Go sends a header's UTF-8 bytes as they are, while undici takes each character for one byte. */
const headerValue = (text: string) => Buffer.from(text).toString("latin1");

function impersonation(user: UserEntry): Record<string, string[]> {
  const escape = (key: string) => encodeURIComponent(key).replaceAll("(", "%28").replaceAll(")", "%29");
  const headers = [
    ["user", [user.as]],
    ["uid", [user["as-uid"]]],
    ["group", user["as-groups"]],
    ...Object.entries(user["as-user-extra"] ?? {}).map(([key, values]) => [`extra-${escape(key)}`, values]),
  ] as [string, (string | undefined)[] | undefined][];
  return Object.fromEntries(
    headers.map(([name, values]) => [
      `impersonate-${name}`,
      (values ?? []).filter(Boolean).map((value) => headerValue(String(value))),
    ]),
  );
}
