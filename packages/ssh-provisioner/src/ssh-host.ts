// Apart from its implementation, whose declarations would make a user need the types of ssh2.
import type { Command } from "./commands/command.js";
import type { ExecOptions, ExecResult } from "./commands/options.js";
import type { DownloadOptions, TransferResult, UploadOptions, UploadSource } from "./files/options.js";

/** A host that is logged in to. Calls may overlap. If the connection is lost, the next call makes another. */
export interface SshHost {
  /** `user@host:port`. */
  readonly subject: string;
  /** The fingerprint of the key that the host showed. */
  readonly hostKey: string;
  /** Runs a command, once. Rejects unless it exits with an accepted code. A list is a program and its arguments. */
  exec(command: Command, options?: ExecOptions): Promise<ExecResult>;
  /** Runs commands in turn, each in a shell of its own, and rejects at the first that fails. */
  execAll(commands: readonly Command[], options?: ExecOptions): Promise<ExecResult[]>;
  /** Makes `dest` a copy of the source. Each file is replaced in one step, and only if it differs. */
  upload(source: UploadSource, dest: string, options?: UploadOptions): Promise<TransferResult>;
  /** Makes the local `dest` a copy of a remote file or folder, in the same way. */
  download(source: string, dest: string, options?: DownloadOptions): Promise<TransferResult>;
  /** Cancels the calls that are under way, which reject, and releases the connection. */
  close(): Promise<void>;
}
