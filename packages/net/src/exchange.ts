import { getDefaultHighWaterMark, type Readable } from "node:stream";
import { abortError, onAbort, throwIfAborted } from "@longshore/core/internal";
import type { Dispatcher } from "undici";
import type { Route } from "./connections.js";
import { connectionError } from "./errors.js";
import type { HttpRequest, HttpResponse } from "./message.js";

/** How much may be unread before the socket is paused. */
const HIGH_WATER = 512 * 1024;
/** A discarded body up to this size is read to its end, which saves the connection. */
const WORTH_DRAINING = 64 * 1024;

/** One request and its response. It drives undici's dispatcher directly, since a stream would copy each chunk. */
export function exchange(route: Route, request: HttpRequest, signal?: AbortSignal): Promise<HttpResponse> {
  throwIfAborted(signal);
  return new Promise((resolve, reject) => {
    let controller: Dispatcher.DispatchController | undefined;
    let outcome: "complete" | Error | undefined;
    let chunks: Buffer[] = [];
    let held = 0;
    let draining = false;
    let wake: (() => void) | undefined;

    function finish(result: "complete" | Error): void {
      if (outcome) return;
      outcome = result;
      wake?.();
      queueMicrotask(() => unsubscribe());
      if (result === "complete") return;
      controller?.abort(result);
      reject(result);
    }

    function discard(length: number): void {
      draining = true;
      if (length <= WORTH_DRAINING) controller?.resume();
      else finish(new Error("The response was discarded."));
    }

    async function* body(): AsyncGenerator<Buffer[]> {
      try {
        while (chunks.length > 0 || outcome !== "complete") {
          throwIfAborted(signal);
          if (chunks.length > 0) {
            const batch = chunks;
            chunks = [];
            held = 0;
            if (!outcome) controller?.resume();
            yield batch;
          } else if (outcome instanceof Error) throw outcome;
          else await new Promise<void>((resolve) => (wake = resolve));
        }
      } finally {
        if (!outcome) discard(Infinity);
      }
    }

    const unsubscribe = onAbort(signal, () => signal && finish(abortError(signal)));
    route.dispatcher.dispatch(dispatchOptions(route, request), {
      onRequestStart(started) {
        controller = started;
        if (outcome instanceof Error) started.abort(outcome);
      },
      onResponseStart(_, status, raw) {
        if (status < 200) return;
        const headers = Object.fromEntries(
          Object.entries(raw).map(([name, value]) => [name, [value].flat().join(", ")]),
        );
        const length = request.method === "HEAD" ? 0 : Number(headers["content-length"] ?? Infinity);
        resolve({
          request,
          status,
          headers,
          body: body(),
          discard: () => (outcome ? undefined : discard(length)),
        });
      },
      onResponseData(flow, chunk) {
        if (draining || chunk.length === 0) return;
        chunks.push(chunk);
        held += chunk.length;
        if (held >= HIGH_WATER) flow.pause();
        wake?.();
      },
      onResponseEnd: () => finish("complete"),
      onResponseError: (_, error) => finish(connectionError(error, request.url, route.proxy)),
    });
  });
}

function dispatchOptions({ forwarding, timeout }: Route, request: HttpRequest): Dispatcher.DispatchOptions {
  const { url, method = "GET", authorization, form, body, responseTimeout = 0 } = request;
  // Some servers label a gzip layer as an encoding. Digests are of the bytes as they are sent.
  const headers = { "user-agent": "longshore", "accept-encoding": "identity", ...request.headers };
  return {
    origin: url.origin,
    path: (forwarding ? url.origin : "") + url.pathname + url.search,
    method,
    headers: { ...headers, ...forwarding, ...(authorization && { authorization }) },
    // Undici takes any async iterable, though its type names only streams.
    body: typeof body === "function" ? (releasing(body()) as unknown as Readable) : (body ?? form),
    headersTimeout: Math.max(timeout, Math.ceil(responseTimeout)),
    // undici closes a connection after HEAD unless told otherwise, and a new one costs a TLS handshake.
    reset: false,
  };
}

/**
 * Lets the producer reuse each chunk. After a chunk above the socket's high-water mark, undici waits until it has
 * been sent. A smaller one may still be queued, so it is copied.
 */
async function* releasing(chunks: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
  const highWaterMark = getDefaultHighWaterMark(false);
  for await (const chunk of chunks) yield chunk.length > highWaterMark ? chunk : Buffer.from(chunk);
}
