// Apart from its implementation, whose declarations would make a user need the types of ssh2.
import type { Command } from "./commands/command.js";
import type { ExecOptions, ExecResult } from "./commands/options.js";
import type { DownloadOptions, TransferResult, UploadOptions, UploadSource } from "./files/options.js";

/** A logged-in SSH connection. Calls can run concurrently. If the connection is lost, the next call reconnects. */
export interface SshHost {
  /** `user@host:port`. */
  readonly subject: string;
  /** The fingerprint of the key that the host showed. */
  readonly hostKey: string;
  /**
   * Runs a command, and never retries it. Rejects unless its exit code is accepted. An array is a program and
   * its arguments.
   */
  exec(command: Command, options?: ExecOptions): Promise<ExecResult>;
  /** Runs commands in order, each in its own shell, and rejects at the first failure. */
  execAll(commands: readonly Command[], options?: ExecOptions): Promise<ExecResult[]>;
  /** Makes `dest` a copy of the source. Each file is replaced atomically, and only if it differs. */
  upload(source: UploadSource, dest: string, options?: UploadOptions): Promise<TransferResult>;
  /** Makes the local `dest` a copy of a remote file or directory, in the same way. */
  download(source: string, dest: string, options?: DownloadOptions): Promise<TransferResult>;
  /** Cancels the calls that are under way, which reject, and releases the connection. */
  close(): Promise<void>;
}
