import { once } from "node:events";
import { createServer, type IncomingHttpHeaders, type IncomingMessage, type ServerResponse } from "node:http";
import { Agent, request as httpsRequest } from "node:https";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import type { Secret } from "@longshore/core";
import { kubeconfigOf } from "./kubeconfigs.js";

/** A request that reached the front. */
export interface Seen {
  method: string;
  path: string;
  query: Record<string, string>;
  headers: IncomingHttpHeaders;
  body: string;
  /** As RBAC would put it, but `discover` for anything that is not about objects. */
  verb: string;
  /** The client's port, which tells one connection from another. */
  port: number | undefined;
  open: boolean;
}

/** Answers in the server's place. `pass` hands the request on after all. */
export type Fault = (response: ServerResponse, pass: () => void) => unknown;

export type Front = Awaited<ReturnType<typeof startFront>>;

/** Stands before a real API server, to record what is sent and to be the network that fails. */
export async function startFront({ server, ca, token }: { server: string; ca: string; token: string }) {
  const agent = new Agent({ ca, keepAlive: true });
  const requests: Seen[] = [];
  const faults = new Set<{ matches: (seen: Seen) => boolean; fault: Fault; left: number }>();
  const streams = new Set<IncomingMessage>();

  function forward(url: string, seen: Seen, response: ServerResponse): void {
    const { host, ...headers } = seen.headers;
    const options = { agent, method: seen.method, headers: { ...headers, authorization: `Bearer ${token}` } };
    const upstream = httpsRequest(server + url, options, (answer) => {
      if (response.destroyed) return void answer.destroy();
      response.writeHead(answer.statusCode ?? 502, answer.headers).flushHeaders();
      answer.on("error", () => response.destroy()).pipe(response);
      if (seen.verb === "watch") streams.add(answer.on("close", () => streams.delete(answer)));
    });
    upstream.on("error", () => response.destroy()).end(seen.body);
    response.on("close", () => response.writableFinished || upstream.destroy());
  }

  const front = createServer(async (request, response) => {
    const { method = "", url = "", headers, socket } = request;
    const { pathname: path, searchParams } = new URL(url, server);
    const query = Object.fromEntries(searchParams);
    const body = await text(request).catch(() => "");
    const verb = verbOf(method, path, query);
    const seen: Seen = { method, path, query, headers, body, verb, port: socket.remotePort, open: true };
    requests.push(seen);
    response.on("close", () => (seen.open = false));
    const pass = () => forward(url, seen, response);
    const rule = [...faults].find(({ matches, left }) => left > 0 && matches(seen));
    if (!rule) return pass();
    rule.left--;
    rule.fault(response, pass);
  });
  // Neither side is to close an idle connection, which would race the next request after a pause.
  front.keepAliveTimeout = 600_000;
  await once(front.listen(0, "127.0.0.1"), "listening");
  const url = `http://127.0.0.1:${(front.address() as AddressInfo).port}`;
  const kubeconfig: Secret = kubeconfigOf({ server: url }, {});

  return {
    url,
    kubeconfig,
    requests,
    /** The requests with this verb, for one resource if it is named. */
    seen: (verb: string, plural = "") =>
      requests.filter((seen) => seen.verb === verb && seen.path.endsWith(plural)),
    /** How many watches the server is answering. */
    get watching() {
      return streams.size;
    },
    /** Meets the next `times` requests that match with a fault. Returns the function that ends it sooner. */
    inject(which: string | ((seen: Seen) => boolean), fault: Fault, times = Infinity) {
      const matches = typeof which === "string" ? (seen: Seen) => seen.verb === which : which;
      const rule = { matches, fault, left: times };
      faults.add(rule);
      return () => void faults.delete(rule);
    },
    /** Keeps the present watches open, but passes nothing more on. */
    mute: () => streams.forEach((stream) => stream.unpipe()),
    cut: () => front.closeAllConnections(),
    close() {
      front.close().closeAllConnections();
      agent.destroy();
    },
  };
}

function verbOf(method: string, path: string, query: Record<string, string>): string {
  if (method !== "GET") return { POST: "create", PUT: "update" }[method] ?? method.toLowerCase();
  const rest = /^\/(?:api|apis\/[^/]+)\/[^/]+(?:\/namespaces\/[^/]+(?=\/))?\/(.+)/.exec(path)?.[1];
  if (rest === undefined) return "discover";
  return query.watch ? "watch" : rest.includes("/") ? "get" : "list";
}

/** The API's `Status` object for a failure. */
export const statusObject = (code: number, more: object = {}) => ({
  kind: "Status",
  apiVersion: "v1",
  status: "Failure",
  message: `injected ${code}`,
  code,
  ...more,
});

/** Refuses as the API server would. */
export const refuse =
  (code: number, headers: Record<string, string> = {}): Fault =>
  (response) =>
    response.writeHead(code, headers).end(JSON.stringify(statusObject(code)));

/** Drops the connection with no answer. */
export const drop: Fault = (response) => response.destroy();

/** Lets the server handle the request, and then drops the connection. */
export const dropResponse: Fault = (response, pass) => {
  response.writeHead = () => response.destroy();
  pass();
};

/** Never answers. */
export const hang: Fault = () => undefined;
