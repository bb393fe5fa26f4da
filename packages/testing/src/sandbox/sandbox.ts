import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdir, mkdtemp, realpath, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { basename, dirname, join } from "node:path";
import { LongshoreError } from "@longshore/core";
import { throwIfAborted } from "@longshore/core/internal";
import { type Command, type Daemon, startDaemon } from "./process.js";
import { createMarker, guardScript, withMarker } from "./guard.js";

/** A temporary directory and the processes that work in it. None of it outlives this process. */
export interface Sandbox {
  readonly directory: string;
  /** Unique on this machine. A top-level cgroup of this name is removed with the rest. */
  readonly name: string;
  /** Writes a file that by default only its owner reads, and returns its path. */
  write(file: string, content: string, mode?: number): Promise<string>;
  /** Starts a program in the directory, with its output in `NAME.log`. */
  start(name: string, command: Command, env?: NodeJS.ProcessEnv): Daemon;
  /** Has `close` also end something that lives in this process. */
  defer(close: () => void): void;
  /** Ends every process and removes the directory. Later calls wait for the first. */
  close(options?: { keepFolder?: boolean }): Promise<void>;
}

/** Builds something in a new sandbox, which is closed if that fails and is otherwise the builder's to close. */
export async function inSandbox<T>(
  options: { name: string; parent?: string; signal?: AbortSignal },
  build: (sandbox: Sandbox) => Promise<T>,
): Promise<T> {
  throwIfAborted(options.signal);
  const parent = await realpath(options.parent ?? tmpdir());
  const sandbox = await openSandbox(await mkdtemp(join(parent, `longshore-${options.name}-`)));
  try {
    return await build(sandbox);
  } catch (error) {
    await sandbox.close();
    throw error;
  }
}

async function openSandbox(directory: string): Promise<Sandbox> {
  const name = basename(directory);
  const marker = createMarker();
  const guard = spawn("/bin/sh", ["-c", guardScript, "longshore-guard", directory, name, String(marker)], {
    cwd: "/",
    env: { PATH: `/usr/bin:/bin:${process.env.PATH ?? ""}` },
    detached: true,
    stdio: ["pipe", "ignore", "ignore"],
  });
  await once(guard, "spawn");
  const guardExit = once(guard, "exit");
  // A guard that was killed is reported by `close`.
  guard.stdin.on("error", () => undefined);

  const daemons = new Set<Daemon>();
  const deferred: (() => void)[] = [];
  let closing: Promise<void> | undefined;
  const tellGuard = () => {
    if (!closing) guard.stdin.write(`${[...daemons].map(({ pid }) => pid).join(" ")}\n`);
  };

  async function close(keepFolder: boolean): Promise<void> {
    for (const end of deferred) end();
    guard.stdin.end(keepFolder ? "keep\n" : "");
    const [exitCode] = (await guardExit) as [number | null];
    if (exitCode !== 0) {
      const message = `Could not clean up ${directory}. End the processes that use it, unmount what is mounted in it, and remove it.`;
      throw new LongshoreError("TESTING_STOP_FAILED", message, { subject: directory });
    }
    await Promise.all([...daemons].map(({ exited }) => exited));
  }

  return {
    directory,
    name,
    async write(file, content, mode = 0o600) {
      const path = join(directory, file);
      await mkdir(dirname(path), { recursive: true });
      await writeFile(path, content, { mode });
      return path;
    },
    start(program, command, env) {
      if (closing) {
        throw new LongshoreError("TESTING_START_FAILED", `Cannot start ${program}: its server was stopped.`);
      }
      const daemon = startDaemon(program, withMarker(marker, command), { directory, env });
      daemons.add(daemon);
      tellGuard();
      // Its id may be given to another process.
      void daemon.exited.then(() => {
        daemons.delete(daemon);
        tellGuard();
      });
      return daemon;
    },
    defer(end) {
      if (closing) end();
      else deferred.push(end);
    },
    close: ({ keepFolder = false } = {}) => (closing ??= close(keepFolder)),
  };
}
