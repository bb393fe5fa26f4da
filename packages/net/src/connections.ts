import type { SecureContext } from "node:tls";
import { invalidInput, LongshoreError, messageOf, parseDuration, reveal } from "@longshore/core";
import { type Dispatcher, Pool } from "undici";
import { createConnector, type TlsOptions } from "./connector.js";
import { hostOptions } from "./hosts.js";
import type { HostOptions, NetworkOptions } from "./options.js";
import { proxyAuthorization, proxyFor } from "./proxy.js";
import type { ReadBuffers } from "./read-buffers.js";
import { createTlsContext } from "./tls.js";

/** How requests reach one origin. */
export interface Route {
  dispatcher: Dispatcher;
  /** The stall timeout, in milliseconds. */
  timeout: number;
  proxy?: URL;
  /** The headers for a proxy that forwards requests, as opposed to one that tunnels them. */
  forwarding?: Record<string, string>;
}

/** A pool of connections for each origin. Idle ones do not keep the process alive. */
export interface Connections {
  route(url: URL): Route;
  close(): Promise<void>;
}

export function openConnections(options: NetworkOptions, buffers: ReadBuffers): Connections {
  const timeout = Math.ceil(Math.min(parseDuration(options.stallTimeout ?? "30s"), 2 ** 31 - 1));
  const routes = new Map<string, Route>();
  const closed = new AbortController();
  let defaultContext: SecureContext | undefined;

  function tlsOptions(url: URL | undefined): TlsOptions | undefined {
    if (url?.protocol !== "https:") return undefined;
    const host = hostOptions(options, url.host);
    const secureContext =
      (host.ca ?? host.cert ?? host.key)
        ? contextFor(url.host, host, options)
        : (defaultContext ??= contextFor(url.host, {}, options));
    return { secureContext, rejectUnauthorized: !host.insecureSkipTlsVerify };
  }

  function pool(server: URL, proxy?: URL): Dispatcher {
    const connect = createConnector(server, {
      tls: tlsOptions(server),
      proxy,
      proxyTls: tlsOptions(proxy),
      // A busy event loop alone can delay a handshake by more than a very short `stallTimeout`.
      timeout: Math.max(proxy ? timeout : Math.min(timeout, 10_000), 2000),
      signal: closed.signal,
      buffers,
    });
    return new Pool(server.origin, { headersTimeout: timeout, bodyTimeout: timeout, connect });
  }

  function open(url: URL): Omit<Route, "timeout"> {
    const proxy = selectProxy(url, options);
    if (url.protocol === "http:" && proxy && proxy.protocol !== "socks5:")
      return { dispatcher: pool(proxy), proxy, forwarding: { ...proxyAuthorization(proxy), host: url.host } };
    return { dispatcher: pool(url, proxy), proxy };
  }

  return {
    route(url) {
      const route = routes.get(url.origin) ?? { ...open(url), timeout };
      routes.set(url.origin, route);
      return route;
    },
    async close() {
      const closing = [...routes.values()].map(({ dispatcher }) => dispatcher.destroy());
      closed.abort();
      await Promise.all(closing);
    },
  };
}

function selectProxy(url: URL, options: NetworkOptions): URL | undefined {
  try {
    return proxyFor(url, options);
  } catch (error) {
    const message = `${messageOf(error)} Correct the proxy option, HTTPS_PROXY or HTTP_PROXY.`;
    throw new LongshoreError("REGISTRY_PROXY_FAILED", message);
  }
}

function contextFor(name: string, host: HostOptions, { ca, env }: NetworkOptions): SecureContext {
  try {
    const extraCa = [ca, host.ca].filter((pem) => pem !== undefined);
    return createTlsContext({ extraCa, cert: host.cert, key: reveal(host.key), env });
  } catch (error) {
    const message = `the certificate and key cannot be used (${messageOf(error)}). Give a matching pair in PEM, with no passphrase`;
    throw invalidInput(`the TLS settings of ${name}`, [{ path: "", message }]);
  }
}
