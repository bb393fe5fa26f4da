import { type Duration, is, type MaybeSecret, reveal } from "@longshore/core";
import { isRecord, joinPath } from "@longshore/core/internal";
import { argument, shellText } from "./command.js";
import { type Content, contentValidator, userData } from "./content.js";

/** `true` is root. The password, by default that of the login, is sent only if sudo asks for one. */
export type Sudo = boolean | { user?: string; password?: MaybeSecret };

const sudoFields = is.object({
  user: is.nonEmptyString,
  password: is.refined<MaybeSecret>(shellText, (text) => /[\r\n]/.test(reveal(text)) && "must be one line"),
});
export const sudoValidator: is.Validator = (value, path) =>
  typeof value === "boolean" ? [] : sudoFields(value, path);

/** One who is already the wanted user needs no sudo, which the host then need not have. */
export const needsSudo = (sudo: Sudo | undefined, username: string): boolean =>
  Boolean(sudo) && ((typeof sudo === "object" ? sudo.user : undefined) ?? "root") !== username;

/** How commands run. */
export interface CommandSettings {
  /** The working directory. If it cannot be entered, the command does not run. */
  cwd?: string;
  /** Environment variables. They need no `AcceptEnv`, pass through sudo, and do not appear in the process list. */
  env?: Readonly<Record<string, MaybeSecret | number | undefined>>;
  sudo?: Sudo;
  /** A shell of the Bourne family, such as `bash`. `false` sends the command to the server unchanged. Default: `sh`. */
  shell?: string | false;
  /** The exit codes that count as success. Default: `[0]`. */
  exitCodes?: readonly number[] | "any";
  /**
   * The command drops the connection, as a reboot does. The call waits for that, and the next call waits for
   * the host.
   */
  expectDisconnect?: boolean;
  /** Keeps the output out of events and errors. */
  secretOutput?: boolean;
  /** How many bytes to keep from the end of stdout and of stderr. Default: 8 MiB. */
  maxOutput?: number;
  /** The time limit for each command. When it expires, the command and its children are killed. Default: none. */
  timeout?: Duration;
}

/** The options of `exec`. */
export interface ExecOptions extends CommandSettings {
  /** Default: none, so a program that reads stdin gets end-of-file immediately. */
  stdin?: Content;
  /** Receives stdout, with backpressure, instead of the result and `onOutput`. The stream is not ended. */
  stdout?: NodeJS.WritableStream;
  /** Called with the output as it arrives, with secrets masked. */
  onOutput?: (text: string, stream: "stdout" | "stderr") => void;
  /** Aborting it kills the command and its children. */
  signal?: AbortSignal;
}

/** The output and exit code of a command. */
export interface ExecResult {
  stdout: string;
  stderr: string;
  /** Null only under `expectDisconnect`, when the connection ended first. */
  exitCode: number | null;
  /** Set if `maxOutput` cut off the start of a stream. */
  truncated?: true;
}

export const path = is.refined<string>(
  userData(is.nonEmptyString),
  (text) => text.includes("\0") && "must not contain a NUL character",
);

const env: is.Validator = (value, at) => {
  if (!isRecord(value)) return is.anyObject(value, at);
  return Object.entries(value).flatMap(([name, item]) => {
    if (!/^[A-Za-z_]\w*$/.test(name))
      return { path: joinPath(at, name), message: "is not a valid environment variable name" };
    if (name === "IFS") return { path: joinPath(at, name), message: "set it in the command itself" };
    return item === undefined ? [] : argument(item, joinPath(at, name));
  });
};

export const settingValidators = {
  cwd: path,
  env,
  sudo: sudoValidator,
  shell: (value, at) => (value === false ? [] : path(value, at)),
  exitCodes: (value, at) =>
    value === "any"
      ? []
      : is.refined<unknown[]>(is.arrayOf(is.integer), (codes) => codes.length === 0 && "is empty")(value, at),
  expectDisconnect: is.boolean,
  secretOutput: is.boolean,
  maxOutput: is.rule(
    (value) => Number.isInteger(value) && Number(value) >= 0 && Number(value) <= 2 ** 28,
    "a number of bytes up to 256 MiB",
  ),
  timeout: is.duration,
} satisfies is.Validators<CommandSettings>;

export const needsShell = ({ shell, cwd, env, sudo }: CommandSettings): string | false =>
  shell === false && Boolean(cwd ?? env ?? sudo) && "cwd, env and sudo need a shell, and shell is false";

export const execOptionsValidator = is.refined(
  is.object({
    ...settingValidators,
    stdin: contentValidator,
    stdout: is.rule((value) => is.hasMethods(value, "write", "on"), "a writable stream"),
    onOutput: is.func,
    signal: is.signal,
  } satisfies is.Validators<ExecOptions>),
  needsShell,
);
