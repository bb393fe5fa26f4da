import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, readFileSync, realpathSync } from "node:fs";
import { homedir, tmpdir } from "node:os";
import { delimiter, dirname, join } from "node:path";
import { promisify } from "node:util";
import { isLongshoreError, type LongshoreError } from "@longshore/core";
import {
  findProgram,
  type SshServerOptions,
  startSshServer,
  type TestSshServer,
  whyNoSshUsers,
} from "@longshore/testing";
import { manualClock, waitUntil } from "@longshore/waiter";
import { afterAll } from "vitest";
import { type ConnectOptions, connect, type SshHost } from "../src/index.js";

const cleanups: (() => unknown)[] = [];
const base = realpathSync(mkdtempSync(join(tmpdir(), "longshore-ssh-test-")));

/** Has something closed when the file's tests are over. */
export const later = (cleanup: () => unknown) => void cleanups.unshift(cleanup);

afterAll(async () => {
  await Promise.all(cleanups.map((cleanup) => cleanup()));
  await run("sh", "-c", 'chmod -R u+rwx "$0"; rm -rf "$0"', base);
});

// Keeps the developer's own keys, agent, config and known hosts out of the tests, and the cache of programs where it is.
process.env.XDG_CACHE_HOME ||= join(homedir(), ".cache");
process.env.HOME = base;
delete process.env.SSH_AUTH_SOCK;
process.umask(0o022);
// The oracles, for a machine that has no SSH client of its own.
process.env.PATH += delimiter + dirname(await findProgram("ssh"));

export const scratch = () => mkdtempSync(join(base, "t"));

export const run = async (program: string, ...args: string[]) =>
  (await promisify(execFile)(program, args)).stdout;

export async function sshd(options?: SshServerOptions): Promise<TestSshServer> {
  const server = await startSshServer(options);
  later(() => server.stop());
  return server;
}

export async function login(options: ConnectOptions): Promise<SshHost> {
  const host = await connect(options);
  cleanups.unshift(() => host.close());
  return host;
}

/**
 * Logs in with a clock that stands still. The product gives a host only seconds to kill a command or to remove a
 * temporary file, which a test of either must not depend on.
 */
export const loginWithoutTimeouts = (options: ConnectOptions) => login({ ...options, clock: manualClock() });

/** An ssh-agent with no keys yet. `add` takes the arguments of ssh-add. */
export async function sshAgent() {
  const agent = join(scratch(), "socket");
  const child = spawn("ssh-agent", ["-D", "-a", agent], { stdio: ["ignore", "pipe", "ignore"] });
  later(() => child.kill());
  // It prints once it listens. The socket's file is there before that.
  await once(child.stdout, "data");
  return { agent, add: (...args: string[]) => run("env", `SSH_AUTH_SOCK=${agent}`, "ssh-add", ...args) };
}

/** OpenSSH's SFTP server as a program. Each packager has another place for it. */
export async function sftpServer(): Promise<string> {
  const prefix = join(realpathSync(await findProgram("sshd")), "..", "..");
  const folders = ["lib/openssh", "lib/ssh", "libexec/openssh", "libexec"];
  const found = folders.map((folder) => join(prefix, folder, "sftp-server")).find(existsSync);
  if (!found) throw new Error(`There is no sftp-server below ${prefix}.`);
  return found;
}

/** A server with nothing on its PATH but BusyBox, less the programs named. */
export async function busyboxSshd(without: string[] = []): Promise<TestSshServer> {
  const bin = scratch();
  await run("sh", "-c", 'busybox --install -s "$0" && cd "$0" && rm -f -- "$@"', bin, ...without);
  // Its shell prefers its own applets to the PATH, so a host that lacks some gets the system's shell.
  if (without.length > 0) await run("ln", "-sf", "/bin/sh", join(bin, "sh"));
  const command = `case $SSH_ORIGINAL_COMMAND in internal-sftp) exec ${await sftpServer()};; esac; PATH=${bin} exec ${bin}/sh -c "$SSH_ORIGINAL_COMMAND"`;
  return sshd({ config: [`ForceCommand ${command}`] });
}

/** Why tests that need other accounts are skipped. CI must run them. */
export const noUsers = process.env.CI ? undefined : await whyNoSshUsers();
export const noBusybox = process.env.CI
  ? undefined
  : await run("busybox", "true").then(
      () => undefined,
      () => "BusyBox is not installed.",
    );

export async function failure(work: Promise<unknown>): Promise<LongshoreError> {
  const error = await work.then(
    (value) => new Error(`Expected a failure, and got ${JSON.stringify(value)}`),
    (thrown: unknown) => thrown,
  );
  if (!isLongshoreError(error)) throw error;
  return error;
}

export const until = async <T>(check: () => T) =>
  (await waitUntil(check, { interval: 5, timeout: "100s" })).value as NonNullable<T>;

export function isRunning(pid: number): boolean {
  try {
    return !/\) [ZX] /.test(readFileSync(`/proc/${pid}/stat`, "utf8"));
  } catch {
    return false;
  }
}

export const logins = (server: TestSshServer) => server.log().match(/^Accepted /gm)?.length ?? 0;
