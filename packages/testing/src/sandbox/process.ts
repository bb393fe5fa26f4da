import { execFile, spawn } from "node:child_process";
import { closeSync, openSync, readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { isLongshoreError, LongshoreError, messageOf } from "@longshore/core";
import { abortError } from "@longshore/core/internal";
import { waitUntil } from "@longshore/waiter";

/** A program and its arguments. */
export type Command = readonly [program: string, ...args: string[]];

/** A program that runs in the background. */
export interface Daemon {
  /** Undefined if the program could not be run. */
  readonly pid: number | undefined;
  /** Resolves with the exit code, the signal's name, or why it never ran. */
  readonly exited: Promise<number | string>;
  /** All that it has printed. */
  log(): string;
  /** Waits until `check` gives something truthy. Rejects with the end of the log if the program exits first. */
  ready<T>(check: (signal: AbortSignal) => T | Promise<T>, signal?: AbortSignal): Promise<NonNullable<T>>;
  kill(): Promise<void>;
}

/** Starts a program as the leader of its own process group. */
export function startDaemon(
  name: string,
  [program, ...args]: Command,
  { directory, env }: { directory: string; env?: NodeJS.ProcessEnv },
): Daemon {
  const logFile = join(directory, `${name}.log`);
  const output = openSync(logFile, "a", 0o600);
  const child = spawn(program, args, {
    cwd: directory,
    env: env ?? serverEnv(directory),
    detached: true,
    stdio: ["ignore", output, output],
  });
  closeSync(output);

  let ending: number | string | undefined;
  const exited = new Promise<number | string>((resolve) => {
    child.on("error", (error) => resolve((ending = error.message)));
    child.on("exit", (code, signal) => resolve((ending = code ?? String(signal))));
  });
  const log = () => readFileSync(logFile, "utf8");
  const failure = (what: string) =>
    new LongshoreError("TESTING_START_FAILED", `${name} ${what}. Its log ends:\n${lastLines(log())}`, {
      subject: name,
    });

  return {
    pid: child.pid,
    exited,
    log,
    async ready(check, signal) {
      const look = (expiry: AbortSignal) => {
        if (ending !== undefined) throw failure(`exited (${ending}) before it was ready`);
        return check(expiry);
      };
      try {
        return (await waitUntil(look, { interval: 40, timeout: "2m", signal })).value;
      } catch (error) {
        if (signal?.aborted || !isLongshoreError(error, "TIMEOUT")) throw error;
        throw failure(`was not ready after 2 minutes${error.cause ? ` (${messageOf(error.cause)})` : ""}`);
      }
    },
    async kill() {
      if (ending === undefined && child.pid !== undefined) process.kill(-child.pid, "SIGKILL");
      await exited;
    },
  };
}

/** Next to nothing is inherited, since servers read settings from ETCD_*, REGISTRY_*, HTTPS_PROXY and more. */
const serverEnv = (directory: string) => ({
  PATH: `${process.env.PATH ?? ""}:/usr/sbin:/sbin`,
  HOME: directory,
  // Nearly all are written in Go, and a test is shorter of processor time than of memory.
  GOGC: "400",
});

/** The end of a program's output, indented for a message. */
export const lastLines = (output: string): string =>
  output.trimEnd().split("\n").slice(-15).join("\n").replace(/^/gm, "  ");

/** Runs a short program to its end, and returns its standard output. */
export function run(
  [program, ...args]: Command,
  { input, ...options }: { env?: NodeJS.ProcessEnv; cwd?: string; input?: string; signal?: AbortSignal } = {},
): Promise<string> {
  return new Promise((resolve, reject) => {
    const child = execFile(program, args, { ...options, maxBuffer: Infinity }, (error, stdout, stderr) => {
      if (!error) return resolve(stdout);
      if (options.signal?.aborted) return reject(abortError(options.signal));
      const subject = basename(program);
      const message = `${subject} failed:\n${lastLines(stderr || error.message)}`;
      reject(new LongshoreError("TESTING_COMMAND_FAILED", message, { subject }));
    });
    // A program may exit without reading; its exit code tells the rest.
    child.stdin?.on("error", () => undefined).end(input);
  });
}
