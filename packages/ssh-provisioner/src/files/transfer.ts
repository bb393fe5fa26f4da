import { posix } from "node:path";
import { abortable, isLongshoreError, LongshoreError } from "@longshore/core";
import { formatBytes, throwIfAborted } from "@longshore/core/internal";
import { createDeadline } from "@longshore/waiter";
import { needsSudo, type Sudo } from "../commands/options.js";
import type { HostContext } from "../connection/pool.js";
import type { Transport } from "../connection/transport.js";
import { type RemoteFolder, remoteFailure } from "./remote-folder.js";
import { sftpFolder } from "./sftp-folder.js";
import { shareSftp } from "./sftp-session.js";
import { missingPrograms, shellFolder } from "./shell-folder.js";
import { stripeCount } from "./shell-install.js";
import { closeAll, openShellSession, type ShellSession } from "./shell-session.js";

export interface FolderRequest {
  root: string;
  /** Whether more than one file may be listed or written. */
  tree: boolean;
  /** The size of the one local file that may be uploaded, which decides on how many sessions are opened. */
  fileSize?: number | undefined;
  sudo: Sudo | undefined;
  signal: AbortSignal;
}

const CLEANUP_TIMEOUT = "5s";
const withoutShell = new WeakSet<Transport>();

/** Works on a remote directory: through a shell if the host has the programs for it, and else over SFTP. */
export async function withRemoteFolder<T>(
  host: HostContext,
  request: FolderRequest,
  work: (folder: RemoteFolder) => Promise<T>,
): Promise<T> {
  const { signal } = request;
  throwIfAborted(signal);
  const transport = await host.connection.connected(signal);
  const folder = await openFolder(host, transport, request);
  const working = work(folder);
  try {
    const result = await abortable(working, signal);
    void folder.close();
    return result;
  } catch (error) {
    // What is half written is removed before the call rejects, unless the host is too slow about it.
    const limit = createDeadline(CLEANUP_TIMEOUT, { clock: host.clock });
    await abortable(
      working.catch(() => undefined).then(() => folder.close()),
      limit.signal,
    ).catch(() => undefined);
    limit.close();
    throw signal.aborted || !transport.ended.aborted || error instanceof LongshoreError
      ? error
      : transport.ended.reason;
  }
}

/** Where a directory is, or will be once it is made. */
export interface ResolvedFolder {
  /** Its absolute path, with no symlink in it. */
  path: string;
  /** The deepest directory on that path that exists. */
  existing: string;
}

export async function resolveFolder(
  folder: RemoteFolder,
  subject: string,
  root: string,
): Promise<ResolvedFolder> {
  const missing: string[] = [];
  for (let path = root; ; path = posix.dirname(path)) {
    const existing = await folder.realPath(path);
    if (existing !== undefined) return { path: posix.join(existing, ...missing), existing };
    if (/^[~./]$/.test(path) || posix.basename(path) === "..")
      throw remoteFailure(subject, root, `${path} is not a directory that this user can enter`);
    missing.unshift(posix.basename(path));
  }
}

async function openFolder(
  { connection: { route }, emit }: HostContext,
  transport: Transport,
  { root, tree, fileSize = 0, sudo, signal }: FolderRequest,
): Promise<RemoteFolder> {
  const { subject } = route;
  /** As many as there are free sessions for. Waiting for one could deadlock with other transfers. */
  async function openExtraShells(count: number): Promise<ShellSession[]> {
    const open = async () =>
      transport.sessions.hasRoom()
        ? [await openShellSession(transport, route, ":", sudo, signal, { urgent: true })]
        : [];
    return (await Promise.all(Array.from({ length: count }, () => open().catch(() => [])))).flat();
  }

  let obstacle = "it has no POSIX shell";
  try {
    if (!withoutShell.has(transport)) {
      let extraShells = Promise.resolve<ShellSession[]>([]);
      // Their login shells start beside the first one, so that a slow one is waited for once.
      const onGranted = () =>
        void (extraShells = openExtraShells(stripeCount(fileSize, transport.roundTrip) - 1));
      const opening = openShellSession(transport, route, missingPrograms(tree), sudo, signal, { onGranted });
      const shell = await opening.catch((error: unknown) => {
        void closeAll(extraShells);
        throw error;
      });
      if (shell.openingOutput === "") return shellFolder(shell, extraShells, subject, root);
      void closeAll(extraShells);
      obstacle = `it lacks ${shell.openingOutput.trim().replaceAll("\n", ", ")}`;
      await abortable(shell.close(), signal);
    }
  } catch (error) {
    if (isLongshoreError(error, "SSH_NO_SHELL")) withoutShell.add(transport);
    else if (!isLongshoreError(error, "SSH_SESSION_REFUSED")) throw error;
  }

  const unsupported = (why: string, cause?: unknown) =>
    new LongshoreError("SSH_UNSUPPORTED", `Cannot transfer files on ${subject}: ${obstacle}, and ${why}.`, {
      subject,
      cause,
    });
  if (needsSudo(sudo, route.username))
    throw unsupported("SFTP cannot use sudo. Log in as a user who may write there");
  const sftp = await shareSftp(transport, subject, signal).catch((error: unknown) => {
    throw isLongshoreError(error, "SSH_SESSION_REFUSED")
      ? unsupported("it refuses SFTP. Enable Subsystem sftp in its sshd_config", error)
      : error;
  });
  return sftpFolder(sftp, subject, root, signal, (message) =>
    emit?.({ type: "ssh.warning", level: "warning", subject, message }),
  );
}

const INTERVAL = 200;

/** Counts the bytes of one transfer, and reports them a few times a second. */
export function trackProgress(
  { connection, clock, emit }: HostContext,
  verb: string,
  path: string,
  total: number | undefined,
) {
  const { subject } = connection.route;
  let done = 0;
  let reported = clock.now();

  function report(whole = total): void {
    const message = `${verb} ${formatBytes(done)}${whole === undefined ? "" : ` of ${formatBytes(whole)}`}: ${subject} ${path}`;
    emit?.({
      type: "ssh.transfer",
      subject,
      path,
      message,
      transfer: { done, ...(whole !== undefined && { total: whole }) },
    });
  }

  return {
    add: (bytes: number): void => {
      done += bytes;
      if (!emit || clock.now() - reported < INTERVAL) return;
      reported = clock.now();
      report();
    },
    /** Returns the count. */
    finish(): number {
      if (done > 0) report(done);
      return done;
    },
  };
}
