import type { GenericResource, MaybeSecret, Resource, ResourceOptions, Secret } from "@longshore/core";
import type { Command } from "../commands/command.js";
import type { CommandSettings, ExecResult } from "../commands/options.js";
import type { SshConnection } from "../connection/options.js";
import type { FileSettings, FolderSettings } from "../files/options.js";

/** The inputs that all SSH resources share. */
export interface HostInput {
  connection: SshConnection | string;
  /** Treat the resource as gone if the host is unreachable during a deletion or a refresh. Default: false. */
  unreachableIsDeleted?: boolean;
}

/** The outputs that all SSH resources share. */
export interface HostOutput {
  /** The public keys that `accept-new` trusted, by host. Later runs refuse any other. */
  hostKeys: Record<string, string>;
}

/** The outputs that `ssh.file` and `ssh.directory` share. */
export interface CopyOutput extends HostOutput {
  /**
   * Where it was written, independent of aliases and symlinks: the host key's fingerprint and the directory's
   * real path.
   */
  location: { hostKey: string; folder: string };
  /**
   * The real paths that this stack created, and so may delete. Each maps to the contents that the stack may have written
   * there: a file's SHA-256, `-> TARGET` for a symlink, or `/` for a directory. Absent if Longshore 0.1 last wrote it.
   */
  owned?: Record<string, MaybeSecret[]>;
  /** The resources whose files the last write replaced before the program had declared them, as in a rename. */
  displaced?: string[];
  /** Changes with every write, drift repair included. Put it in `triggers` to reload a service. */
  changeId: string;
}

/** The format version of a stored input and of the output beside it. */
export interface Versioned {
  version: 1;
}

/** The input of `ssh.file`. It takes `source` or `content`. */
export interface SshFileInput<Data = MaybeSecret<string | Uint8Array>> extends HostInput, FileSettings {
  dest: string;
  /** The path of a local file. */
  source?: string;
  content?: Data;
}

/** The output of `ssh.file`. */
export interface SshFileOutput<Hash = string> extends CopyOutput {
  dest: string;
  /** The hash of the content, in hex. For secret content it is a secret too, since it could confirm a guess. */
  sha256: Hash;
  /** In octal, such as `"644"`. */
  mode: string;
  uid: number;
  gid: number;
}

/** `ssh.file` in a program. */
export interface DeclareSshFile {
  (id: string, input: SshFileInput<string | Uint8Array>, options?: ResourceOptions): Promise<SshFileOutput>;
  (id: string, input: SshFileInput, options?: ResourceOptions): Promise<SshFileOutput<MaybeSecret>>;
}

/** The stored input of `ssh.file`. */
export interface StoredSshFile extends SshFileInput, Versioned {
  connection: SshConnection;
  sha256: MaybeSecret;
}

export type SshFileResource = GenericResource<
  SshFileInput,
  StoredSshFile,
  SshFileOutput<MaybeSecret>,
  DeclareSshFile
>;

/** The input of `ssh.directory`. */
export interface SshDirectoryInput extends HostInput, FileSettings, FolderSettings {
  /** The path of a local directory. */
  source: string;
  dest: string;
}

/** The output of `ssh.directory`. */
export interface SshDirectoryOutput extends CopyOutput {
  dest: string;
  /** The hash of all file names and contents, in hex. */
  sha256: string;
  /** The directories that were made, and so are removed again once they are empty. */
  created: string[];
  /** The paths that a refresh found changed, missing or, under `delete`, extra. */
  drift: string[];
}

/** The stored input of `ssh.directory`. */
export interface StoredSshDirectory extends SshDirectoryInput, Versioned {
  connection: SshConnection;
  /** For each path: its mode in octal, a space, and a file's SHA-256, `-> TARGET` or `/`. */
  files: Record<string, string>;
}

export type SshDirectoryResource = Resource<SshDirectoryInput, StoredSshDirectory, SshDirectoryOutput>;

/** The input of `ssh.exec`. Only the host, `commands` and `triggers` make it run again. */
export interface SshExecInput extends HostInput, CommandSettings {
  /** Run in order, stopping at the first failure. */
  commands: readonly Command[];
  /** Any values that can be stored. The commands run again when one changes. */
  triggers?: readonly unknown[];
  /** The commands to run on a change. Default: `delete`, then `commands`. */
  update?: readonly Command[];
  /** Run when the resource is deleted or replaced. */
  delete?: readonly Command[];
  /** Given to each command. */
  stdin?: MaybeSecret<string | Uint8Array>;
}

/** The output of `ssh.exec`. `stdout` and `stderr` are `Secret` values under `secretOutput`, and otherwise strings. */
export interface SshExecOutput<Text = string> extends HostOutput {
  /** One for each command that was last run. */
  results: (Omit<ExecResult, "stdout" | "stderr"> & { stdout: Text; stderr: Text })[];
  /** The output of the last command. */
  stdout: Text;
  stderr: Text;
  exitCode: number | null;
}

/** `ssh.exec` in a program. Under `secretOutput`, its output is secret. */
export interface DeclareSshExec {
  (
    id: string,
    input: SshExecInput & { secretOutput?: false },
    options?: ResourceOptions,
  ): Promise<SshExecOutput>;
  (
    id: string,
    input: SshExecInput & { secretOutput: true },
    options?: ResourceOptions,
  ): Promise<SshExecOutput<Secret>>;
  (id: string, input: SshExecInput, options?: ResourceOptions): Promise<SshExecOutput<MaybeSecret>>;
}

/** The stored input of `ssh.exec`. */
export interface StoredSshExec extends SshExecInput, Versioned {
  connection: SshConnection;
}

export type SshExecResource = GenericResource<
  SshExecInput,
  StoredSshExec,
  SshExecOutput<MaybeSecret>,
  DeclareSshExec
>;
