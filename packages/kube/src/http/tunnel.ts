import { once } from "node:events";
import type { IncomingMessage } from "node:http";
import { connect, isIP, type Socket } from "node:net";
import { addAbortSignal } from "node:stream";
import { messageOf } from "@longshore/core";

const PATIENCE = 30_000;
const PORTS: Record<string, number | undefined> = { "http:": 80, "https:": 443, "socks5:": 1080 };

const endpointOf = ({ hostname, port, protocol }: URL) => ({
  host: hostname.replace(/^\[|\]$/g, ""),
  port: Number(port || PORTS[protocol]),
});

const loginOf = ({ username, password }: URL) => [username, password].map(decodeURIComponent);

/** A connection to `server` through a proxy, which resolves the server's name. */
export function openTunnel(proxy: URL, server: URL, signal: AbortSignal): Promise<Socket> {
  return (proxy.protocol === "socks5:" ? bySocks : byConnect)(proxy, server, signal).catch(
    (error: unknown) => {
      // With no cause: a TLS error would pass for the server's, and the SOCKS library's holds the password.
      throw new Error(`the proxy failed: ${messageOf(error)}`);
    },
  );
}

async function byConnect(proxy: URL, server: URL, signal: AbortSignal): Promise<Socket> {
  const http = await (proxy.protocol === "https:" ? import("node:https") : import("node:http"));
  const target = `${server.hostname}:${endpointOf(server).port}`;
  const login = Buffer.from(loginOf(proxy).join(":")).toString("base64");
  const request = http.request({
    ...endpointOf(proxy),
    method: "CONNECT",
    path: target,
    headers: { host: target, ...(proxy.username && { "proxy-authorization": `Basic ${login}` }) },
    // Left alone, Node would check the proxy's certificate against the `host` header.
    servername: isIP(endpointOf(proxy).host) ? "" : proxy.hostname,
    agent: false,
    timeout: PATIENCE,
    signal,
  });
  request.once("timeout", () => request.destroy(new Error("it does not answer")));
  const [{ statusCode }, socket] = (await once(request.end(), "connect")) as [IncomingMessage, Socket];
  if (statusCode === 200) return socket.setTimeout(0);
  socket.destroy();
  throw new Error(`it answered HTTP ${statusCode ?? ""}`);
}

// Undici's own SOCKS agent reconnects for ever to a server whose certificate is for another name.
async function bySocks(proxy: URL, server: URL, signal: AbortSignal): Promise<Socket> {
  const { SocksClient } = await import("socks");
  const socket = addAbortSignal(signal, connect(endpointOf(proxy)));
  await once(socket, "connect");
  const [userId, password] = loginOf(proxy);
  await SocksClient.createConnection({
    proxy: { ...endpointOf(proxy), type: 5, userId, password },
    command: "connect",
    destination: endpointOf(server),
    existing_socket: socket,
    timeout: PATIENCE,
  });
  return socket;
}
