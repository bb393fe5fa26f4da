import { Readable } from "node:stream";
import { promisify } from "node:util";
import { gunzip } from "node:zlib";
import { LongshoreError, messageOf } from "@longshore/core";
import { abortError, onAbort, throwIfAborted } from "@longshore/core/internal";
import { createConnector, createTlsContext, parseRetryAfter } from "@longshore/net";
import { type Dispatcher, Pool } from "undici";
import type { Credentials, RestConfig } from "../config/rest-config.js";

/** Watches hold their connections, so they have a pool of their own and cannot starve requests. */
export interface Pools {
  requests: Dispatcher;
  watches: Dispatcher;
}

/**
 * Returns the function that gives the pools for some credentials: a renewed client certificate needs new
 * connections. When `closed` fires, every socket is destroyed, even one that is still connecting.
 */
export function openPools(
  config: RestConfig,
  { concurrency, closed }: { concurrency: number; closed: AbortSignal },
): (credentials: Credentials) => Pools {
  const { server, proxy, cluster } = config;
  let current: (Pools & { cert: string | undefined }) | undefined;

  return (credentials) => {
    throwIfAborted(closed);
    if (current && current.cert === credentials.cert) return current;
    const tls = {
      secureContext: server.protocol === "https:" ? secureContext(config, credentials) : undefined,
      servername: cluster["tls-server-name"],
      rejectUnauthorized: cluster["insecure-skip-tls-verify"] !== true,
    };
    const connect = createConnector(server, { tls, proxy, signal: closed });
    const open = (connections: number | null) => new Pool(server.origin, { connect, connections });
    // Requests in flight on the old connections run to their end.
    for (const pool of [current?.requests, current?.watches]) pool?.close(() => undefined);
    return (current = { cert: credentials.cert, requests: open(concurrency), watches: open(null) });
  };
}

function secureContext({ ca, server, env }: RestConfig, { cert, key }: Credentials) {
  try {
    return createTlsContext({ ca, cert, key, env });
  } catch (error) {
    const message = `The client certificate or key for ${server.origin} cannot be used: ${messageOf(error)}. Check the kubeconfig's user.`;
    throw new LongshoreError("KUBE_CREDENTIALS", message, { subject: server.origin, cause: error });
  }
}

/** A response of the API server. */
export interface ApiResponse {
  status: number;
  headers: Record<string, string | string[] | undefined>;
  text: string;
  /** The `Retry-After` header of an error, in milliseconds. */
  retryAfter?: number;
  /** In place of `text`, for a successful request that asked for a stream. */
  stream?: Readable;
}

/** One request in flight. */
export interface Exchange {
  /** Whether any of it may have reached the server. */
  sent: boolean;
  response: Promise<ApiResponse>;
}

/** Sends one request. Undici's lowest interface spares each a stream and an abort controller. */
export function exchange(
  pool: Dispatcher,
  request: Dispatcher.DispatchOptions,
  { signal, streaming }: { signal: AbortSignal | undefined; streaming: boolean },
): Exchange {
  const state = { sent: false } as Exchange;
  state.response = new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    let head: Omit<ApiResponse, "text">;
    let control: Dispatcher.DispatchController | undefined;
    let stream: Readable | undefined;
    let failure: Error | undefined;
    let ended = false;

    const fail = (error: Error) => {
      if (failure || ended) return;
      failure = error;
      control?.abort(error);
      stream?.destroy(error);
      reject(error);
    };
    const stop = onAbort(signal, () => signal && fail(abortError(signal)));

    pool.dispatch(request, {
      onRequestStart(controller) {
        control = controller;
        if (failure) controller.abort(failure);
        else state.sent = true;
      },
      onResponseStart(controller, status, headers) {
        head = { status, headers };
        if (!streaming || status !== 200) return;
        stream = new Readable({
          read: () => controller.resume(),
          destroy(error, done) {
            fail(error ?? new Error("The stream was closed."));
            done(error);
          },
        });
        // The reader finds the error when it starts to iterate.
        stream.on("error", () => undefined);
        resolve({ ...head, text: "", stream });
      },
      onResponseData(controller, chunk) {
        if (!stream) chunks.push(chunk);
        else if (!stream.push(chunk)) controller.pause();
      },
      onResponseEnd() {
        ended = true;
        stop();
        if (stream) stream.push(null);
        else resolve(decode(head, Buffer.concat(chunks)));
      },
      onResponseError(_controller, error) {
        stop();
        control = undefined;
        fail(error);
      },
    });
  });
  return state;
}

async function decode({ status, headers }: Omit<ApiResponse, "text">, body: Buffer): Promise<ApiResponse> {
  const plain = headers["content-encoding"] === "gzip" ? await promisify(gunzip)(body) : body;
  const retryAfter = status >= 400 ? parseRetryAfter(headers, Date.now()) : undefined;
  return { status, headers, text: plain.toString(), retryAfter };
}
