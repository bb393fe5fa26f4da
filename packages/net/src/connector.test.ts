import { once } from "node:events";
import { type AddressInfo, createServer, type Socket } from "node:net";
import { expect, onTestFinished, test } from "vitest";
import { createHttpClient } from "./client.js";
import { type ConnectorOptions, createConnector } from "./connector.js";

async function listen(serve: (socket: Socket) => unknown): Promise<string> {
  const server = createServer((socket) => void serve(socket.on("error", () => undefined)));
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  return `127.0.0.1:${(server.address() as AddressInfo).port}`;
}

const connectionError = (url: string, options: ConnectorOptions) =>
  new Promise((resolve) => createConnector(new URL(url), options)(undefined, resolve));

test("the HTTP client goes through a SOCKS5 proxy, which resolves the name", async () => {
  const proxy = await listen(async (socket) => {
    await once(socket, "data");
    socket.write(Buffer.from([5, 0]));
    const [request] = (await once(socket, "data")) as [Buffer];
    socket.write(Buffer.from([5, 0, 0, 1, 0, 0, 0, 0, 0, 0]));
    await once(socket, "data");
    socket.end(`HTTP/1.1 200 OK\r\nconnection: close\r\n\r\n${request.subarray(5, -2)}`);
  });
  const http = createHttpClient({ env: { HTTP_PROXY: `socks5://${proxy}` } });
  onTestFinished(() => http.close());
  expect((await http.get("http://charts.test/index.yaml")).body.toString()).toBe("charts.test");
});

test.each(["http", "socks5"])("a silent %s proxy times out", async (scheme) => {
  const proxy = new URL(`${scheme}://me:hunter2@${await listen((socket) => socket.resume())}`);
  const { signal } = new AbortController();
  expect(await connectionError("https://charts.test", { proxy, timeout: 50, signal })).toMatchObject({
    name: "ProxyError",
    message: expect.not.stringContaining("hunter2"),
  });
});

test("a pause of this process does not count as the server's silence", async () => {
  const host = await listen((socket) => socket.end());
  // Timers are the first to run after this phase of the event loop.
  await new Promise(setImmediate);
  const error = connectionError(`http://${host}`, { timeout: 20, signal: new AbortController().signal });
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 40);
  expect(await error).toBeNull();
});

test("the signal ends a handshake that hangs", async () => {
  const closed = new AbortController();
  const host = await listen((socket) => socket.once("data", () => closed.abort()));
  expect(await connectionError(`https://${host}`, { signal: closed.signal })).toMatchObject({
    message: "The client was closed.",
  });
});
