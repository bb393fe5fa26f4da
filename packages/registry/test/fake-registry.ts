import { once } from "node:events";
import {
  createServer,
  type IncomingHttpHeaders,
  type OutgoingHttpHeaders,
  type ServerResponse,
} from "node:http";
import { createServer as createTlsServer, type ServerOptions } from "node:https";
import { type AddressInfo, connect } from "node:net";
import { text } from "node:stream/consumers";
import { onTestFinished } from "vitest";
import { type Content, flatten } from "./content.js";

export interface Seen {
  method: string;
  url: URL;
  headers: IncomingHttpHeaders;
  body: string;
  /** `manifests`, `blobs`, `tags` or `referrers`, and what follows it. */
  kind: string | undefined;
  reference: string | undefined;
}

export interface Reply {
  status: number;
  headers?: OutgoingHttpHeaders;
  body?: Buffer | string;
  /** Sends only so many bytes, and then drops the connection or falls silent. */
  stop?: { after: number; how: "cut" | "reset" | "stall" };
}

/** Gives a reply in place of the usual one, or undefined to let that be. */
export type Quirk = (request: Seen, usual: Reply) => Reply | undefined | Promise<Reply | undefined>;

export type FakeRegistry = Awaited<ReturnType<typeof fakeRegistry>>;

/** A server on loopback for the faults and vendors' habits that no real registry here has. It ends with the test. */
export async function fakeRegistry(tls?: ServerOptions) {
  const contents = new Map<string, Content>();
  const requests: Seen[] = [];
  const quirks = new Set<Quirk>();

  function usualReply({ url, kind, reference = "", headers }: Seen): Reply {
    const content = contents.get(reference);
    if (url.pathname === "/v2/") return { status: 200 };
    if (!content)
      return { status: 404, body: '{"errors":[{"code":"NAME_UNKNOWN","message":"no such thing"}]}' };
    const { bytes, size, digest, mediaType } = content;
    if (kind === "manifests")
      return {
        status: 200,
        headers: { "content-type": mediaType, "docker-content-digest": digest },
        body: bytes,
      };
    const [range, first, last] = /^bytes=(\d+)-(\d*)$/.exec(headers.range ?? "") ?? [];
    if (!range) return { status: 200, body: bytes };
    const [start, end] = [Number(first), Math.min(last ? Number(last) + 1 : size, size)];
    if (start >= size) return { status: 416 };
    return {
      status: 206,
      headers: { "content-range": `bytes ${start}-${end - 1}/${size}` },
      body: bytes.subarray(start, end),
    };
  }

  const server = tls ? createTlsServer(tls) : createServer();
  // After a pause of this process, the idle timeout would close a connection that a request is already on.
  server.keepAliveTimeout = 0;
  server.on("request", async (incoming, response) => {
    const url = new URL(incoming.url ?? "", origin);
    const [, kind, reference] = /\/(manifests|blobs|tags|referrers)\/([^/]+)$/.exec(url.pathname) ?? [];
    const body = await text(incoming).catch(() => "");
    const request = { method: incoming.method ?? "", url, headers: incoming.headers, body, kind, reference };
    requests.push(request);
    let reply = usualReply(request);
    for (const quirk of quirks) reply = (await quirk(request, reply)) ?? reply;
    send(response, reply);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  const { port } = server.address() as AddressInfo;
  const host = `127.0.0.1:${port}`;
  const origin = `${tls ? "https" : "http"}://${host}`;

  return {
    host,
    port,
    url: origin,
    requests,
    /** Stops listening. One connection stays open, so that the system gives the port to no other test. */
    async stop(): Promise<void> {
      const holder = connect({ host: "127.0.0.1", port, allowHalfOpen: true }).on("error", () => undefined);
      onTestFinished(() => void holder.destroy());
      await once(server, "connection");
      server.close();
    },
    /** Holds the content in every repository, and gives its name in `app`. */
    put(content: Content, tag = "1"): string {
      for (const part of flatten(content)) contents.set(part.digest, part);
      contents.set(tag, content);
      return `${host}/app:${tag}`;
    },
    /** Each quirk sees what those before it made of the reply. Gives the function that ends it. */
    quirk(quirk: Quirk): () => void {
      quirks.add(quirk);
      return () => void quirks.delete(quirk);
    },
    requestsFor: ({ digest }: { digest: string }) => requests.filter(({ reference }) => reference === digest),
  };
}

function send(response: ServerResponse, { status, headers, body = "", stop }: Reply): void {
  const all = { "content-length": Buffer.byteLength(body), ...headers };
  response.writeHead(
    status,
    Object.fromEntries(Object.entries(all).filter(([, value]) => value !== undefined)),
  );
  if (!stop) return void response.end(body);
  response.flushHeaders();
  response.write(Buffer.from(body).subarray(0, stop.after), () => {
    if (stop.how === "cut") response.socket?.end();
    if (stop.how === "reset") response.socket?.resetAndDestroy();
  });
}

export const json = (value: unknown, headers?: OutgoingHttpHeaders): Reply => ({
  status: 200,
  headers,
  body: JSON.stringify(value),
});

export const redirect = (location: string): Reply => ({ status: 307, headers: { location } });

/** A header that is set to undefined is left out. */
export const withHeaders = (reply: Reply, headers: OutgoingHttpHeaders): Reply => ({
  ...reply,
  headers: { ...reply.headers, ...headers },
});

/** A quirk for one blob or manifest, and for its first few requests only if `times` is given. */
export function only({ digest }: { digest: string }, quirk: Quirk, times = Infinity): Quirk {
  return (request, usual) =>
    request.reference === digest && times-- > 0 ? quirk(request, usual) : undefined;
}

export const basic = (username: string, password: string) =>
  `Basic ${Buffer.from(`${username}:${password}`).toString("base64")}`;

/** Makes a registry want this very `Authorization` header. */
export function demand(authorization: string, challenge = 'Basic realm="fake"'): Quirk {
  return ({ headers }) =>
    headers.authorization === authorization
      ? undefined
      : { status: 401, headers: { "www-authenticate": challenge } };
}

/** Makes a registry want tokens, which it hands out at `/token` to anyone whom `admit` lets in. */
export function demandTokens(
  registry: FakeRegistry,
  options: {
    challenge?: (realm: string) => string;
    answer?: (token: string) => object;
    admit?: (request: Seen) => boolean;
  } = {},
) {
  const {
    challenge = (realm) => `Bearer realm="${realm}",service="fake",scope="repository:app:pull"`,
    answer = (token) => ({ token, expires_in: 300 }),
    admit = () => true,
  } = options;
  const asked: Seen[] = [];
  const valid = new Set<string | undefined>();
  registry.quirk((request) => {
    if (request.url.pathname !== "/token") {
      return valid.has(request.headers.authorization)
        ? undefined
        : { status: 401, headers: { "www-authenticate": challenge(`${registry.url}/token`) } };
    }
    const token = `token-${asked.push(request)}`;
    if (!admit(request)) return { status: 401 };
    valid.add(`Bearer ${token}`);
    return json(answer(token));
  });
  return { asked, revoke: () => valid.clear() };
}
