import { existsSync } from "node:fs";
import {
  type Duration,
  holdsPlaceholder,
  is,
  isLongshoreError,
  isSecret,
  reveal,
  tryParseImageName,
} from "@longshore/core";
import { isRecord, joinPath } from "@longshore/core/internal";
import type { HostOptions, NetworkOptions } from "@longshore/net";
import { backoffValidator } from "@longshore/waiter/internal";
import { type CredentialsOption, credentialsValidator } from "./auth/credentials.js";
import type { RegistryEvent } from "./events.js";
import { parsePlatform, type PlatformOption } from "./oci/platform.js";
import type { BlobReference } from "./remote/blobs.js";
import { requestName } from "./remote/operation.js";
import type { CacheOptions } from "./store/cache.js";
import type { PushSelection } from "./transfer/push.js";

/** The options of a client: credentials, network settings and the cache. */
export interface RegistryClientOptions extends NetworkOptions {
  /** Tried before Docker's and Podman's logins. */
  credentials?: CredentialsOption;
  /** The Docker config file to read credentials from, or false for none. Default: Docker's and Podman's files. */
  dockerConfig?: string | false;
  cache?: CacheOptions;
  /** How many downloads and uploads run at once, across all calls. One large layer can use several. Default: 16. */
  concurrency?: number;
  /** Download foreign (non-distributable) layers from the URLs in the manifest, and push them too. Default: false. */
  foreignLayers?: boolean;
  /** Called with the events of every call. */
  onEvent?: (event: RegistryEvent) => void;
}

/** The options that every method of a client accepts. */
export interface RegistryCallOptions {
  /** Credentials for this call only. They are tried before the client's. */
  credentials?: CredentialsOption;
  /** The time limit for the whole call. Default: none, since a stalled connection fails after `stallTimeout`. */
  timeout?: Duration;
  signal?: AbortSignal;
  onEvent?: (event: RegistryEvent) => void;
}

/** The options of the methods that select a platform from an index. */
export interface InspectOptions extends RegistryCallOptions {
  platform?: PlatformOption;
}

/** The options of `pull`. */
export interface PullOptions extends InspectOptions {
  /**
   * A directory for an OCI layout, a file for a tar, or a writable stream for a tar. The stream is ended afterwards,
   * or destroyed if the pull fails. Default: the image is only cached.
   */
  to?: string | NodeJS.WritableStream;
  /** The format to write at the path `to`. Default: `tar` if the path ends in `.tar`, otherwise `layout`. */
  format?: "layout" | "tar";
}

/** The options of `copy`. */
export interface CopyOptions extends RegistryCallOptions, PushSelection {}

/** The options of `push`. */
export interface PushOptions extends CopyOptions {
  /**
   * The image's name, tag or digest in the layout or tar. Default: the only image, or the one whose name ends
   * like the target's.
   */
  ref?: string;
}

const bytes = is.rule(
  (value) => value === Infinity || (Number.isSafeInteger(value) && Number(value) >= 0),
  "a number of bytes",
);
const orFalse =
  (validator: is.Validator): is.Validator =>
  (value, path) =>
    value === false ? [] : validator(value, path);

const pem = is.rule((given) => {
  const value = isSecret(given) ? reveal(given) : given;
  return (
    (typeof value === "string" || value instanceof Uint8Array) && Buffer.from(value).includes("-----BEGIN ")
  );
}, "PEM content as a string or bytes, not a file name");

const isHost = (text: string) => !/[/@?#\s]/.test(text) && URL.canParse(`https://${text}`);

const mirror = is.rule((value) => {
  const [, host] =
    /^(?:https?:\/\/)?([^/]+)(?:\/[\w./-]*)?$/.exec(typeof value === "string" ? value : "") ?? [];
  return host !== undefined && isHost(host);
}, "a host such as mirror.example.com, optionally with a scheme and a path, and without credentials");

const host = is.refined<HostOptions>(
  is.object({
    ca: pem,
    cert: pem,
    key: pem,
    insecureSkipTlsVerify: is.boolean,
    plainHttp: is.boolean,
    mirrors: is.arrayOf(mirror),
    tagsFromMirrors: is.boolean,
  } satisfies is.Validators<HostOptions>),
  ({ cert, key }) => (cert === undefined) !== (key === undefined) && "cert and key must be given together",
);

const hosts: is.Validator = (value, path) => [
  ...Object.keys(isRecord(value) ? value : {})
    .filter((key) => !isHost(key))
    .map((key) => ({
      path: joinPath(path, key),
      message: "expected a host as the key, with no scheme or path",
    })),
  ...is.recordOf(host)(value, path),
];

const networkValidators: is.Validators<NetworkOptions> = {
  hosts,
  ca: pem,
  proxy: orFalse(is.stringOrSecret),
  noProxy: is.string,
  stallTimeout: is.duration,
  retry: is.object({
    attempts: is.positiveInteger,
    backoff: backoffValidator,
  }),
  env: is.anyObject,
  clock: is.clock,
};

const source = is.rule(
  (value) => is.hasMethods(value, "get") && isRecord(value) && typeof value.name === "string",
  "a source of credentials, with a name and a get method",
);

const credentials: is.Validator = (value, path) => {
  if (Array.isArray(value)) return is.arrayOf(source)(value, path);
  if (!isRecord(value) || !["username", "password", "token", "refreshToken"].some((key) => key in value)) {
    return is.recordOf(credentialsValidator)(value, path);
  }
  // A login for whichever registry a name points at would go to any host that a name can be made to hold.
  return [{ path, message: 'expected credentials by registry, as in { "ghcr.io": { username, password } }' }];
};

export const clientValidators: is.Validators<RegistryClientOptions> = {
  ...networkValidators,
  credentials,
  dockerConfig: orFalse(is.nonEmptyString),
  cache: is.object({ dir: is.nonEmptyString, maxSize: bytes } satisfies is.Validators<CacheOptions>),
  concurrency: is.positiveInteger,
  foreignLayers: is.boolean,
  onEvent: is.func,
};

const onePlatform = is.rule(
  (value) => typeof value === "string" && parsePlatform(value) !== undefined,
  "a platform such as linux/amd64 or linux/arm/v7",
);
export const platformOption: is.Validator = (value, path) =>
  value === "all"
    ? []
    : is.refined<{ length: number }>(is.oneOrMany(onePlatform), ({ length }) => length === 0 && "is empty")(
        value,
        path,
      );
export const formatOption = is.oneOf("layout", "tar");

const callValidators: is.Validators<RegistryCallOptions> = {
  credentials,
  timeout: is.duration,
  signal: is.signal,
  onEvent: is.func,
};
const inspectValidators: is.Validators<InspectOptions> = { ...callValidators, platform: platformOption };
const destination = is.rule(
  (value) => (typeof value === "string" && value !== "") || is.hasMethods(value, "write", "end"),
  "a path or a writable stream",
);

/** A name that starts with a registry, unless a directory of that name exists. */
function looksLikeImageName(to: string): boolean {
  if (/^(docker|oci|https?):\/\//.test(to)) return true;
  const [first = "", ...rest] = to.split("/");
  const name = rest.length > 0 && !/\.tar$/i.test(to) ? tryParseImageName(to) : undefined;
  const isHost = /^localhost$|:\d+$|\.(io|com|dev|net|org|cloud|aws|local|internal)$/.test(first);
  const isTagged = first.includes(".") && (name?.tag ?? name?.digest) !== undefined;
  return name !== undefined && (isHost || isTagged) && !existsSync(first);
}

export function checkFormat({ to, format }: PullOptions): string | false {
  if (to === undefined) return format !== undefined && 'the option "format" needs the option "to"';
  if (typeof to !== "string") return format === "layout" && "a stream can only take a tar";
  if (format === undefined && looksLikeImageName(to))
    return `"to" must be a local path, but ${to} looks like an image name. Use copy to put an image in a registry, or start the path with "./"`;
  const looksCompressed = format === undefined && /\.(tgz|tar\.(gz|xz|zst|bz2))$/i.test(to);
  return looksCompressed && 'the tar is not compressed as a whole, so end its name in ".tar"';
}

export const methodOptions = {
  resolve: is.object(callValidators),
  manifest: is.object(callValidators),
  inspect: is.object(inspectValidators),
  config: is.object(inspectValidators),
  tags: is.object(callValidators),
  referrers: is.object({ ...callValidators, artifactType: is.nonEmptyString }),
  readBlob: is.object({ ...callValidators, maxSize: bytes }),
  streamBlob: is.object(callValidators),
  pull: is.refined(
    is.object({
      ...inspectValidators,
      to: destination,
      format: formatOption,
    } satisfies is.Validators<PullOptions>),
    checkFormat,
  ),
  streamTar: is.object(inspectValidators),
  copy: is.object({ ...inspectValidators, referrers: is.boolean } satisfies is.Validators<CopyOptions>),
  push: is.object({
    ...inspectValidators,
    referrers: is.boolean,
    ref: is.nonEmptyString,
  } satisfies is.Validators<PushOptions>),
};

/** Other properties are let through, since any descriptor will do. */
export function checkBlob(given: BlobReference | string): BlobReference {
  const blob: Partial<BlobReference> = typeof given === "string" ? { digest: given } : { ...given };
  const { digest, size, urls } = blob;
  is.assert(
    "a blob",
    { digest, size, urls },
    is.object({ digest: is.nonEmptyString, size: bytes, urls: is.arrayOf(is.string) }, "digest"),
  );
  return blob as BlobReference;
}

export const imageName: is.Validator = (value, path) => {
  if (typeof value !== "string") return is.string(value, path);
  if (holdsPlaceholder(value)) return [];
  try {
    requestName(value);
    return [];
  } catch (error) {
    if (!isLongshoreError(error)) throw error;
    return [{ path, message: error.message }];
  }
};
