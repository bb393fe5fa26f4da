import { abortable, isLongshoreError, LongshoreError } from "@longshore/core";
import { throwIfAborted } from "@longshore/core/internal";
import { createDeadline } from "@longshore/waiter";
import type { Caller } from "../caller.js";
import { needsSudo, type Sudo } from "../commands/sudo.js";
import type { Transport } from "../connection/dial.js";
import { openDialogue } from "./dialogue.js";
import type { RemoteFolder } from "./remote-folder.js";
import { sftpFolder } from "./sftp-folder.js";
import { shareSftp } from "./sftp-session.js";
import { missingPrograms, shellFolder } from "./shell-folder.js";

export interface FolderRequest {
  root: string;
  /** Whether more than one file may be listed or written. */
  tree: boolean;
  sudo: Sudo | undefined;
  signal: AbortSignal;
}

const CLEANUP_TIMEOUT = "5s";
const withoutShell = new WeakSet<Transport>();

/** Works on a remote folder: through a shell if the host has the programs for it, and else over SFTP. */
export async function inFolder<T>(
  caller: Caller,
  request: FolderRequest,
  work: (folder: RemoteFolder) => Promise<T>,
): Promise<T> {
  const { signal } = request;
  throwIfAborted(signal);
  const transport = await caller.link.connected(signal);
  const folder = await openFolder(caller, transport, request);
  const working = work(folder);
  try {
    const result = await abortable(working, signal);
    void folder.close();
    return result;
  } catch (error) {
    // What is half written is removed before the call rejects, unless the host is too slow about it.
    const limit = createDeadline(CLEANUP_TIMEOUT, { clock: caller.clock });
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

async function openFolder(
  { link: { route }, emit }: Caller,
  transport: Transport,
  { root, tree, sudo, signal }: FolderRequest,
): Promise<RemoteFolder> {
  const { subject } = route;
  let obstacle = "it runs no shell";
  try {
    if (!withoutShell.has(transport)) {
      const shell = await openDialogue(transport, route, missingPrograms(tree), sudo, signal);
      if (shell.greeting === "") return shellFolder(shell, subject, root);
      obstacle = `it lacks ${shell.greeting.trim().replaceAll("\n", ", ")}`;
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
