import { is } from "@longshore/core";
import { createLinks } from "./connection/links.js";
import {
  asConnection,
  connectionShapes,
  destination,
  poolShapes,
  type SshConnection,
  type SshPoolOptions,
} from "./connection/options.js";
import type { SshHost } from "./host.js";
import { openHost } from "./open-host.js";

/** The options of {@link connect}. */
export interface ConnectOptions extends SshConnection, SshPoolOptions {
  /** Cancels connecting. Each later call takes a signal of its own. */
  signal?: AbortSignal;
}

/** Logs in to a host, waiting for it if it does not answer yet. Close it when done. */
export async function connect(options: ConnectOptions | string): Promise<SshHost> {
  const given: ConnectOptions = asConnection(options);
  is.assert(
    "connect",
    given,
    is.object(
      { ...connectionShapes, ...poolShapes, signal: is.signal } satisfies is.Validators<ConnectOptions>,
      "host",
    ),
  );
  return openHost(createLinks(given), given, given);
}

/** Connections that are shared: one for each host and login, jump hosts included. */
export interface SshPool {
  /** The connection stays until every host that was given out for it is closed, or the pool is. */
  connect(connection: SshConnection | string, options?: { signal?: AbortSignal }): Promise<SshHost>;
  /** Closes every host. The pool may be used again. */
  close(): Promise<void>;
}

/** Makes a pool, which opens nothing until it is asked for a host. */
export function createSshPool(options: SshPoolOptions = {}): SshPool {
  is.assert("createSshPool", options, is.object(poolShapes));
  const links = createLinks(options);
  const hosts = new Set<SshHost>();
  return {
    async connect(connection, { signal } = {}) {
      is.assert("connect", connection, destination);
      const host = await openHost(links, asConnection(connection), { onEvent: options.onEvent, signal });
      hosts.add(host);
      return { ...host, close: () => host.close().finally(() => hosts.delete(host)) };
    },
    async close() {
      const open = [...hosts];
      hosts.clear();
      await Promise.all(open.map((host) => host.close()));
      links.close();
    },
  };
}
