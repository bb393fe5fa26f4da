import { unescape } from "node:querystring";
import {
  invalidInput,
  isLongshoreError,
  LongshoreError,
  type LongshoreEvent,
  type MaybeSecret,
  messageOf,
  reveal,
} from "@longshore/core";
import { createEmitter, formatBytes, linkAbort } from "@longshore/core/internal";
import { type Clock, retry, systemClock } from "@longshore/waiter";
import type { Connections } from "./connections.js";
import { badResponse, limitExceeded, quoteServer, responseDetails, statusError } from "./errors.js";
import { exchange } from "./exchange.js";
import { showUrl, whyUnsafeTarget } from "./hosts.js";
import { type HttpRequest, type HttpResponse, parseWarnings } from "./message.js";
import type { NetworkOptions } from "./options.js";
import { createReadBuffers } from "./read-buffers.js";

const MAX_REDIRECTS = 10;
/** In milliseconds. A server that asks for a longer delay gets an error in place of a hung caller. */
const MAX_RETRY_AFTER = 60_000;
const DEFAULT_MAX_SIZE = 64 * 2 ** 20;

/** A request failed, and will be made again. */
export interface RegistryRetryEvent extends LongshoreEvent {
  type: "registry.retry";
  attempt: number;
  /** Milliseconds until the next attempt. */
  delay: number;
}

/** A server's `Warning` header, a mirror or a login that failed, or a corrupt file that was replaced. */
export interface RegistryWarningEvent extends LongshoreEvent {
  type: "registry.warning";
}

/** What the HTTP client reports. */
export type HttpEvent = RegistryRetryEvent | RegistryWarningEvent;

/** What the requests of one operation share. */
export interface HttpContext {
  readonly signal: AbortSignal | undefined;
  readonly emit: (event: HttpEvent) => void;
}

/** What can go straight into an `Authorization` header. */
export type HttpCredentials = { username: MaybeSecret; password: MaybeSecret } | { token: MaybeSecret };

export interface HttpGetOptions {
  headers?: Readonly<Record<string, string>>;
  /** Sent to the URL's own origin only. Default: the user and password in the URL. */
  credentials?: HttpCredentials;
  /** In bytes. Default: 64 MiB. */
  maxSize?: number;
  signal?: AbortSignal;
  onEvent?: (event: HttpEvent) => void;
}

export interface HttpDocument {
  status: number;
  headers: HttpResponse["headers"];
  /** Where the redirects ended. */
  url: string;
  body: Buffer;
}

/** HTTP with proxies, private authorities, redirects and retries. It knows nothing of registries. */
export interface HttpClient {
  readonly clock: Clock;
  /** Reads a document. Any status but 2xx and 304 is an error. */
  get(url: string | URL, options?: HttpGetOptions): Promise<HttpDocument>;
  /** Makes a request once, following redirects. */
  send(request: HttpRequest, call: HttpContext): Promise<HttpResponse>;
  /** Repeats `task` while it fails with a transient error. */
  retry<T>(subject: string, call: HttpContext, task: () => Promise<T>): Promise<T>;
  /** Resolves a URL that the server at `from` gave, as in a redirect. Throws if it is not safe to follow. */
  resolveTarget(from: URL, address: string): URL;
  /** Gives back a chunk of a body that nothing refers to any more. */
  recycle(chunk: Uint8Array): void;
  /** A signal for one piece of work, which also fires when the client is closed. */
  link(signal: AbortSignal | undefined): { signal: AbortSignal; release: () => void };
  /** Cancels what is in flight and closes the connections. Later calls open new ones. */
  close(): Promise<void>;
}

export function authorizationOf(credentials: HttpCredentials): string {
  if ("token" in credentials) return `Bearer ${reveal(credentials.token)}`;
  const login = `${reveal(credentials.username)}:${reveal(credentials.password)}`;
  return `Basic ${Buffer.from(login).toString("base64")}`;
}

const redirects = new Set([301, 302, 303, 307, 308]);

const isTransient = (error: unknown) =>
  isLongshoreError(error) &&
  error.retryable &&
  error.code !== "REGISTRY_QUOTA_EXCEEDED" &&
  (responseDetails(error).retryAfter ?? 0) <= MAX_RETRY_AFTER;

export function createHttpClient(options: NetworkOptions = {}): HttpClient {
  const { clock = systemClock } = options;
  const buffers = createReadBuffers();
  const warned = new Set<string>();
  let connections: Promise<Connections> | undefined;
  let lifetime = new AbortController();

  function surfaceWarnings({ headers, request }: HttpResponse, call: HttpContext): void {
    for (const text of parseWarnings(headers)) {
      const message = `${request.url.host} warns: ${quoteServer(text, request)}`;
      if (warned.has(message) || warned.size >= 100) continue;
      warned.add(message);
      call.emit({ type: "registry.warning", level: "warning", subject: request.url.host, message });
    }
  }

  const http: HttpClient = {
    clock,
    recycle: (chunk) => buffers.recycle(chunk),
    link: (signal) => linkAbort(signal, lifetime.signal),

    async send(first, call) {
      connections ??= import("./connections.js").then((module) => module.openConnections(options, buffers));
      const pools = await connections;
      for (let request = first, hops = 0; ; hops++) {
        const response = await exchange(pools.route(request.url), request, call.signal);
        surfaceWarnings(response, call);
        const { location } = response.headers;
        if (!redirects.has(response.status) || location === undefined) return response;
        response.discard();
        const url = http.resolveTarget(request.url, location);
        const sameOrigin = url.origin === first.url.origin;
        if (first.form !== undefined && !sameOrigin)
          throw unsafeTarget(request.url, url, "credentials would go with it");
        if (hops === MAX_REDIRECTS) {
          throw limitExceeded("redirects", showUrl(first.url), `redirects more than ${MAX_REDIRECTS} times`);
        }
        request = { ...first, url, authorization: sameOrigin ? first.authorization : undefined };
      }
    },

    resolveTarget(from, address) {
      if (!URL.canParse(address, from.href))
        throw badResponse(showUrl(from), "names an address that is not a URL");
      const url = new URL(address, from);
      const reason = whyUnsafeTarget(from, url, options);
      if (reason) throw unsafeTarget(from, url, reason);
      return url;
    },

    retry: (subject, { signal, emit }, task) =>
      retry(task, {
        attempts: options.retry?.attempts ?? 6,
        backoff: options.retry?.backoff,
        clock,
        signal,
        retryIf: isTransient,
        retryAfter: (error) => responseDetails(error).retryAfter,
        onRetry: ({ error, attempt, delay }) =>
          emit({ type: "registry.retry", subject, message: `Retrying: ${messageOf(error)}`, attempt, delay }),
      }),

    async get(address, { headers, credentials, maxSize = DEFAULT_MAX_SIZE, signal, onEvent } = {}) {
      const url = parseUrl(String(address));
      const inUrl = url.username
        ? { username: unescape(url.username), password: unescape(url.password) }
        : undefined;
      const login = credentials ?? inUrl;
      const secrets = login && "password" in login ? [reveal(login.password)] : [];
      const request = { url, headers, authorization: login && authorizationOf(login), secrets };
      const linked = http.link(signal);
      const call = { signal: linked.signal, emit: createEmitter(onEvent) };
      const attempt = async () => {
        const response = await http.send(request, call);
        const { status } = response;
        if (status >= 300 && status !== 304) throw await statusError(response, showUrl(url), clock.now());
        const body = await readBody(response, maxSize, "bufferedBytes");
        return { status, headers: response.headers, url: response.request.url.href, body };
      };
      return http.retry(showUrl(url), call, attempt).finally(linked.release);
    },

    async close() {
      const open = connections;
      connections = undefined;
      lifetime.abort(new LongshoreError("ABORTED", "Cancelled: the client was closed."));
      lifetime = new AbortController();
      await (await open)?.close();
    },
  };
  return http;
}

/** The whole body, refused as soon as it is known to be longer than `maxSize`. */
export async function readBody(response: HttpResponse, maxSize: number, limit: string): Promise<Buffer> {
  const refuse = () =>
    limitExceeded(
      limit,
      showUrl(response.request.url),
      `is larger than the limit of ${formatBytes(maxSize)}`,
    );
  if (Number(response.headers["content-length"]) > maxSize) {
    response.discard();
    throw refuse();
  }
  const parts: Buffer[] = [];
  let size = 0;
  for await (const chunks of response.body) {
    const part = Buffer.concat(chunks);
    size += part.length;
    if (size > maxSize) throw refuse();
    parts.push(part);
  }
  return Buffer.concat(parts);
}

function parseUrl(address: string): URL {
  if (/^https?:\/\//i.test(address) && URL.canParse(address)) return new URL(address);
  throw invalidInput("a URL", [
    { path: "", message: "expected an address that starts with https:// or http://" },
  ]);
}

function unsafeTarget(from: URL, to: URL, reason: string): LongshoreError {
  const message = `${from.host} points to ${showUrl(to)}, which is refused because ${reason}.`;
  return new LongshoreError("REGISTRY_UNSAFE_URL", message, { subject: from.host });
}
