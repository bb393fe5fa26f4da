import { is } from "@longshore/core";
import { mapConcurrent } from "@longshore/core/internal";
import {
  asConnection,
  connectionFields,
  connectionValidator,
  poolValidators,
  type SshConnection,
  type SshPoolOptions,
} from "./connection/options.js";
import { createConnectionPool } from "./connection/pool.js";
import { openHost } from "./host.js";
import type { SshHost } from "./ssh-host.js";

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
      {
        ...connectionFields,
        ...poolValidators,
        signal: is.signal,
      } satisfies is.Validators<ConnectOptions>,
      "host",
    ),
  );
  return openHost(createConnectionPool(given), given, given);
}

/** A connection pool, with one connection for each host and login, including jump hosts. */
export interface SshPool {
  /** The connection stays open until every `SshHost` that uses it is closed, or the pool is closed. */
  connect(connection: SshConnection | string, options?: { signal?: AbortSignal }): Promise<SshHost>;
  /** Closes every host. The pool may be used again. */
  close(): Promise<void>;
}

/** Creates a connection pool. It connects on first use. */
export function createSshPool(options: SshPoolOptions = {}): SshPool {
  is.assert("createSshPool", options, is.object(poolValidators));
  const pool = createConnectionPool(options);
  const hosts = new Set<SshHost>();
  return {
    async connect(connection, { signal } = {}) {
      is.assert("connect", connection, connectionValidator);
      const host = await openHost(pool, asConnection(connection), { onEvent: options.onEvent, signal });
      hosts.add(host);
      return { ...host, close: () => host.close().finally(() => hosts.delete(host)) };
    },
    async close() {
      const open = [...hosts];
      hosts.clear();
      await Promise.all(open.map((host) => host.close()));
      pool.close();
    },
  };
}

/** The options of {@link fanOut}. */
export interface FanOutOptions extends SshPoolOptions {
  /** How many hosts at once. 1 makes a rolling update. Default: 10. */
  concurrency?: number;
  /** Once this many hosts have failed, no more are started. Default: no limit. */
  stopAfterFailures?: number;
  /** Cancels the calls under way, whose hosts then count as failed, and skips the rest. */
  signal?: AbortSignal;
}

/** The outcome for one host. `host` and `port` are as they were given, and no credential is repeated. */
export type HostResult<T> = { host: string; port?: number } & (
  | { status: "done"; value: T }
  | { status: "failed"; error: unknown }
  | { status: "skipped" }
);

const optionsValidator = is.object({
  ...poolValidators,
  concurrency: (value, path) => (value === Infinity ? [] : is.positiveInteger(value, path)),
  stopAfterFailures: is.positiveInteger,
  signal: is.signal,
} satisfies is.Validators<FanOutOptions>);

/**
 * Connects to each host, runs `task` and closes it. Results are in the order of `hosts`, and a failure does
 * not reject.
 */
export async function fanOut<T>(
  hosts: readonly (SshConnection | string)[],
  task: (host: SshHost, index: number) => Promise<T>,
  options: FanOutOptions = {},
): Promise<HostResult<T>[]> {
  is.throwIfInvalid("fanOut", [
    ...is.arrayOf(connectionValidator)(hosts, "hosts"),
    ...is.func(task, "task"),
    ...optionsValidator(options, ""),
  ]);
  const { concurrency = 10, stopAfterFailures = Infinity, signal } = options;
  const pool = createConnectionPool(options, { keepJumpHosts: true });
  let failures = 0;

  async function runOn(connection: SshConnection, index: number): Promise<T> {
    const host = await openHost(pool, connection, { onEvent: options.onEvent, signal, lifetime: signal });
    try {
      return await task(host, index);
    } finally {
      await host.close();
    }
  }

  try {
    return await mapConcurrent(hosts.map(asConnection), concurrency, async (connection, index) => {
      const which = {
        host: connection.host,
        ...(connection.port !== undefined && { port: connection.port }),
      };
      if (failures >= stopAfterFailures || signal?.aborted) return { ...which, status: "skipped" };
      try {
        return { ...which, status: "done", value: await runOn(connection, index) };
      } catch (error) {
        failures++;
        return { ...which, status: "failed", error };
      }
    });
  } finally {
    pool.close();
  }
}
