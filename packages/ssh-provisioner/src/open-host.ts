import { is } from "@longshore/core";
import { linkAbort } from "@longshore/core/internal";
import type { Caller } from "./caller.js";
import { commandShape } from "./commands/command.js";
import { exec, execAll } from "./commands/exec.js";
import { execOptionsShape, path } from "./commands/exec-options.js";
import { closed } from "./connection/dial.js";
import type { Links } from "./connection/links.js";
import type { SshConnection, SshPoolOptions } from "./connection/options.js";
import { resolveRoute } from "./connection/route.js";
import { isStream, owning } from "./content.js";
import { download } from "./files/download.js";
import {
  downloadShape,
  guardDeletion,
  sourceShape,
  type UploadOptions,
  uploadShape,
} from "./files/options.js";
import { contentIn, upload } from "./files/upload.js";
import type { SshHost } from "./host.js";

interface Opening extends Pick<SshPoolOptions, "onEvent"> {
  /** Cancels connecting. */
  signal?: AbortSignal | undefined;
  /** Cancels every call. */
  lifetime?: AbortSignal | undefined;
}

export async function openHost(
  links: Links,
  connection: SshConnection,
  { onEvent, signal, lifetime }: Opening,
): Promise<SshHost> {
  const { link, release } = links.hold(await resolveRoute(connection, links.context.emit));
  const { hostKey } = await link.connected(signal).catch((error: unknown) => {
    release();
    throw error;
  });
  const { subject } = link.route;
  const caller: Caller = { link, clock: links.context.clock, emit: onEvent && links.context.emit };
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

  const destination = (options: UploadOptions) =>
    is.refined<string>(path, (dest) => guardDeletion(dest, options));

  return {
    subject,
    hostKey: hostKey.fingerprint,
    exec: async (command, options = {}) =>
      owning(options.stdin, () => {
        is.throwIfInvalid("exec", [...commandShape(command, "command"), ...execOptionsShape(options, "")]);
        return call(options, (linked) => exec(caller, command, linked));
      }),
    execAll: async (commands, options = {}) =>
      owning(options.stdin, () => {
        const stream = isStream(options.stdin)
          ? [{ path: "stdin", message: "a stream can feed only one command" }]
          : [];
        is.throwIfInvalid("execAll", [
          ...is.arrayOf(commandShape)(commands, "commands"),
          ...execOptionsShape(options, ""),
          ...stream,
        ]);
        return call(options, (linked) => execAll(caller, commands, linked));
      }),
    async upload(source, dest, options = {}) {
      is.throwIfInvalid("upload", sourceShape(source, "source"));
      return owning(contentIn(source), async () => {
        is.throwIfInvalid("upload", [...destination(options)(dest, "dest"), ...uploadShape(options, "")]);
        const { created, ...result } = await call(options, (linked) => upload(caller, source, dest, linked));
        return result;
      });
    },
    async download(source, dest, options = {}) {
      is.throwIfInvalid("download", [
        ...path(source, "source"),
        ...destination(options)(dest, "dest"),
        ...downloadShape(options, ""),
      ]);
      return call(options, (linked) => download(caller, source, dest, linked));
    },
    async close() {
      closing.abort(closed(subject));
      await Promise.allSettled(pending);
      release();
    },
  };
}
