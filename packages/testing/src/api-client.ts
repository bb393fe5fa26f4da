import type { Agent, IncomingMessage } from "node:http";
import { text } from "node:stream/consumers";
import { LongshoreError } from "@longshore/core";
import { send } from "./http.js";

/** What it takes to call an API server as its administrator. */
export interface ApiAccess {
  server: string;
  ca: string;
  token: string;
}

/** The few calls that the fixtures make. They do not use `@longshore/kube`, whose tests depend on them. */
export interface Api {
  /** Undefined if the object does not exist. */
  get<T = object>(path: string): Promise<T | undefined>;
  /** Rejects with the HTTP status as `details`. A PATCH is a strategic merge. */
  write<T = object>(method: "POST" | "PATCH" | "DELETE", path: string, body: object): Promise<T>;
  /** The response to a GET, unread. */
  open(path: string): Promise<IncomingMessage>;
}

/** Makes a client. With no `agent`, each call has a connection of its own and leaves nothing open. */
export function createApi(
  { server, ca, token }: ApiAccess,
  options: { agent?: Agent; signal?: AbortSignal } = {},
): Api {
  async function request(method: string, path: string, body?: object): Promise<IncomingMessage> {
    const json = body && JSON.stringify(body);
    const headers = {
      authorization: `Bearer ${token}`,
      "user-agent": "longshore-testing",
      "content-type": method === "PATCH" ? "application/strategic-merge-patch+json" : "application/json",
      "content-length": Buffer.byteLength(json ?? ""),
    };
    const response = await send(server + path, { ...options, method, headers, ca }, json);
    const { statusCode = 0 } = response;
    if (statusCode < 300) return response;
    const message = `${method} ${path} failed with HTTP ${statusCode}: ${await text(response)}`;
    throw new LongshoreError("TESTING_REQUEST_FAILED", message, {
      subject: path,
      retryable: statusCode >= 500 || statusCode === 429,
      details: statusCode,
    });
  }
  const parse = async <T>(response: IncomingMessage) => JSON.parse(await text(response)) as T;

  return {
    async get<T>(path: string) {
      try {
        return await parse<T>(await request("GET", path));
      } catch (error) {
        if (error instanceof LongshoreError && error.details === 404) return undefined;
        throw error;
      }
    },
    write: async (method, path, body) => parse(await request(method, path, body)),
    open: (path) => request("GET", path),
  };
}
