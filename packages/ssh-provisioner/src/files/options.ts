import { type Duration, is } from "@longshore/core";
import { isRecord } from "@longshore/core/internal";
import { type Content, contentValidator, isStream } from "../commands/content.js";
import { path, type Sudo, sudoValidator } from "../commands/options.js";

/** The path of a local file or directory, a stream, or content. */
export type UploadSource = string | AsyncIterable<string | Uint8Array> | { content: Content };

/** Permission bits: a number such as `0o640`, or an octal string such as `"640"`. */
export type Mode = number | string;

/** The mode and owner of the files on the host, and whether to write them with sudo. */
export interface FileSettings {
  /** Default: the local file's mode. For content: 600 if it is a secret, otherwise the replaced file's mode or 644. */
  mode?: Mode;
  /** A name or an id. Default: the owner of the replaced file, or the user who writes a new one. */
  owner?: string | number;
  group?: string | number;
  sudo?: Sudo;
}

/** Which entries of a directory are copied. */
export interface FolderSettings {
  /** Patterns as in .gitignore. What they match is neither copied nor deleted. */
  exclude?: readonly string[];
  /** Remove what the source does not have. Default: false. */
  delete?: boolean;
  /** Default: each source directory's. A destination that exists keeps its own unless this is given. */
  directoryMode?: Mode;
}

/** The options that stop a transfer. */
export interface TransferOptions {
  /** Default: none. */
  timeout?: Duration;
  signal?: AbortSignal;
}

/** The options of `upload`. */
export interface UploadOptions extends FileSettings, FolderSettings, TransferOptions {}

/** The options of `download`. Modes default to the remote ones, without set-id bits. */
export interface DownloadOptions
  extends Pick<FileSettings, "mode" | "sudo">,
    FolderSettings,
    TransferOptions {}

/** The result of a transfer. Paths are relative to the destination directory (`.`). A single file is listed by name. */
export interface TransferResult {
  /** The paths that were written, or whose mode or owner was changed. */
  changed: string[];
  removed: string[];
  /** How many files and symlinks were already right. */
  unchanged: number;
  /** How many bytes of content were transferred. */
  bytes: number;
}

export const parseMode = (mode: Mode | undefined): number | undefined =>
  typeof mode === "string" ? Number.parseInt(mode, 8) : mode;

const mode: is.Validator = (value, at) => {
  const isNumber = Number.isInteger(value) && Number(value) >= 0 && Number(value) <= 0o7777;
  // Read as a number, 644 is 0o1204, which all may read and its owner may not.
  if (isNumber && Number(value) > 0o777 && /^[67][0-7]{2}$/.test(String(value)))
    return [
      { path: at, message: `${String(value)} is decimal; write 0o${String(value)} or "${String(value)}"` },
    ];
  if (value === 400 || value === 440 || value === 444 || value === 500 || value === 550 || value === 555)
    return [
      {
        path: at,
        message: `${value} is decimal; write "${value}", or "${value.toString(8)}" if that is meant`,
      },
    ];
  const valid = isNumber || (typeof value === "string" && /^0?[0-7]{3,4}$/.test(value));
  return valid ? [] : [{ path: at, message: 'expected a mode such as 0o644 or "644"' }];
};

const account = is.rule(
  (value) =>
    typeof value === "string"
      ? /^[^-:\0\n][^:\0\n]*$/.test(value)
      : Number.isSafeInteger(value) && Number(value) >= 0,
  "one name or id, with no colon",
);

export const fileValidators = {
  mode,
  owner: account,
  group: account,
  sudo: sudoValidator,
} satisfies is.Validators<FileSettings>;
export const folderValidators = {
  exclude: is.arrayOf(path),
  delete: is.boolean,
  directoryMode: mode,
} satisfies is.Validators<FolderSettings>;
const transferValidators = { ...folderValidators, timeout: is.duration, signal: is.signal };

export const uploadValidator = is.object({
  ...fileValidators,
  ...transferValidators,
} satisfies is.Validators<UploadOptions>);
export const downloadValidator = is.object({
  mode,
  sudo: sudoValidator,
  ...transferValidators,
} satisfies is.Validators<DownloadOptions>);

export const sourceValidator: is.Validator = (value, at) => {
  if (typeof value === "string") return path(value, at);
  if (isStream(value)) return [];
  if (isRecord(value) && "content" in value)
    return is.object({ content: contentValidator }, "content")(value, at);
  return [{ path: at, message: "expected a path, a stream, or { content }" }];
};

/** An unset variable turns `~/${name}` or `${root}/` into a directory that must not be emptied. */
export const guardDeletion = (dest: string, settings: FolderSettings): string | false =>
  settings.delete === true &&
  /^~?[./]*$/.test(dest) &&
  "delete would empty the root, home or working directory; name a directory below it";
