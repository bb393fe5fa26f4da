import { is } from "@longshore/core";
import { linkAbort } from "@longshore/core/internal";
import { commandValidator } from "./commands/command.js";
import { isStream, withContent } from "./commands/content.js";
import { exec, execAll } from "./commands/exec.js";
import { execOptionsValidator, path } from "./commands/options.js";
import type { SshConnection, SshPoolOptions } from "./connection/options.js";
import type { HostContext, ConnectionPool } from "./connection/pool.js";
import { resolveRoute } from "./connection/route.js";
import { closed } from "./connection/transport.js";
import { download } from "./files/download.js";
import {
  downloadValidator,
  guardDeletion,
  sourceValidator,
  type UploadOptions,
  uploadValidator,
} from "./files/options.js";
import { contentIn, upload } from "./files/upload.js";
import type { SshHost } from "./ssh-host.js";

interface OpenOptions extends Pick<SshPoolOptions, "onEvent"> {
  /** Cancels connecting. */
  signal?: AbortSignal | undefined;
  /** Cancels every call. */
  lifetime?: AbortSignal | undefined;
}

export async function openHost(
  pool: ConnectionPool,
  target: SshConnection,
  { onEvent, signal, lifetime }: OpenOptions,
): Promise<SshHost> {
  const { connection, release } = pool.acquire(await resolveRoute(target, signal));
  const { hostKey } = await connection.connected(signal).catch((error: unknown) => {
    release();
    throw error;
  });
  return createHost(pool.hostContext(connection, onEvent), hostKey.fingerprint, lifetime, release);
}

/** The public face of a connection. `lifetime` cancels every call, and `release` is called on `close`. */
export function createHost(
  host: HostContext,
  hostKey: string,
  lifetime?: AbortSignal,
  release?: () => void,
): SshHost {
  const { subject } = host.connection.route;
  const closing = new AbortController();
  const pending = new Set<Promise<unknown>>();

  async function call<Options extends { signal?: AbortSignal }, T>(
    options: Options,
    work: (options: Options) => Promise<T>,
  ): Promise<T> {
    const linked = linkAbort(options.signal, lifetime, closing.signal);
    const working = work({ ...options, signal: linked.signal });
    pending.add(working);
    try {
      return await working;
    } finally {
      pending.delete(working);
      linked.release();
    }
  }

  const destValidator = (options: UploadOptions) =>
    is.refined<string>(path, (dest) => guardDeletion(dest, options));

  return {
    subject,
    hostKey,
    exec: async (command, options = {}) =>
      withContent(options.stdin, () => {
        is.throwIfInvalid("exec", [
          ...commandValidator(command, "command"),
          ...execOptionsValidator(options, ""),
        ]);
        return call(options, (linked) => exec(host, command, linked));
      }),
    execAll: async (commands, options = {}) =>
      withContent(options.stdin, () => {
        const stream = isStream(options.stdin)
          ? [{ path: "stdin", message: "a stream can feed only one command" }]
          : [];
        is.throwIfInvalid("execAll", [
          ...is.arrayOf(commandValidator)(commands, "commands"),
          ...execOptionsValidator(options, ""),
          ...stream,
        ]);
        return call(options, (linked) => execAll(host, commands, linked));
      }),
    async upload(source, dest, options = {}) {
      is.throwIfInvalid("upload", sourceValidator(source, "source"));
      return withContent(contentIn(source), async () => {
        is.throwIfInvalid("upload", [
          ...destValidator(options)(dest, "dest"),
          ...uploadValidator(options, ""),
        ]);
        return call(options, (linked) => upload(host, source, dest, linked));
      });
    },
    async download(source, dest, options = {}) {
      is.throwIfInvalid("download", [
        ...path(source, "source"),
        ...destValidator(options)(dest, "dest"),
        ...downloadValidator(options, ""),
      ]);
      return call(options, (linked) => download(host, source, dest, linked));
    },
    async close() {
      closing.abort(closed(subject));
      await Promise.allSettled(pending);
      release?.();
    },
  };
}
