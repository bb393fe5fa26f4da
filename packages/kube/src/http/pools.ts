import { setMaxListeners } from "node:events";
import type { Socket } from "node:net";
import { addAbortSignal } from "node:stream";
import { createSecureContext, type SecureContext } from "node:tls";
import { LongshoreError, messageOf } from "@longshore/core";
import { throwIfAborted } from "@longshore/core/internal";
import type { buildConnector, Dispatcher, Pool } from "undici";
import type { Credentials } from "../config/credentials.js";
import type { Profile } from "../config/profile.js";
import { openTunnel } from "./tunnel.js";

/** Watches hold their connections, so they have a pool of their own and cannot starve requests. */
export interface Pools {
  requests: Dispatcher;
  watches: Dispatcher;
}

/**
 * Returns the function that gives the pools for some credentials: a renewed client certificate needs new
 * connections. When `closed` fires, every socket is destroyed, even one that is still connecting.
 */
export async function openPools(
  profile: Profile,
  options: { proxy: URL | undefined; concurrency: number; closed: AbortSignal },
): Promise<(credentials: Credentials) => Pools> {
  const { proxy, concurrency, closed } = options;
  const open = await (proxy ? throughProxy(proxy, profile.server, closed) : direct(profile.server, closed));
  setMaxListeners(0, closed);
  let current: (Pools & { cert: string | undefined }) | undefined;

  return (credentials) => {
    throwIfAborted(closed);
    if (current && current.cert === credentials.cert) return current;
    const tls = {
      // Parsed once, and not for each connection.
      secureContext: secureContext(profile, credentials),
      servername: profile.cluster["tls-server-name"],
      rejectUnauthorized: profile.cluster["insecure-skip-tls-verify"] !== true,
    };
    // What is in flight on the old connections runs to its end.
    for (const pool of [current?.requests, current?.watches]) pool?.close(() => undefined);
    return (current = { cert: credentials.cert, requests: open(tls, concurrency), watches: open(tls, null) });
  };
}

type Open = (tls: object, connections: number | null) => Dispatcher;

/** Undici's connector returns its socket, though its type does not say so. */
type Connector = (...parameters: Parameters<buildConnector.connector>) => Socket;

// Node 20 never takes its listener off a `signal` that is given to `connect`, and so would keep every socket.
const endingWith =
  (signal: AbortSignal, connector: buildConnector.connector): Connector =>
  (target, done) =>
    addAbortSignal(signal, (connector as Connector)(target, done));

async function direct(server: URL, signal: AbortSignal): Promise<Open> {
  // These alone load in a third of the time of undici's index, which brings fetch, caches and mocks.
  // @ts-expect-error -- undici declares types for its index only.
  const pool = (await import("undici/lib/dispatcher/pool.js")) as { default: typeof Pool };
  // @ts-expect-error -- as above.
  const connector = (await import("undici/lib/core/connect.js")) as { default: typeof buildConnector };
  return (tls, connections) =>
    new pool.default(server.origin, { connect: endingWith(signal, connector.default(tls)), connections });
}

async function throughProxy(proxy: URL, server: URL, signal: AbortSignal): Promise<Open> {
  const undici = await import("undici");
  return (tls, connections) => {
    const secure = endingWith(signal, undici.buildConnector(tls));
    const connect: buildConnector.connector = (target, done) => {
      openTunnel(proxy, server, signal).then(
        (httpSocket) => {
          if (server.protocol === "https:") secure({ ...target, httpSocket }, done);
          else done(null, addAbortSignal(signal, httpSocket));
        },
        (error: unknown) => done(error as Error, null),
      );
    };
    return new undici.Pool(server.origin, { connect, connections });
  };
}

function secureContext({ ca, server }: Profile, { cert, key }: Credentials): SecureContext {
  try {
    return createSecureContext({ ca, cert, key });
  } catch (error) {
    const message = `The client certificate or key for ${server.origin} cannot be used: ${messageOf(error)}. Check the kubeconfig's user.`;
    throw new LongshoreError("KUBE_CREDENTIALS", message, { subject: server.origin, cause: error });
  }
}
