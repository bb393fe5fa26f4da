import type { RequestOptions } from "../cluster.js";

/** One request to the API server, and what its errors say of it. */
export interface ApiRequest extends RequestOptions {
  method: "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
  /** With its query. */
  path: string;
  /** What is being done, for messages: `apply`. */
  action: string;
  /** What it is done to: `Deployment shop/web`. */
  subject: string;
  /** What RBAC must allow. */
  permission?: Permission;
  accept?: string;
  body?: { type: string; text: string };
  /** Masks secrets in a message from the server. */
  redact?: (text: string) => string;
  /** Repeating it after an unknown outcome could do it twice, or report its own work as a conflict. */
  nonIdempotent?: boolean;
  /** The caller does its own retrying. */
  noRetry?: boolean;
  /** Makes the response a stream, which may be idle for this many milliseconds. */
  idleTimeout?: number;
}

/** A verb on a resource, as RBAC names them. */
export interface Permission {
  verb: string;
  group: string;
  resource: string;
  namespace: string | undefined;
}
