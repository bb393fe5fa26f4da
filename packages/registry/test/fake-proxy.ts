import { once } from "node:events";
import { createServer, request } from "node:http";
import { type AddressInfo, connect, type Socket } from "node:net";
import { onTestFinished } from "vitest";

/** An HTTP proxy for which every host is loopback. It ends with the test. */
export async function fakeProxy(authorization?: string): Promise<{ host: string; asked: string[] }> {
  const asked: string[] = [];
  const sockets = new Set<Socket>();
  const track = (socket: Socket) => (sockets.add(socket), socket.on("error", () => undefined));

  const server = createServer(({ url = "", method, headers }, response) => {
    asked.push(url);
    const { port, pathname, search } = new URL(url);
    request({ host: "127.0.0.1", port, path: pathname + search, method, headers, agent: false }, (answer) =>
      answer.pipe(response.writeHead(answer.statusCode ?? 502, answer.headers)),
    ).end();
  });
  server.on("connection", track).on("connect", ({ url = "", headers }, socket) => {
    asked.push(url);
    if (headers["proxy-authorization"] !== authorization)
      return void socket.end("HTTP/1.1 407 Who Are You\r\n\r\n");
    socket.write("HTTP/1.1 200 OK\r\n\r\n");
    socket.pipe(track(connect(Number(url.split(":").at(-1)), "127.0.0.1"))).pipe(socket);
  });
  server.keepAliveTimeout = 0;
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  return { host: `127.0.0.1:${(server.address() as AddressInfo).port}`, asked };
}
