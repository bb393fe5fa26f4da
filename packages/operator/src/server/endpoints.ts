import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { LongshoreError, messageOf } from "@longshore/core";
import type { Metrics } from "./metrics.js";

/** Serves `/healthz`, `/readyz` and `/metrics`. */
export async function serveEndpoints(
  address: { port: number; host?: string },
  metrics: Metrics,
  isReady: () => boolean,
): Promise<{ port: number; close(): Promise<void> }> {
  async function respond(
    path: string | undefined,
  ): Promise<{ status?: number; contentType?: string; text: string }> {
    if (path === "/metrics") return metrics.scrape();
    if (path === "/readyz" && !isReady()) return { status: 503, text: "not ready\n" };
    return path === "/healthz" || path === "/readyz"
      ? { text: "ok\n" }
      : { status: 404, text: "not found\n" };
  }

  const server = createServer((request, response) => {
    respond(request.url?.split("?")[0]).then(
      ({ status = 200, contentType = "text/plain", text }) =>
        response.writeHead(status, { "content-type": contentType }).end(text),
      (error: unknown) => response.writeHead(500).end(messageOf(error)),
    );
  });
  try {
    await once(server.listen(address), "listening");
  } catch (error) {
    const message = `Cannot serve health and metrics on port ${address.port}: ${messageOf(error)}. Choose another in \`endpoints\`.`;
    throw new LongshoreError("OPERATOR_LISTEN_FAILED", message, {
      subject: String(address.port),
      cause: error,
    });
  }

  return {
    port: (server.address() as AddressInfo).port,
    async close() {
      const closed = once(server.close(), "close");
      server.closeAllConnections();
      await closed;
    },
  };
}
