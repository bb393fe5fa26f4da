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

/** How a client reaches registries, and where it keeps what it fetched. */
export interface RegistryClientOptions extends NetworkOptions {
  /** Tried before Docker's and Podman's logins. */
  credentials?: CredentialsOption;
  /** The config file to take logins from, or false for none. Default: those of Docker and Podman. */
  dockerConfig?: string | false;
  cache?: CacheOptions;
  /** How many downloads and uploads run at once, over all calls. Pulling a large layer takes several. Default: 16. */
  concurrency?: number;
  /** Fetch a layer that the registry lacks from the URLs in its manifest, and push such layers. Default: false. */
  foreignLayers?: boolean;
  /** Called with the events of every call. */
  onEvent?: (event: RegistryEvent) => void;
}

/** What every call of a client takes. */
export interface RegistryCallOptions {
  /** For this call alone, and tried before the client's. */
  credentials?: CredentialsOption;
  /** For the whole call. Default: none, since a connection that stalls times out by itself. */
  timeout?: Duration;
  signal?: AbortSignal;
  onEvent?: (event: RegistryEvent) => void;
}

/** For calls that choose from an index. */
export interface InspectOptions extends RegistryCallOptions {
  platform?: PlatformOption;
}

/** What to pull, and where to. */
export interface PullOptions extends InspectOptions {
  /** A folder for an OCI layout, a file for a tar, or a stream that gets a tar and is then ended, or destroyed if the pull fails. Default: only the cache. */
  to?: string | NodeJS.WritableStream;
  /** What a path becomes. Default: `tar` if it ends in `.tar`, and else `layout`. */
  format?: "layout" | "tar";
}

/** What a copy takes along. */
export interface CopyOptions extends RegistryCallOptions, PushSelection {}

/** Which image of a layout or a tar to push, and what with it. */
export interface PushOptions extends CopyOptions {
  /** Its name, tag or digest there. Default: the only image, or the one whose name ends like the target's. */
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
}, "PEM itself, as text or bytes, and not the name of its file");

const isHost = (text: string) => !/[/@?#\s]/.test(text) && URL.canParse(`https://${text}`);

const mirror = is.rule((value) => {
  const [, host] =
    /^(?:https?:\/\/)?([^/]+)(?:\/[\w./-]*)?$/.exec(typeof value === "string" ? value : "") ?? [];
  return host !== undefined && isHost(host);
}, "a host such as mirror.example.com, with a scheme and a path if need be, and no login");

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

/** A name that starts with a registry, unless a folder of that name exists. */
function looksLikeImageName(to: string): boolean {
  if (/^(docker|oci|https?):\/\//.test(to)) return true;
  const [first = "", ...rest] = to.split("/");
  const name = rest.length > 0 && !/\.tar$/i.test(to) ? tryParseImageName(to) : undefined;
  const isHost = /^localhost$|:\d+$|\.(io|com|dev|net|org|cloud|aws|local|internal)$/.test(first);
  const isTagged = first.includes(".") && (name?.tag ?? name?.digest) !== undefined;
  return name !== undefined && (isHost || isTagged) && !existsSync(first);
}

export function checkFormat({ to, format }: PullOptions): string | false {
  if (to === undefined) return format !== undefined && "format needs to";
  if (typeof to !== "string") return format === "layout" && "a stream can only take a tar";
  if (format === undefined && looksLikeImageName(to))
    return `to is a path on this machine, but ${to} looks like an image name. Use copy to put an image in a registry, or start the path with "./"`;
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
