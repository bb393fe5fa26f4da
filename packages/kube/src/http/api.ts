import { abortable, isLongshoreError, LongshoreError, messageOf, parseDuration } from "@longshore/core";
import { createEmitter, linkAbort, throwIfAborted } from "@longshore/core/internal";
import { retry, systemClock } from "@longshore/waiter";
import { cacheCredentials, type Credentials } from "../config/credentials.js";
import { exportKubeconfig } from "../config/export.js";
import type { UserEntry } from "../config/kubeconfig.js";
import type { Profile } from "../config/profile.js";
import { proxyFor } from "../config/proxy.js";
import type { ConnectOptions } from "../connect-options.js";
import type { ClusterEvent } from "../events.js";
import type { Call } from "./call.js";
import { exchange, type Reply } from "./exchange.js";
import { detailsOf, lostConnection, refusal } from "./failures.js";
import { openPools } from "./pools.js";

/** Authenticated HTTP to one API server. */
export interface Api {
  readonly server: string;
  /** Fires, with `KUBE_CLOSED`, when the connection is closed. */
  readonly closed: AbortSignal;
  /** Resolves with a successful answer, having retried what is safe to retry. */
  send(call: Call): Promise<Reply>;
  /** Tells the connection's listener, and the call's own. */
  emit(call: Pick<Call, "onEvent">, event: ClusterEvent): void;
  kubeconfig(signal: AbortSignal | undefined): Promise<string>;
  close(): void;
}

/** Prepares the connection. Nothing is sent until the first call. */
export async function openApi(profile: Profile, options: ConnectOptions): Promise<Api> {
  const { clock = systemClock, env = process.env, concurrency = 64 } = options;
  const timeout = parseDuration(options.timeout ?? "70s");
  const { origin } = profile.server;
  const prefix = profile.server.pathname.replace(/\/$/, "");
  const server = origin + prefix;
  const closing = new AbortController();
  const closed = closing.signal;
  const proxy = proxyFor(profile, env);
  const emit: Api["emit"] = (call, event) => createEmitter(options.onEvent, call.onEvent)(event);
  const warn = (subject: string, message: string) =>
    emit({}, { type: "kube.warning", level: "warning", subject, message });
  const credentials = cacheCredentials(profile, { env, clock, signal: closed, warn });
  const poolsFor = await openPools(profile, { proxy, concurrency, closed });
  const common = { "user-agent": "longshore", ...impersonation(profile.user) };
  const compress = profile.cluster["disable-compression"] !== true;

  async function transmit(call: Call, proof: Credentials): Promise<Reply> {
    const { method, body, signal, silence } = call;
    const streaming = silence !== undefined;
    const headers = {
      ...common,
      ...proof.headers,
      accept: call.accept ?? "application/json",
      "accept-encoding": compress && method === "GET" && !streaming ? "gzip" : undefined,
      "content-type": body?.type,
      authorization: proof.authorization,
    };
    // To undici, 0 means no limit.
    const limit = (silence ?? timeout) === Infinity ? 0 : Math.ceil(silence ?? timeout);
    const pools = poolsFor(proof);
    const flight = exchange(
      streaming ? pools.watches : pools.requests,
      {
        origin,
        method,
        path: prefix + call.path,
        headers,
        body: body?.text,
        headersTimeout: limit,
        bodyTimeout: limit,
      },
      { signal, streaming },
    );
    try {
      return await flight.reply;
    } catch (error) {
      throwIfAborted(signal);
      throwIfAborted(closed);
      throw lostConnection(call, proxy ? `${server} through ${proxy.host}` : server, error, flight.sent);
    }
  }

  async function prove(signal: AbortSignal | undefined): Promise<Credentials> {
    throwIfAborted(signal);
    throwIfAborted(closed);
    const proof = credentials.get();
    return proof instanceof Promise ? abortable(abortable(proof, closed), signal) : proof;
  }

  async function attempt(call: Call): Promise<Reply> {
    const proof = await prove(call.signal);
    let reply = await transmit(call, proof);
    if (reply.status === 401) {
      credentials.reject(proof);
      const fresh = await prove(call.signal);
      if (identityOf(fresh) !== identityOf(proof)) reply = await transmit(call, fresh);
    }
    for (const warning of warningsOf(reply)) {
      const message = `${call.subject}: ${call.redact?.(warning) ?? warning}`;
      emit(call, { type: "kube.warning", level: "warning", subject: call.subject, message });
    }
    if (reply.status >= 300) throw refusal(call, reply);
    return reply;
  }

  async function send(call: Call): Promise<Reply> {
    const retryIf = (error: unknown) =>
      !call.noRetry &&
      isLongshoreError(error) &&
      error.retryable &&
      !(call.once && detailsOf(error).uncertain);
    // Nearly every call succeeds at once, and so never pays for the signal that ends the pauses.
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
    kubeconfig: async (signal) => exportKubeconfig(profile, proxy, await prove(signal)),
    close() {
      const message = `The connection to ${server} is closed. Connect again to use the cluster.`;
      closing.abort(new LongshoreError("KUBE_CLOSED", message, { subject: server }));
    },
  };
}

const identityOf = ({ authorization, headers, cert }: Credentials) =>
  JSON.stringify([authorization, headers, cert]);

function impersonation(user: UserEntry): Record<string, string | string[] | undefined> {
  const extra = Object.entries(user["as-user-extra"] ?? {});
  return {
    "impersonate-user": user.as ?? undefined,
    "impersonate-uid": user["as-uid"] ?? undefined,
    "impersonate-group": user["as-groups"] ?? undefined,
    ...Object.fromEntries(
      extra.map(([key, values]) => [`impersonate-extra-${encodeURIComponent(key)}`, values]),
    ),
  };
}

/** The texts of `Warning: 299 - "…"` headers (RFC 7234, section 5.5). */
function warningsOf({ headers: { warning } }: Reply): string[] {
  if (warning === undefined) return [];
  const matches = String(warning).matchAll(/299 \S+ "((?:[^"\\]|\\.)*)"/g);
  return Array.from(matches, ([, text = ""]) =>
    Buffer.from(text.replace(/\\(.)/g, "$1"), "latin1").toString(),
  );
}
