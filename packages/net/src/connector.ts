import { once } from "node:events";
import type { IncomingMessage } from "node:http";
import net, { isIP, type Socket } from "node:net";
import { unescape } from "node:querystring";
import tls, { type SecureContext } from "node:tls";
import { messageOf } from "@longshore/core";
import { onAbort } from "@longshore/core/internal";
import { endpoint } from "./hosts.js";
import { proxyAuthorization, ProxyError } from "./proxy.js";
import type { ReadBuffers } from "./read-buffers.js";
import { createTlsContext } from "./tls.js";

export interface TlsOptions {
  /** From `createTlsContext`. Default: the system's trust store. */
  secureContext?: SecureContext;
  /** The name to ask for and to verify. Default: the URL's host. */
  servername?: string;
  rejectUnauthorized?: boolean;
}

export interface ConnectorOptions {
  tls?: TlsOptions;
  /** The proxy to tunnel through, from `proxyFor`. It resolves the server's name. */
  proxy?: URL;
  /** For the connection to an HTTPS proxy. */
  proxyTls?: TlsOptions;
  /** Milliseconds for each step: connecting, the tunnel and the handshake. Default: 10 s, or 30 s with a proxy. */
  timeout?: number;
  /** Destroys every socket, including those still connecting, which destroying an undici pool leaves open. */
  signal: AbortSignal;
  buffers?: ReadBuffers;
}

/** The `connect` option of an undici `Pool`. */
export type Connector = (target: unknown, done: (...result: [null, Socket] | [Error, null]) => void) => void;

/**
 * A timeout is counted in this many ticks, so that a pause of this process counts as one. Node runs timers before it
 * reads sockets, so a single timer would expire with the answer waiting to be read.
 */
const TICKS = 10;

/** Opens connections to `server`, directly or through a proxy. A failure of the proxy is a `ProxyError`. */
export function createConnector(server: URL, options: ConnectorOptions): Connector {
  const { proxy, signal, buffers, timeout = proxy ? 30_000 : 10_000 } = options;
  const sessions = new Map<URL, Buffer>();
  let systemContext: SecureContext | undefined;

  /** Waits for one step of connecting, and destroys the socket if that fails or takes too long. */
  async function step<T>(socket: Socket, work: Promise<T>): Promise<T> {
    let ticks = 0;
    const timer = setInterval(() => {
      if (++ticks === TICKS)
        socket.destroy(Object.assign(new Error(`no answer within ${timeout} ms`), { code: "ETIMEDOUT" }));
    }, timeout / TICKS);
    try {
      return await work;
    } catch (error) {
      socket.destroy();
      throw error;
    } finally {
      clearInterval(timer);
    }
  }

  async function connect(url: URL, settings: TlsOptions = {}, tunnel?: Socket): Promise<Socket> {
    const address = { ...endpoint(url), autoSelectFamily: true };
    const secure = url.protocol === "https:";
    const name = settings.servername || address.host;
    const open = (onread?: net.OnReadOpts) =>
      secure
        ? tls.connect({
            ...address,
            ...{ onread },
            socket: tunnel,
            secureContext: settings.secureContext ?? (systemContext ??= createTlsContext()),
            rejectUnauthorized: settings.rejectUnauthorized ?? true,
            // RFC 6066 allows no IP address as the server name.
            servername: isIP(name) ? undefined : name,
            checkServerIdentity: (_, certificate) => tls.checkServerIdentity(name, certificate),
            ALPNProtocols: ["http/1.1"],
            session: sessions.get(url),
          })
        : net.connect({ ...address, onread });
    const socket = buffers && !proxy ? buffers.attach(open) : open();
    socket.setNoDelay(true).setKeepAlive(true, 60_000);
    socket.on("session", (session: Buffer) => sessions.set(url, session));
    // A TLS alert leaves the socket open, and undici would then report only that the other side closed it.
    socket.on("error", (error: Error) => socket.destroy(error));
    const ready = once(socket, secure ? "secureConnect" : "connect");
    socket.once(
      "close",
      onAbort(signal, () => socket.destroy(new Error("The client was closed."))),
    );
    await step(socket, ready);
    return socket;
  }

  async function connectThrough(proxy: URL): Promise<Socket> {
    let socket: Socket;
    try {
      socket = await connect(proxy, options.proxyTls);
      await step(socket, (proxy.protocol === "socks5:" ? socksTunnel : httpTunnel)(socket, proxy, server));
    } catch (error) {
      if (error instanceof ProxyError) throw error;
      // The SOCKS library's errors hold the password.
      const cause = proxy.protocol === "socks5:" ? undefined : error;
      throw new ProxyError(`the proxy failed: ${messageOf(error)}`, { cause });
    }
    return server.protocol === "https:" ? connect(server, options.tls, socket) : socket;
  }

  return (_, done) => {
    (proxy ? connectThrough(proxy) : connect(server, options.tls)).then(
      (socket) => done(null, socket),
      (error: unknown) => done(error as Error, null),
    );
  };
}

async function httpTunnel(socket: Socket, proxy: URL, server: URL): Promise<void> {
  const { request } = await import("node:http");
  const target = `${server.hostname}:${endpoint(server).port}`;
  const headers = { host: target, ...proxyAuthorization(proxy) };
  const sent = request({ createConnection: () => socket, method: "CONNECT", path: target, headers }).end();
  const [{ statusCode: status = 0 }] = (await once(sent, "connect")) as [IncomingMessage];
  if (status !== 200) throw new ProxyError(`the proxy failed: it answered HTTP ${status}`, { status });
}

// Undici's own SOCKS agent reconnects for ever to a server whose certificate is for another name.
async function socksTunnel(socket: Socket, proxy: URL, server: URL): Promise<void> {
  const { SocksClient } = await import("socks");
  const credentials = { userId: unescape(proxy.username), password: unescape(proxy.password) };
  await SocksClient.createConnection({
    proxy: { ...endpoint(proxy), type: 5, ...credentials },
    command: "connect",
    destination: endpoint(server),
    existing_socket: socket,
  });
}
