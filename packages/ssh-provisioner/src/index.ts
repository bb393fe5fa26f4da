export { type Argument, type Command, sh, type ShellTemplate } from "./commands/command.js";
export type { Content } from "./commands/content.js";
export type { CommandSettings, ExecOptions, ExecResult, Sudo } from "./commands/options.js";
export {
  connect,
  type ConnectOptions,
  createSshPool,
  fanOut,
  type FanOutOptions,
  type HostResult,
  type SshPool,
} from "./connect.js";
export type { SshConnection, SshEvent, SshPoolOptions, SshPrompt } from "./connection/options.js";
export type {
  DownloadOptions,
  FileSettings,
  FolderSettings,
  Mode,
  TransferOptions,
  TransferResult,
  UploadOptions,
  UploadSource,
} from "./files/options.js";
export type { SshHost } from "./ssh-host.js";
export { ssh, type SshPlugin, type SshPluginOptions } from "./plugin.js";
export type {
  CopyOutput,
  DeclareSshExec,
  DeclareSshFile,
  HostInput,
  HostOutput,
  SshDirectoryInput,
  SshDirectoryOutput,
  SshDirectoryResource,
  SshExecInput,
  SshExecOutput,
  SshExecResource,
  SshFileInput,
  SshFileOutput,
  SshFileResource,
  StoredSshDirectory,
  StoredSshExec,
  StoredSshFile,
  Versioned,
} from "./resources/types.js";
