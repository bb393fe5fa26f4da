import { is } from "@longshore/core";
import { mapConcurrent } from "@longshore/core/internal";
import { createLinks } from "./connection/links.js";
import {
  asConnection,
  destination,
  poolShapes,
  type SshConnection,
  type SshPoolOptions,
} from "./connection/options.js";
import type { SshHost } from "./host.js";
import { openHost } from "./open-host.js";

/** The options of {@link fanOut}. */
export interface FanOutOptions extends SshPoolOptions {
  /** How many hosts at once. 1 makes a rolling update. Default: 10. */
  concurrency?: number;
  /** Once this many hosts have failed, no more are started. Default: no limit. */
  stopAfterFailures?: number;
  /** Cancels the calls under way, whose hosts then count as failed, and skips the rest. */
  signal?: AbortSignal;
}

/** What became of one host. `host` and `port` are as they were given, and no credential is repeated. */
export type HostResult<T> = { host: string; port?: number } & (
  | { status: "done"; value: T }
  | { status: "failed"; error: unknown }
  | { status: "skipped" }
);

const optionsShape = is.object({
  ...poolShapes,
  concurrency: (value, path) => (value === Infinity ? [] : is.positiveInteger(value, path)),
  stopAfterFailures: is.positiveInteger,
  signal: is.signal,
} satisfies is.Validators<FanOutOptions>);

/** Connects to each host, runs `task` and closes it. A host's failure is its result, in the order of `hosts`. */
export async function fanOut<T>(
  hosts: readonly (SshConnection | string)[],
  task: (host: SshHost, index: number) => Promise<T>,
  options: FanOutOptions = {},
): Promise<HostResult<T>[]> {
  is.throwIfInvalid("fanOut", [
    ...is.arrayOf(destination)(hosts, "hosts"),
    ...is.func(task, "task"),
    ...optionsShape(options, ""),
  ]);
  const { concurrency = 10, stopAfterFailures = Infinity, signal } = options;
  const links = createLinks(options, { keepJumpHosts: true });
  let failures = 0;

  async function visit(connection: SshConnection, index: number): Promise<T> {
    const host = await openHost(links, connection, { onEvent: options.onEvent, signal, lifetime: signal });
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
        return { ...which, status: "done", value: await visit(connection, index) };
      } catch (error) {
        failures++;
        return { ...which, status: "failed", error };
      }
    });
  } finally {
    links.close();
  }
}
