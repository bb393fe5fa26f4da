import { once } from "node:events";
import { createServer, type RequestListener } from "node:http";
import type { AddressInfo } from "node:net";

/** Serves HTTP on a free loopback port, and counts the connections. */
export async function serve(listener: RequestListener) {
  let connections = 0;
  const server = createServer({ keepAliveTimeout: 0 }, listener).on("connection", () => connections++);
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = server.address() as AddressInfo;
  return {
    port,
    url: `http://127.0.0.1:${port}`,
    connections: () => connections,
    stop: async () => server.close().closeAllConnections(),
  };
}
