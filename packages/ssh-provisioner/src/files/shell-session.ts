import { randomBytes } from "node:crypto";
import { abortable } from "@longshore/core";
import { needsSudo, type Sudo } from "../commands/options.js";
import { createTail } from "../commands/output.js";
import { startProcess } from "../commands/process.js";
import type { Route } from "../connection/route.js";
import { lost, type Transport } from "../connection/transport.js";

/** What a script printed, and how it ended. */
export interface ScriptResult {
  output: string;
  status: number;
  errors: string;
}

/** One shell that runs script after script, so that a transfer takes one session, and asks sudo once. */
export interface ShellSession {
  /** A random string that delimits the output of each script. */
  marker: string;
  /** What the opening script printed. */
  openingOutput: string;
  /** Starts a script. After a `last` one the shell reads no more commands, so the input is the script's. */
  start(script: string, last?: boolean): Promise<void>;
  /** The output up to the next marker. */
  chunks(): AsyncGenerator<Buffer>;
  text(): Promise<string>;
  /** The rest of the script's output, and its status. */
  result(): Promise<ScriptResult>;
  /** Sends data, and then the end of the input. It stops early if the script does. */
  feed(chunks: AsyncIterable<Buffer>): Promise<void>;

  /** Ends the input, and resolves when the shell has cleaned up and gone. */
  close(): Promise<void>;
}

const MAX_UNREAD = 4 * 2 ** 20;

/** `onGranted` is called when the server has granted the session, which is before the login shell has started. */
export async function openShellSession(
  transport: Transport,
  route: Route,
  opening: string,
  sudo: Sudo | undefined,
  signal: AbortSignal,
  { urgent = false, onGranted }: { urgent?: boolean; onGranted?: () => void } = {},
): Promise<ShellSession> {
  const marker = `longshore${randomBytes(12).toString("hex")}`;
  const unread: Buffer[] = [];
  const stderr = createTail(2000);
  let unreadBytes = 0;
  let arrived: (() => void) | undefined;
  let drained: (() => void) | undefined;
  let closing = false;
  let over = false;

  const receiver = {
    stdout(data: Buffer) {
      if (closing) return undefined;
      unread.push(data);
      arrived?.();
      return (unreadBytes += data.length) > MAX_UNREAD
        ? new Promise<void>((resolve) => (drained = resolve))
        : undefined;
    },
    stderr: stderr.add,
  };
  const spec = {
    script: `export LC_ALL=C; unset CDPATH TAR_OPTIONS; ${opening}; printf ${marker}; exec sh`,
    sudo,
  };
  const starting = startProcess(transport, route, spec, receiver, { signal, urgent });
  const process = await abortable(starting, signal).catch((error: unknown) => {
    starting.then(
      ({ channel }) => channel.end(),
      () => undefined,
    );
    throw error;
  });
  onGranted?.();
  const exited = process.exited
    .catch(() => undefined)
    .then(() => {
      over = true;
      arrived?.();
    });

  async function next(): Promise<Buffer> {
    for (;;) {
      const data = unread.shift();
      if (data) {
        if ((unreadBytes -= data.length) <= MAX_UNREAD / 2) drained?.();
        return data;
      }
      if (over)
        throw await process.exited.then(() =>
          lost(route.subject, new Error(`its shell ended early ${stderr.text()}`.trim())),
        );
      await abortable(new Promise<void>((resolve) => (arrived = resolve)), signal);
    }
  }

  async function* chunks(): AsyncGenerator<Buffer> {
    let buffered: Buffer = Buffer.alloc(0);
    for (;;) {
      const data = buffered.length > 0 ? Buffer.concat([buffered, await next()]) : await next();
      const at = data.indexOf(marker);
      if (at !== -1) {
        const rest = data.subarray(at + marker.length);
        unread.unshift(rest);
        unreadBytes += rest.length;
        yield data.subarray(0, at);
        return;
      }
      const start = data.indexOf(marker.charAt(0), Math.max(0, data.length - marker.length));
      buffered = data.subarray(start === -1 ? data.length : start);
      yield data.subarray(0, data.length - buffered.length);
    }
  }

  async function text(): Promise<string> {
    const all: Buffer[] = [];
    for await (const chunk of chunks()) all.push(chunk);
    return Buffer.concat(all).toString();
  }

  function close(): Promise<void> {
    closing = true;
    drained?.();
    process.channel.end();
    // Closing the channel ends a script that is still printing. The others end with their input.
    if (unreadBytes > 0) process.channel.close();
    return exited;
  }

  try {
    // A server that forces sftp-server on every session waits for a packet, and quits over this one.
    if (!needsSudo(sudo, route.username)) void process.write("\n".repeat(8));
    await abortable(process.started, signal);
    return {
      marker,
      openingOutput: await text(),
      // The braces keep a script that was cut short from running at all.
      start: (script, last) =>
        abortable(
          process.write(
            `{ errors=$(exec 2>&1 >&3 3>&-\n${script}\n); printf '${marker}%s %s${marker}' $? "$errors"; ${last ? "exit; " : ""}} 3>&1\n`,
          ),
          signal,
        ),
      chunks,
      text,
      async result() {
        const output = await text();
        const [status = "", ...errors] = (await text()).split(" ");
        return { output, status: Number(status), errors: errors.join(" ") };
      },
      async feed(source) {
        for await (const chunk of source) {
          await abortable(process.write(chunk), signal);
          if (over) return;
        }
        process.channel.end();
      },

      close,
    };
  } catch (error) {
    void close();
    throw error;
  }
}

export async function closeAll(shells: Promise<ShellSession[]>): Promise<void> {
  await Promise.all((await shells).map((shell) => shell.close()));
}
