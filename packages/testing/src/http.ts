import type { IncomingMessage } from "node:http";
import type { RequestOptions } from "node:https";

/** Sends a request, and resolves when the response headers have arrived. */
export async function send(
  url: string,
  options: RequestOptions = {},
  body?: string,
): Promise<IncomingMessage> {
  const { request } = url.startsWith("https:") ? await import("node:https") : await import("node:http");
  return new Promise((resolve, reject) => {
    request(url, { agent: false, ...options }, resolve)
      .on("error", reject)
      .end(body);
  });
}
