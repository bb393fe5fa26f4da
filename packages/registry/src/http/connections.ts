import { existsSync, readFileSync } from "node:fs";
import type { Socket } from "node:net";
import { unescape } from "node:querystring";
import tls from "node:tls";
import { invalidInput, messageOf, parseDuration, reveal } from "@longshore/core";
import type { buildConnector, Dispatcher } from "undici";
import { hostOptions } from "./hosts.js";
import type { HostOptions, NetworkOptions } from "./options.js";
import { proxyFor } from "./proxy.js";
import type { ReadBuffers } from "./read-buffers.js";

/** The way to one origin. */
export interface Route {
  dispatcher: Dispatcher;
  proxy?: URL;
  /** What a request needs for a proxy that forwards it, as opposed to one that tunnels it. */
  forwarding?: Record<string, string>;
}

/** A pool of connections for each origin. Idle ones do not keep the process alive. */
export interface Connections {
  route(url: URL): Route;
  close(): Promise<void>;
}

export async function openConnections(options: NetworkOptions, buffers: ReadBuffers): Promise<Connections> {
  const undici = await import("undici");
  const timeout = Math.ceil(Math.min(parseDuration(options.stallTimeout ?? "30s"), 2 ** 31 - 1));
  const timeouts = { headersTimeout: timeout, bodyTimeout: timeout };
  const connecting = { timeout: Math.min(timeout, 10_000), autoSelectFamily: true };
  const routes = new Map<string, Route>();
  // Destroying a pool leaves a socket that is still connecting, which would keep the process alive.
  const sockets = new Set<Socket>();

  function pool(url: URL): Dispatcher {
    const settings = url.protocol === "https:" ? tlsOptions(url) : connecting;
    const connector: buildConnector.connector = (target, callback) => {
      const socket = buffers.attach((onread) => {
        // A connector gives its socket at once, which its type does not say.
        const open: (...args: Parameters<typeof connector>) => unknown = undici.buildConnector({
          ...settings,
          onread,
        });
        return open(target, callback) as Socket;
      });
      // A TLS alert leaves the socket open, and undici would then report only that the other side closed it.
      socket.on("error", (error) => socket.destroy(error));
      sockets.add(socket.once("close", () => sockets.delete(socket)));
    };
    return new undici.Pool(url.origin, { ...timeouts, connect: connector });
  }

  function tlsOptions(url: URL) {
    const host = hostOptions(options, url.host);
    const secureContext = contextFor(url.host, host, options);
    return { ...connecting, secureContext, rejectUnauthorized: !host.insecureSkipTlsVerify };
  }

  function open(url: URL): Route {
    const proxy = proxyFor(url, options);
    if (!proxy) return { dispatcher: pool(url) };
    const login = Buffer.from(unescape(`${proxy.username}:${proxy.password}`)).toString("base64");
    const headers: Record<string, string> = proxy.username ? { "proxy-authorization": `Basic ${login}` } : {};
    if (url.protocol === "http:")
      return { dispatcher: pool(proxy), proxy, forwarding: { ...headers, host: url.host } };
    const tunnel = {
      uri: proxy.origin,
      headers,
      requestTls: tlsOptions(url),
      clientFactory: () => pool(proxy),
    };
    return { dispatcher: new undici.ProxyAgent({ ...timeouts, ...tunnel }), proxy };
  }

  return {
    route(url) {
      const route = routes.get(url.origin) ?? open(url);
      routes.set(url.origin, route);
      return route;
    },
    async close() {
      const closing = [...routes.values()].map(({ dispatcher }) => dispatcher.destroy());
      for (const socket of sockets) socket.destroy(new Error("The client was closed."));
      await Promise.all(closing);
    },
  };
}

function contextFor(name: string, host: HostOptions, options: NetworkOptions): tls.SecureContext {
  const pem = (value: string | Uint8Array | undefined) => (value === undefined ? value : Buffer.from(value));
  const added = [options.ca, host.ca].flatMap((ca) => pem(ca) ?? []);
  try {
    // Naming any authority replaces Node's own, so those are named too.
    const ca = added.length === 0 ? undefined : [...added, ...defaultAuthorities()];
    return tls.createSecureContext({ ca, cert: pem(host.cert), key: pem(reveal(host.key)) });
  } catch (error) {
    const message = `the certificate and key cannot be used (${messageOf(error)}). Give a matching pair in PEM, with no passphrase`;
    throw invalidInput(`the TLS settings of ${name}`, [{ path: "", message }]);
  }
}

function defaultAuthorities(): (string | Buffer)[] {
  // From Node 22.15 on. It knows of --use-system-ca too.
  const { getCACertificates } = tls as { getCACertificates?: () => string[] };
  if (getCACertificates) return getCACertificates();
  const extra = process.env.NODE_EXTRA_CA_CERTS;
  return extra && existsSync(extra)
    ? [...tls.rootCertificates, readFileSync(extra)]
    : [...tls.rootCertificates];
}
