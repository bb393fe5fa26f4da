import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { onTestFinished } from "vitest";
import { digestOf } from "./content.js";

/** Answers a request in place of the server, and then gives true. */
export type Interceptor = (request: IncomingMessage, response: ServerResponse) => unknown;

/** A registry that takes pushes and, unlike Distribution 2, resumes a broken upload. It ends with the test. */
export async function fakeUploads(intercept?: Interceptor) {
  const stored = new Map<string, Buffer>();
  const sessions: Buffer[] = [];
  const requests: string[] = [];
  /** Each of these cuts one upload after so many bytes. */
  const cuts: number[] = [];

  const server = createServer(async (request, response) => {
    const { method, headers } = request;
    const { pathname, searchParams } = new URL(request.url ?? "", "http://localhost");
    const [, kind, reference = ""] = /\/(uploads|blobs|manifests)\/([^/]*)$/.exec(pathname) ?? [];
    requests.push(`${method} ${kind}`);
    if (await intercept?.(request, response)) return;
    const id = method === "POST" ? sessions.push(Buffer.alloc(0)) - 1 : Number(reference);
    const session = (kind === "uploads" && sessions[id]) || Buffer.alloc(0);
    if (method === "PATCH" && Number.parseInt(headers["content-range"] ?? "0") !== session.length)
      return void response.writeHead(416).end();

    const cut = method === "PATCH" ? cuts.shift() : undefined;
    const parts = [session];
    let size = 0;
    try {
      for await (const chunk of request) {
        parts.push(chunk);
        if ((size += chunk.length) > (cut ?? Infinity)) throw new Error("cut");
      }
    } catch {
      request.socket?.destroy();
      return void response.destroy();
    } finally {
      if (kind === "uploads") sessions[id] = Buffer.concat(parts);
    }
    const bytes = Buffer.concat(parts);

    if (method === "PUT") {
      // It believes the client's digest, so that tests see what the client verifies by itself.
      for (const key of [searchParams.get("digest") ?? reference, digestOf(bytes)]) stored.set(key, bytes);
      response.writeHead(201).end();
    } else if (kind === "uploads") {
      const progress = {
        location: `/v2/app/blobs/uploads/${id}?state=a%2Bb`,
        range: `0-${Math.max(bytes.length - 1, 0)}`,
      };
      response.writeHead(method === "GET" ? 204 : 202, progress).end();
    } else {
      const found = stored.get(reference);
      response
        .writeHead(found || !kind ? 200 : 404, found && { "docker-content-digest": digestOf(found) })
        .end(found);
    }
  });
  server.keepAliveTimeout = 0;
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  const host = `127.0.0.1:${(server.address() as AddressInfo).port}`;
  return { host, name: `${host}/app:1`, stored, sessions, requests, cuts };
}
